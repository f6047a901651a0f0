"""PyTorch at its best: data in place, a traced step, and one fused call for the whole update."""

from collections.abc import Callable

import torch
from harness.worker import Epochs, Setup
from harness.worker.tuning import is_small, keep_freed_memory
from torch import Tensor, nn

from .gradients import prepared
from .layout import channels_first
from .losses import LOSSES
from .optimizers import Step, build_optimizer
from .tracing import trace
from .weights import trained_parameters


class TunedLoop:
    """Trains from data that stays on the device, with a recorded step where that pays."""

    def __init__(self, setup: Setup, model: nn.Module, x: Tensor, y: Tensor) -> None:
        self.setup = setup
        self.model = model
        self.x = x.to(setup.device)
        self.y = y.to(setup.device)
        self.techniques = [*keep_freed_memory(), "resident-data"]
        if setup.has("conv2d"):
            model.to(memory_format=torch.channels_last)
            self.techniques.append("channels-last")
        if is_small(setup):
            torch.set_num_threads(1)
            self.techniques.append("one-thread")
        self.criterion = LOSSES[setup.loss](setup)
        self.decays = trained_parameters(model, setup.optimizer)
        self.parameters = list(self.decays)
        self.layouts = [_layout_of(parameter) for parameter in self.parameters]
        self.optimizer = build_optimizer(setup, self.decays)
        if self.optimizer.is_fused:
            self.techniques.append("fused-update")

        # A recorded step takes only full batches. Recording one trains a little, which is harmless:
        # the weights are loaded afterwards.
        self.full_step: Callable[[Tensor, Step], Tensor | float] = self._step
        example_rows = torch.arange(setup.batch_size, device=setup.device)
        tracing_seconds = 0.02 * len(self.parameters)
        seconds_saved_per_step = 20e-6 * len(self.parameters)
        if setup.device == "cuda":
            self.full_step = self._captured_step(example_rows)
            self.techniques.append("cuda-graph")
        elif setup.pays(costs=tracing_seconds, saves=seconds_saved_per_step) and _traces(setup):
            traced = trace(lambda rows: self._differentiate(rows), example_rows)
            if traced is not None:
                self.traced_differentiate = traced
                self.full_step = self._traced_step
                self.techniques.append("traced-step")

    def train(self, epochs: Epochs) -> None:
        """Train on each epoch's order, with a fresh optimizer state."""
        batch_size = self.setup.batch_size
        self.optimizer.reset()
        for order in epochs:
            self.model.train()
            order_on_device = torch.from_numpy(order).to(self.setup.device)
            *full_batches, last_batch = order_on_device.split(batch_size)
            *steps, last_step = map(self.optimizer.next_step, epochs.rates.tolist())
            losses = list(map(self.full_step, full_batches, steps))
            if len(last_batch) == batch_size:
                losses.append(self.full_step(last_batch, last_step))
            else:
                losses.append(self._step(last_batch, last_step))
            epochs.end(losses)

    def _differentiate(self, rows: Tensor) -> tuple[Tensor, list[Tensor]]:
        """The mean loss of these rows, and each parameter's gradient as the optimizer takes it."""
        outputs = self.model(channels_first(self.x.index_select(0, rows)))
        loss = self.criterion(outputs, self.y.index_select(0, rows))
        gradients = torch.autograd.grad(loss, self.parameters)
        gradients = prepared(self.setup.optimizer, gradients, self.decays)
        # The fused kernels walk raw memory, so each gradient must have its parameter's layout.
        laid_out = []
        for gradient, layout in zip(gradients, self.layouts, strict=True):
            laid_out.append(gradient.contiguous(memory_format=layout))
        return loss.detach(), laid_out

    def _step(self, rows: Tensor, step: Step) -> Tensor:
        loss, gradients = self._differentiate(rows)
        self.optimizer.update(gradients, step)
        return loss

    def _traced_step(self, rows: Tensor, step: Step) -> float:
        with torch.inference_mode():
            loss, gradients = self.traced_differentiate(rows)
            self.optimizer.update(gradients, step)
        return loss.item()

    def _captured_step(self, static_rows: Tensor) -> Callable[[Tensor, Step], Tensor]:
        """Capture a step as a CUDA graph, and return a function that replays it on other rows."""
        # A graph reads its inputs from fixed addresses: those of `static_rows` and `static_step`.
        numbers = torch.zeros(len(Step._fields), device="cuda")
        static_step = Step(*numbers)
        warm_up_stream = torch.cuda.Stream()
        graph = torch.cuda.CUDAGraph()
        # Libraries must have set themselves up before a capture, so a few steps run first.
        warm_up_stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(warm_up_stream):
            for _ in range(3):
                self._step(static_rows, static_step)
        torch.cuda.current_stream().wait_stream(warm_up_stream)
        with torch.cuda.graph(graph):
            loss = self._step(static_rows, static_step)

        def replay(rows: Tensor, step: Step) -> Tensor:
            static_rows.copy_(rows)
            numbers.copy_(torch.tensor(step), non_blocking=True)
            graph.replay()
            return loss.clone()

        return replay


def _traces(setup: Setup) -> bool:
    """Whether the model can be traced, which one with a recurrent layer is not.

    Without autograd, an LSTM's kernel keeps nothing for its backward pass. A GRU is unrolled, so
    its trace takes longer to make with every position.
    """
    return not (setup.has("lstm") or setup.has("gru"))


def _layout_of(parameter: Tensor) -> torch.memory_format:
    if parameter.is_contiguous(memory_format=torch.channels_last):
        return torch.channels_last
    return torch.contiguous_format
