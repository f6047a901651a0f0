"""PyTorch."""

from typing import Any

import torch

# torch.optim imports this at first use, which would put a second of importing on the clock.
import torch._dynamo
from harness.worker import Array, Backend, Epochs, Setup, Weights

from .layout import channels_first
from .losses import LOSSES
from .model import ACTIVATIONS, LAYERS, build_model
from .stock import StockLoop
from .stock_optimizers import OPTIMIZERS
from .tuned import TunedLoop
from .weights import load_weights, read_weights


class Torch(Backend):
    """The backend for PyTorch."""

    features = frozenset(
        {
            *LAYERS,
            *ACTIVATIONS,
            *LOSSES,
            *OPTIMIZERS,
            *("inputs", "sequences", "dense_on_last_axis", "shortcut", "tied_to", "frozen"),
            *("oblong", "padding", "dilation", "groups", "count_padding"),
            *("bias", "unbiased", "slope", "label_smoothing", "sequence_loss"),
            *("schedule", "clip_value", "clip_norm", "l2", "decay_matrices_only"),
            *("rate_in_velocity", "epsilon_after_correction", "epsilon_outside_root"),
        }
    )

    @classmethod
    def start_device(cls, setup: Setup) -> None:
        """Start CUDA, and turn TF32 off for convolutions and for matrix products."""
        if setup.device == "cuda":
            torch.backends.cudnn.allow_tf32 = False
            torch.backends.cuda.matmul.allow_tf32 = False
            torch.zeros((), device="cuda").item()

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        torch.set_num_threads(setup.threads)
        torch.manual_seed(setup.seed)
        self.model = build_model(setup.layers).to(setup.device)
        x = torch.from_numpy(setup.x)
        y = torch.from_numpy(setup.y)
        if setup.loss == "cross_entropy":
            y = y.long()
        loop_type = TunedLoop if setup.mode == "tuned" else StockLoop
        self.loop = loop_type(setup, self.model, x, y)
        self.techniques = self.loop.techniques

    def load(self, weights: Weights) -> None:
        load_weights(self.model, weights)

    def train(self, epochs: Epochs) -> None:
        self.loop.train(epochs)

    def outputs(self, x: Array) -> Array:
        # eval() visits every module, which takes as long as a small model's inference. So the model
        # stays in that mode until the next epoch.
        if self.model.training:
            self.model.eval()
        with torch.no_grad():
            inputs = torch.from_numpy(x).to(self.setup.device)
            outputs = self.model(channels_first(inputs))
        return outputs.cpu().numpy()

    def weights(self) -> Weights:
        return read_weights(self.model)

    def wait(self) -> None:
        """Wait for the GPU. On a CPU, PyTorch's calls have finished when they return."""
        if self.setup.device == "cuda":
            torch.cuda.synchronize()

    def device_facts(self) -> dict[str, Any]:
        """The GPU's name and peak memory, or nothing on a CPU."""
        if self.setup.device == "cpu":
            return {}
        return {
            "device_name": torch.cuda.get_device_name(),
            "device_memory_mb": torch.cuda.max_memory_allocated() / 2**20,
        }
