"""Optimizers that call the kernels behind torch.optim's fused=True, with no Python around them."""

import math
from abc import ABC, abstractmethod

import torch
from harness.worker import Setup
from torch import Tensor


class FusedOptimizer(ABC):
    """Updates all the parameters in one call."""

    def __init__(self, setup: Setup, parameters: list[Tensor]) -> None:
        self.spec = setup.optimizer
        self.parameters = [parameter.detach() for parameter in parameters]
        self.state: list[list[Tensor]] = []
        self.steps = 0

    def add_state(self) -> list[Tensor]:
        """Make a tensor like each parameter, which starts every training at zero."""
        tensors = [torch.zeros_like(parameter) for parameter in self.parameters]
        self.state.append(tensors)
        return tensors

    def reset(self) -> None:
        """Start afresh, but in the same tensors, which a CUDA graph may have captured."""
        self.steps = 0
        for tensors in self.state:
            torch._foreach_zero_(tensors)

    def next_rate(self) -> float:
        """The learning rate of the next step."""
        return self.spec.learning_rate

    @abstractmethod
    def update(self, gradients: list[Tensor], rate: float | Tensor) -> None:
        """Update the parameters in place. `rate` comes from `next_rate`."""


class FusedSgd(FusedOptimizer):
    """SGD, with or without momentum."""

    def __init__(self, setup: Setup, parameters: list[Tensor]) -> None:
        super().__init__(setup, parameters)
        self.velocities = self.add_state() if self.spec.momentum else []

    def update(self, gradients: list[Tensor], rate: float | Tensor) -> None:
        """Update the parameters in place. The rate never changes, so `rate` is not read."""
        spec = self.spec
        if not spec.momentum:
            torch._foreach_add_(self.parameters, gradients, alpha=-spec.learning_rate)
            return
        torch._fused_sgd_(
            self.parameters,
            gradients,
            self.velocities,
            lr=spec.learning_rate,
            momentum=spec.momentum,
            weight_decay=0.0,
            dampening=0.0,
            nesterov=spec.nesterov,
            maximize=False,
            is_first_step=False,
        )


class FusedAdam(FusedOptimizer):
    """Adam, with or without decoupled weight decay."""

    def __init__(self, setup: Setup, parameters: list[Tensor]) -> None:
        super().__init__(setup, parameters)
        self.first_moments = self.add_state()
        self.second_moments = self.add_state()
        # The kernel is told that the step count is huge, so that it makes no bias correction.
        # `next_rate` makes it instead, which leaves epsilon where the task's formula has it.
        self.huge_step_counts = [torch.tensor(1e12, device=setup.device)] * len(parameters)

    def next_rate(self) -> float:
        """Count a step, and return its learning rate with the bias correction."""
        self.steps += 1
        spec = self.spec
        first_correction = 1 - spec.beta1**self.steps
        second_correction = 1 - spec.beta2**self.steps
        return spec.learning_rate * math.sqrt(second_correction) / first_correction

    def update(self, gradients: list[Tensor], rate: float | Tensor) -> None:
        """Decay the parameters and update them, in place."""
        spec = self.spec
        if spec.weight_decay:
            torch._foreach_mul_(self.parameters, 1 - spec.learning_rate * spec.weight_decay)
        torch._fused_adam_(
            self.parameters,
            gradients,
            self.first_moments,
            self.second_moments,
            [],
            self.huge_step_counts,
            lr=rate,
            beta1=spec.beta1,
            beta2=spec.beta2,
            weight_decay=0.0,
            eps=spec.epsilon,
            amsgrad=False,
            maximize=False,
        )


FUSED_OPTIMIZERS: dict[str, type[FusedOptimizer]] = {
    "sgd": FusedSgd,
    "adam": FusedAdam,
    "adamw": FusedAdam,
}
