"""PyTorch."""

from typing import Any

import torch
import torch._dynamo  # torch.optim imports it at first use, which would put a second of importing on the clock
from harness.worker import Array, Backend, Epochs, Setup, Weights

from .model import build_model, channels_first, neutral_tensors
from .stock import StockLoop
from .tuned import TunedLoop


class Torch(Backend):
    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        torch.set_num_threads(setup.threads)
        torch.backends.cudnn.allow_tf32 = False
        torch.manual_seed(setup.seed)
        self.model = build_model(setup.layers).to(setup.device)
        x, y = torch.from_numpy(setup.x), torch.from_numpy(setup.y)
        loop = TunedLoop if setup.mode == "tuned" else StockLoop
        self.loop = loop(setup, self.model, x, y.long() if setup.loss == "cross_entropy" else y)
        self.techniques = self.loop.techniques

    def load(self, weights: Weights) -> None:
        for key, tensor in neutral_tensors(self.model).items():
            tensor.copy_(torch.from_numpy(weights[key]))

    def train(self, epochs: Epochs) -> None:
        self.loop.train(epochs)

    def outputs(self, x: Array) -> Array:
        self.model.eval()
        with torch.no_grad():
            outputs = self.model(channels_first(torch.from_numpy(x).to(self.setup.device)))
        self.model.train()
        return outputs.cpu().numpy()

    def weights(self) -> Weights:
        return {key: tensor.cpu().numpy() for key, tensor in neutral_tensors(self.model).items()}

    def wait(self) -> None:
        if self.setup.device == "cuda":
            torch.cuda.synchronize()

    def device_facts(self) -> dict[str, Any]:
        if self.setup.device == "cpu":
            return {}
        return {
            "device_name": torch.cuda.get_device_name(),
            "device_memory_mb": torch.cuda.max_memory_allocated() / 2**20,
        }
