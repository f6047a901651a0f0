"""Works out an optimizer's state, which no backend shows, from its gradients and updates."""

from collections.abc import Callable, Sequence

import numpy as np

from harness.proof.optimizers import State, bias_correction
from harness.proof.steps import Step
from harness.worker import Array, Optimizer

HUGE_ROOT = 1e10  # stands for a second moment too large for any new gradient to change


def possible_states(settings: Optimizer, steps: Sequence[Step], steps_before: int) -> State:
    """The states that the optimizer may have had after the first of these consecutive steps.

    Each moment has a first axis over the possibilities. If the backend is right, then for each
    weight one of them leads to the later steps' updates.
    """
    return _SOLVERS[settings.type](settings, steps, steps_before + 1)


def _direction(settings: Optimizer, step: Step, key: str) -> Array:
    """The update before the learning rate and the weight decay were applied."""
    return -step.changes[key] / settings.learning_rate - settings.weight_decay * step.weights[key]


def _solve_sgd(settings: Optimizer, steps: Sequence[Step], number: int) -> State:
    velocities = {}
    for key, gradient in steps[0].gradients.items():
        velocity = _direction(settings, steps[0], key)
        if settings.nesterov:
            velocity = (velocity - gradient.value) / settings.momentum
        velocities[key] = velocity[None]
    return State(number, velocities)


def _solve_adam(settings: Optimizer, steps: Sequence[Step], number: int) -> State:
    """Each weight has two unknown moments. An update gives their ratio, and the next their size."""
    first, second = {}, {}
    for key in steps[0].gradients:
        ratios = [
            _direction(settings, step, key) / bias_correction(settings, number + index)
            for index, step in enumerate(steps)
        ]
        gradients = [step.gradients[key].value for step in steps]
        squares = [np.zeros_like(ratios[0]), np.full_like(ratios[0], HUGE_ROOT**2)]
        # Any pair of steps may be badly conditioned for a weight, so every pair offers its own.
        for index in range(1, len(steps)):
            for root in _roots(settings, ratios[index - 1], ratios[index], gradients[index]):
                square = root**2
                for gradient in reversed(gradients[1:index]):
                    square = (square - (1 - settings.beta2) * gradient**2) / settings.beta2
                squares.append(np.clip(np.nan_to_num(square), 0, HUGE_ROOT**2))
        second[key] = np.stack(squares)
        first[key] = ratios[0] * (np.sqrt(second[key]) + settings.epsilon)
    return State(number, first, second)


def _roots(settings: Optimizer, ratio: Array, next_ratio: Array, gradient: Array) -> list[Array]:
    """The values of s, the second moment's root, with which one step leads to the next.

    With r and q for the ratios, Adam's rule for the first moment reads

        q (√(β₂ s² + (1 − β₂) g²) + ε) = β₁ r (s + ε) + (1 − β₁) g

    and squaring it gives a quadratic in s.
    """
    slope = settings.beta1 * ratio
    offset = (slope - next_ratio) * settings.epsilon + (1 - settings.beta1) * gradient
    quadratic = settings.beta2 * next_ratio**2 - slope**2
    constant = (1 - settings.beta2) * (next_ratio * gradient) ** 2 - offset**2
    half_linear = slope * offset
    spread = np.sqrt(np.maximum(half_linear**2 - quadratic * constant, 0))
    return [(half_linear + spread) / quadratic, (half_linear - spread) / quadratic]


_SOLVERS: dict[str, Callable[[Optimizer, Sequence[Step], int], State]] = {
    "sgd": _solve_sgd,
    "adam": _solve_adam,
    "adamw": _solve_adam,
}
