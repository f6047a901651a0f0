"""PyTorch at its best: data in place, a traced step, and one fused call for the whole update."""

import math
from collections.abc import Callable

import torch
from harness.worker import Epochs, Setup
from harness.worker.tuning import is_small, keep_freed_memory
from torch import Tensor, nn

from .model import LOSSES, channels_first
from .tracing import trace


class FusedOptimizer:
    """Calls the kernels behind torch.optim's fused=True, without the Python around them."""

    def __init__(self, setup: Setup, parameters: list[Tensor]) -> None:
        self.spec, self.parameters = (
            setup.optimizer,
            [parameter.detach() for parameter in parameters],
        )
        count = 2 if self.spec.type != "sgd" else 1 if self.spec.momentum else 0
        self.moments = [
            [torch.zeros_like(parameter) for parameter in self.parameters] for _ in range(count)
        ]
        # At so late a step the kernel corrects no bias. `rate` does, which leaves epsilon where the task puts it.
        self.late = [torch.tensor(1e12, device=setup.device)] * len(parameters)
        self.steps = 0

    def reset(self) -> None:
        self.steps = 0
        for moments in self.moments:
            torch._foreach_zero_(moments)

    def next_rate(self) -> float:
        self.steps += 1
        return (
            self.spec.learning_rate
            * math.sqrt(1 - self.spec.beta2**self.steps)
            / (1 - self.spec.beta1**self.steps)
        )

    def update(self, gradients: list[Tensor], rate: float | Tensor) -> None:
        spec, parameters = self.spec, self.parameters
        if spec.weight_decay:
            torch._foreach_mul_(parameters, 1 - spec.learning_rate * spec.weight_decay)
        if spec.type != "sgd":
            torch._fused_adam_(
                parameters,
                gradients,
                *self.moments,
                [],
                self.late,
                lr=rate,
                beta1=spec.beta1,
                beta2=spec.beta2,
                weight_decay=0.0,
                eps=spec.epsilon,
                amsgrad=False,
                maximize=False,
            )
        elif spec.momentum:
            torch._fused_sgd_(
                parameters,
                gradients,
                self.moments[0],
                lr=spec.learning_rate,
                momentum=spec.momentum,
                weight_decay=0.0,
                dampening=0.0,
                nesterov=spec.nesterov,
                maximize=False,
                is_first_step=False,
            )
        else:
            torch._foreach_add_(parameters, gradients, alpha=-spec.learning_rate)


class TunedLoop:
    def __init__(self, setup: Setup, model: nn.Module, x: Tensor, y: Tensor) -> None:
        self.setup, self.model, self.x, self.y = (
            setup,
            model,
            x.to(setup.device),
            y.to(setup.device),
        )
        self.techniques = [*keep_freed_memory(), "resident-data", "fused-update"]
        if setup.has("conv2d"):
            model.to(memory_format=torch.channels_last)
            self.techniques.append("channels-last")
        if is_small(setup):
            torch.set_num_threads(1)
            self.techniques.append("one-thread")
        self.parameters = list(model.parameters())
        self.optimizer = FusedOptimizer(setup, self.parameters)
        # Recording a step trains a little. That is harmless: the weights are loaded afterwards.
        self.differentiate = self._differentiate
        self.full_step: Callable[[Tensor], Tensor | float] = self._step
        rows = torch.arange(setup.batch_size, device=setup.device)
        if setup.device == "cuda":
            self.full_step = self._captured_step(rows)
            self.techniques.append("cuda-graph")
        elif setup.pays(costs=0.02 * len(self.parameters), saves=20e-6 * len(self.parameters)):
            self.differentiate, self.full_step = (
                trace(lambda rows: self._differentiate(rows), rows),
                self._traced_step,
            )
            self.techniques.append("traced-step")

    def train(self, epochs: Epochs) -> None:
        self.optimizer.reset()
        for order in epochs:
            *full, last = torch.from_numpy(order).to(self.setup.device).split(self.setup.batch_size)
            losses = [self.full_step(rows) for rows in full]
            losses.append(
                self.full_step(last) if len(last) == self.setup.batch_size else self._step(last)
            )
            epochs.end(losses)

    def _differentiate(self, rows: Tensor) -> tuple[Tensor, list[Tensor]]:
        outputs = self.model(channels_first(self.x.index_select(0, rows)))
        loss = LOSSES[self.setup.loss](outputs, self.y.index_select(0, rows))
        # The fused kernels walk raw memory, so each gradient must lie as its parameter does.
        layouts = [
            torch.channels_last if parameter.dim() == 4 else torch.contiguous_format
            for parameter in self.parameters
        ]
        gradients = torch.autograd.grad(loss, self.parameters)
        return loss.detach(), [
            gradient.contiguous(memory_format=layout)
            for gradient, layout in zip(gradients, layouts, strict=True)
        ]

    def _step(self, rows: Tensor, rate: Tensor | None = None) -> Tensor:
        loss, gradients = self._differentiate(rows)
        self.optimizer.update(gradients, self.optimizer.next_rate() if rate is None else rate)
        return loss

    def _traced_step(self, rows: Tensor) -> float:
        with torch.inference_mode():
            loss, gradients = self.differentiate(rows)
            self.optimizer.update(gradients, self.optimizer.next_rate())
        return loss.item()

    def _captured_step(self, held_rows: Tensor) -> Callable[[Tensor], Tensor]:
        rate, side, graph = (
            torch.zeros((), device="cuda"),
            torch.cuda.Stream(),
            torch.cuda.CUDAGraph(),
        )
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):  # libraries must have set themselves up before a capture
            for _ in range(3):
                self._step(held_rows, rate)
        torch.cuda.current_stream().wait_stream(side)
        with torch.cuda.graph(graph):
            loss = self._step(held_rows, rate)

        def replay(rows: Tensor) -> Tensor:
            held_rows.copy_(rows)
            rate.fill_(self.optimizer.next_rate())
            graph.replay()
            return loss.clone()

        return replay
