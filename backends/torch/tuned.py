"""PyTorch at its best: data in place, a traced step, and one fused call for the whole update."""

from collections.abc import Callable

import torch
from harness.worker import Epochs, Setup
from harness.worker.tuning import is_small, keep_freed_memory
from torch import Tensor, nn

from .model import LOSSES, channels_first
from .optimizers import build_optimizer
from .tracing import trace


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
        self.parameters = list(model.parameters())
        self.layouts = [_layout_of(parameter) for parameter in self.parameters]
        self.optimizer = build_optimizer(setup, self.parameters)
        if self.optimizer.is_fused:
            self.techniques.append("fused-update")

        # A recorded step takes only full batches. Recording one trains a little, which is harmless:
        # the weights are loaded afterwards.
        self.full_step: Callable[[Tensor], Tensor | float] = self._step
        example_rows = torch.arange(setup.batch_size, device=setup.device)
        tracing_seconds = 0.02 * len(self.parameters)
        seconds_saved_per_step = 20e-6 * len(self.parameters)
        if setup.device == "cuda":
            self.full_step = self._captured_step(example_rows)
            self.techniques.append("cuda-graph")
        elif setup.pays(costs=tracing_seconds, saves=seconds_saved_per_step):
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
            losses = [self.full_step(rows) for rows in full_batches]
            if len(last_batch) == batch_size:
                losses.append(self.full_step(last_batch))
            else:
                losses.append(self._step(last_batch))
            epochs.end(losses)

    def _differentiate(self, rows: Tensor) -> tuple[Tensor, list[Tensor]]:
        """The mean loss of these rows, and each parameter's gradient."""
        outputs = self.model(channels_first(self.x.index_select(0, rows)))
        loss = LOSSES[self.setup.loss](outputs, self.y.index_select(0, rows))
        gradients = torch.autograd.grad(loss, self.parameters)
        # The fused kernels walk raw memory, so each gradient must have its parameter's layout.
        laid_out = []
        for gradient, layout in zip(gradients, self.layouts, strict=True):
            laid_out.append(gradient.contiguous(memory_format=layout))
        return loss.detach(), laid_out

    def _step(self, rows: Tensor, rate: Tensor | None = None) -> Tensor:
        loss, gradients = self._differentiate(rows)
        self.optimizer.update(gradients, self.optimizer.next_rate() if rate is None else rate)
        return loss

    def _traced_step(self, rows: Tensor) -> float:
        with torch.inference_mode():
            loss, gradients = self.traced_differentiate(rows)
            self.optimizer.update(gradients, self.optimizer.next_rate())
        return loss.item()

    def _captured_step(self, static_rows: Tensor) -> Callable[[Tensor], Tensor]:
        """Capture a step as a CUDA graph, and return a function that replays it on other rows."""
        # A graph reads its inputs from fixed addresses: those of `static_rows` and `rate`.
        rate = torch.zeros((), device="cuda")
        warm_up_stream = torch.cuda.Stream()
        graph = torch.cuda.CUDAGraph()
        # Libraries must have set themselves up before a capture, so a few steps run first.
        warm_up_stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(warm_up_stream):
            for _ in range(3):
                self._step(static_rows, rate)
        torch.cuda.current_stream().wait_stream(warm_up_stream)
        with torch.cuda.graph(graph):
            loss = self._step(static_rows, rate)

        def replay(rows: Tensor) -> Tensor:
            static_rows.copy_(rows)
            rate.fill_(self.optimizer.next_rate())
            graph.replay()
            return loss.clone()

        return replay


def _layout_of(parameter: Tensor) -> torch.memory_format:
    if parameter.is_contiguous(memory_format=torch.channels_last):
        return torch.channels_last
    return torch.contiguous_format
