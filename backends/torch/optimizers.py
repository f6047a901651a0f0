"""Tuned mode's optimizers.

The fused ones call the kernels behind torch.optim's fused=True, with no Python around them. Those
kernels are private, so each optimizer has a plain form for a PyTorch that lacks or has changed one.
"""

import math
import sys
from abc import ABC, abstractmethod

import torch
from harness.worker import Setup
from torch import Tensor


class Optimizer(ABC):
    """Updates the parameters from gradients that it is handed."""

    is_fused = False

    def __init__(self, setup: Setup, parameters: list[Tensor]) -> None:
        self.spec = setup.optimizer
        self.parameters = [parameter.detach() for parameter in parameters]
        self.state: list[Tensor] = []
        self.steps = 0

    def add_state(self) -> list[Tensor]:
        """Make a tensor like each parameter, which starts every training at zero."""
        tensors = [torch.zeros_like(parameter) for parameter in self.parameters]
        self.state += tensors
        return tensors

    def reset(self) -> None:
        """Start afresh, but in the same tensors, which a CUDA graph may have captured."""
        self.steps = 0
        for tensor in self.state:
            tensor.zero_()

    def next_rate(self) -> float:
        """The learning rate of the next step."""
        return self.spec.learning_rate

    @abstractmethod
    def update(self, gradients: list[Tensor], rate: float | Tensor) -> None:
        """Update the parameters in place. `rate` comes from `next_rate`."""


class Sgd(Optimizer):
    """SGD, with or without momentum. Its rate never changes, so `update` does not read `rate`."""

    def __init__(self, setup: Setup, parameters: list[Tensor]) -> None:
        super().__init__(setup, parameters)
        self.velocities = self.add_state() if self.spec.momentum else []

    def update(self, gradients: list[Tensor], rate: float | Tensor) -> None:
        """Update the parameters in place, one at a time."""
        spec = self.spec
        for index, gradient in enumerate(gradients):
            direction = gradient
            if spec.momentum:
                direction = self.velocities[index].mul_(spec.momentum).add_(gradient)
                if spec.nesterov:
                    direction = gradient.add(direction, alpha=spec.momentum)
            self.parameters[index].sub_(direction, alpha=spec.learning_rate)


class FusedSgd(Sgd):
    """SGD in one kernel."""

    is_fused = True

    def update(self, gradients: list[Tensor], rate: float | Tensor) -> None:
        """Update all the parameters in place, in one call."""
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


class Adam(Optimizer):
    """Adam, with or without decoupled weight decay."""

    def __init__(self, setup: Setup, parameters: list[Tensor]) -> None:
        super().__init__(setup, parameters)
        self.first_moments = self.add_state()
        self.second_moments = self.add_state()

    def next_rate(self) -> float:
        """Count a step, and return its learning rate with the bias correction."""
        self.steps += 1
        spec = self.spec
        first_correction = 1 - spec.beta1**self.steps
        second_correction = 1 - spec.beta2**self.steps
        return spec.learning_rate * math.sqrt(second_correction) / first_correction

    def update(self, gradients: list[Tensor], rate: float | Tensor) -> None:
        """Decay the parameters and update them in place, one at a time."""
        spec = self.spec
        tensors = (self.parameters, gradients, self.first_moments, self.second_moments)
        for parameter, gradient, first, second in zip(*tensors, strict=True):
            if spec.weight_decay:
                parameter.mul_(1 - spec.learning_rate * spec.weight_decay)
            first.lerp_(gradient, 1 - spec.beta1)
            second.lerp_(gradient.square(), 1 - spec.beta2)
            parameter.sub_(rate * first / (second.sqrt() + spec.epsilon))


class FusedAdam(Adam):
    """Adam in one kernel."""

    is_fused = True

    def __init__(self, setup: Setup, parameters: list[Tensor]) -> None:
        super().__init__(setup, parameters)
        # The kernel is told that the step count is huge, so that it makes no bias correction.
        # `next_rate` makes it instead, which leaves epsilon where the task's formula has it.
        self.huge_step_counts = [torch.tensor(1e12, device=setup.device)] * len(parameters)

    def update(self, gradients: list[Tensor], rate: float | Tensor) -> None:
        """Decay all the parameters and update them, in place."""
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


FUSED: dict[str, type[Optimizer]] = {"sgd": FusedSgd, "adam": FusedAdam, "adamw": FusedAdam}
PLAIN: dict[str, type[Optimizer]] = {"sgd": Sgd, "adam": Adam, "adamw": Adam}


def build_optimizer(setup: Setup, parameters: list[Tensor]) -> Optimizer:
    """The fused optimizer if this PyTorch can run it on a trial tensor, and else the plain one."""
    name = setup.optimizer.type
    trial = FUSED[name](setup, [torch.zeros(1, device=setup.device)])
    try:
        trial.update([torch.zeros(1, device=setup.device)], trial.next_rate())
    except (AttributeError, TypeError, RuntimeError) as error:
        print(f"fused-update is left out: {error}", file=sys.stderr)
        return PLAIN[name](setup, parameters)
    return FUSED[name](setup, parameters)
