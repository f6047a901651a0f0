"""Tuned mode's optimizers.

The fused ones call the kernels behind torch.optim's fused=True, with no Python around them. Those
kernels are private, so each optimizer has a plain form for a PyTorch that lacks or has changed one.
"""

import math
import sys
from abc import ABC, abstractmethod
from typing import NamedTuple, TypeAlias

import torch
from harness.worker import Setup
from torch import Tensor

Number: TypeAlias = float | Tensor


class Step(NamedTuple):
    """The numbers that may change from step to step. A CUDA graph reads them from tensors."""

    rate: Number
    # Adam's rate and epsilon, for moments that have had no bias correction.
    corrected_rate: Number = 0.0
    epsilon: Number = 0.0


class Optimizer(ABC):
    """Updates the parameters from gradients that it is handed."""

    is_fused = False

    def __init__(self, setup: Setup, parameters: dict[Tensor, bool]) -> None:
        """`parameters` says of each whether it decays."""
        self.spec = setup.optimizer
        self.parameters = [parameter.detach() for parameter in parameters]
        self.decaying = [parameter.detach() for parameter, decays in parameters.items() if decays]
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

    def next_step(self, rate: float) -> Step:
        """The numbers of the next step, which has this learning rate."""
        return Step(rate)

    @abstractmethod
    def update(self, gradients: list[Tensor], step: Step) -> None:
        """Update the parameters in place. `step` comes from `next_step`."""


class Sgd(Optimizer):
    """SGD, with or without momentum."""

    def __init__(self, setup: Setup, parameters: dict[Tensor, bool]) -> None:
        super().__init__(setup, parameters)
        self.velocities = self.add_state() if self.spec.momentum else []

    def update(self, gradients: list[Tensor], step: Step) -> None:
        """Update the parameters in place, with the rate inside the velocity or after it."""
        if self.spec.rate_in_velocity:
            self._descend([step.rate * gradient for gradient in gradients], 1.0)
        else:
            self._descend(gradients, step.rate)

    def _descend(self, gradients: list[Tensor], rate: Number) -> None:
        spec = self.spec
        for index, gradient in enumerate(gradients):
            direction = gradient
            if spec.momentum:
                direction = self.velocities[index].mul_(spec.momentum).add_(gradient)
                if spec.nesterov:
                    direction = gradient.add(direction, alpha=spec.momentum)
            self.parameters[index].sub_(rate * direction)


class FusedSgd(Sgd):
    """SGD in one kernel."""

    is_fused = True

    def _descend(self, gradients: list[Tensor], rate: Number) -> None:
        spec = self.spec
        if not spec.momentum and isinstance(rate, float):
            torch._foreach_add_(self.parameters, gradients, alpha=-rate)
            return
        torch._fused_sgd_(
            self.parameters,
            gradients,
            self.velocities,
            lr=rate,
            momentum=spec.momentum,
            weight_decay=0.0,
            dampening=0.0,
            nesterov=spec.nesterov,
            maximize=False,
            is_first_step=False,
        )


class RmsProp(Optimizer):
    """RMSprop, for which PyTorch has no fused kernel."""

    def __init__(self, setup: Setup, parameters: dict[Tensor, bool]) -> None:
        super().__init__(setup, parameters)
        self.mean_squares = self.add_state()

    def update(self, gradients: list[Tensor], step: Step) -> None:
        """Update the parameters in place, one at a time."""
        spec = self.spec
        tensors = (self.parameters, gradients, self.mean_squares)
        for parameter, gradient, mean_square in zip(*tensors, strict=True):
            mean_square.mul_(spec.rho).addcmul_(gradient, gradient, value=1 - spec.rho)
            if spec.epsilon_outside_root:
                root = mean_square.sqrt().add_(spec.epsilon)
            else:
                root = mean_square.add(spec.epsilon).sqrt_()
            parameter.addcdiv_(step.rate * gradient, root, value=-1)


class Adam(Optimizer):
    """Adam, with or without decoupled weight decay."""

    def __init__(self, setup: Setup, parameters: dict[Tensor, bool]) -> None:
        super().__init__(setup, parameters)
        self.first_moments = self.add_state()
        self.second_moments = self.add_state()

    def next_step(self, rate: float) -> Step:
        """Count a step, and work its bias correction into the rate and epsilon."""
        self.steps += 1
        spec = self.spec
        first_correction = 1 - spec.beta1**self.steps
        root_correction = math.sqrt(1 - spec.beta2**self.steps)
        epsilon = spec.epsilon * root_correction if spec.epsilon_after_correction else spec.epsilon
        return Step(rate, rate * root_correction / first_correction, epsilon)

    def update(self, gradients: list[Tensor], step: Step) -> None:
        """Decay the parameters and update them in place, one at a time."""
        spec = self.spec
        if spec.weight_decay:
            for parameter in self.decaying:
                parameter.mul_(1 - step.rate * spec.weight_decay)
        tensors = (self.parameters, gradients, self.first_moments, self.second_moments)
        for parameter, gradient, first, second in zip(*tensors, strict=True):
            first.lerp_(gradient, 1 - spec.beta1)
            second.lerp_(gradient.square(), 1 - spec.beta2)
            parameter.sub_(step.corrected_rate * first / (second.sqrt() + step.epsilon))


class FusedAdam(Adam):
    """Adam in one kernel, which adds epsilon after its own bias correction."""

    is_fused = True

    def __init__(self, setup: Setup, parameters: dict[Tensor, bool]) -> None:
        super().__init__(setup, parameters)
        if self.spec.epsilon_after_correction:
            self.step_count = torch.zeros((), device=setup.device)
            self.state.append(self.step_count)
        else:
            # The kernel is told that the step count is huge, so that it makes no bias correction.
            # `next_step` makes it instead, which leaves epsilon where the task's formula has it.
            self.step_count = torch.tensor(1e12, device=setup.device)
        self.step_counts = [self.step_count] * len(parameters)

    def update(self, gradients: list[Tensor], step: Step) -> None:
        """Decay all the parameters and update them, in place."""
        spec = self.spec
        if spec.weight_decay and self.decaying:
            torch._foreach_mul_(self.decaying, 1 - step.rate * spec.weight_decay)
        if spec.epsilon_after_correction:
            self.step_count.add_(1)
        torch._fused_adam_(
            self.parameters,
            gradients,
            self.first_moments,
            self.second_moments,
            [],
            self.step_counts,
            lr=step.rate if spec.epsilon_after_correction else step.corrected_rate,
            beta1=spec.beta1,
            beta2=spec.beta2,
            weight_decay=0.0,
            eps=spec.epsilon,
            amsgrad=False,
            maximize=False,
        )


FUSED: dict[str, type[Optimizer]] = {"sgd": FusedSgd, "adam": FusedAdam, "adamw": FusedAdam}
PLAIN: dict[str, type[Optimizer]] = {"sgd": Sgd, "rmsprop": RmsProp, "adam": Adam, "adamw": Adam}


def build_optimizer(setup: Setup, parameters: dict[Tensor, bool]) -> Optimizer:
    """The fused optimizer if this PyTorch can run it on a trial tensor, and else the plain one."""
    name = setup.optimizer.type
    if name not in FUSED:
        return PLAIN[name](setup, parameters)
    trial = FUSED[name](setup, {torch.zeros(1, device=setup.device): True})
    try:
        trial.update([torch.zeros(1, device=setup.device)], trial.next_step(1.0))
    except (AttributeError, TypeError, RuntimeError) as error:
        print(f"fused-update is left out: {error}", file=sys.stderr)
        return PLAIN[name](setup, parameters)
    return FUSED[name](setup, parameters)
