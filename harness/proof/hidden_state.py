"""Works out an optimizer's state, which no backend shows, from its gradients and updates."""

from collections.abc import Callable, Sequence

import numpy as np

from harness.proof.optimizers import State, adam_epsilon, bias_correction
from harness.proof.steps import Step
from harness.worker import Array, Optimizer

HUGE_ROOT = 1e10  # stands for a second moment too large for any new gradient to change


def possible_states(steps: Sequence[Step], steps_before: int) -> State:
    """The states that the optimizer may have had after the first of these consecutive steps.

    Each moment has a first axis over the possibilities. If the backend is right, then for each
    weight one of them leads to the later steps' updates.
    """
    return _SOLVERS[steps[0].settings.type](steps, steps_before + 1)


def _direction(step: Step, key: str) -> Array:
    """The update before the learning rate and the weight decay were applied."""
    decay = step.settings.weight_decay * step.decaying.get(key, 0.0)
    return -step.changes[key] / step.settings.learning_rate - decay


def _solve_sgd(steps: Sequence[Step], number: int) -> State:
    settings = steps[0].settings
    velocities = {}
    for key, gradient in steps[0].gradients.items():
        velocity = _direction(steps[0], key)
        if settings.nesterov:
            velocity = (velocity - gradient.value) / settings.momentum
        if settings.rate_in_velocity:
            velocity = -settings.learning_rate * velocity
        velocities[key] = velocity[None]
    return State(number, velocities)


def _solve_rmsprop(steps: Sequence[Step], number: int) -> State:
    """Each update gives the mean square, unless its gradient is too small."""
    settings = steps[0].settings
    second = {}
    for key in steps[0].gradients:
        gradients = [step.gradients[key].value for step in steps]
        found = []
        for index, step in enumerate(steps):
            divisor = gradients[index] / _direction(step, key)
            if settings.epsilon_outside_root:
                square = (divisor - settings.epsilon) ** 2
            else:
                square = divisor**2 - settings.epsilon
            found.append(_unwound(square, gradients[1 : index + 1], settings.rho))
        second[key] = _with_extremes(found)
    return State(number, second_moment=second)


def _solve_adam(steps: Sequence[Step], number: int) -> State:
    """Each weight has two unknown moments. An update gives their ratio, and the next their size."""
    settings = steps[0].settings
    first, second = {}, {}
    for key in steps[0].gradients:
        ratios = [
            _direction(step, key) / bias_correction(settings, number + index)
            for index, step in enumerate(steps)
        ]
        gradients = [step.gradients[key].value for step in steps]
        found = []
        # Any pair of steps may be badly conditioned for a weight, so every pair offers its own.
        for index in range(1, len(steps)):
            pair = ratios[index - 1], ratios[index]
            for root in _roots(settings, number + index, *pair, gradients[index]):
                found.append(_unwound(root**2, gradients[1:index], settings.beta2))
        second[key] = _with_extremes(found)
        first[key] = ratios[0] * (np.sqrt(second[key]) + adam_epsilon(settings, number))
    return State(number, first, second)


def _roots(
    settings: Optimizer, next_number: int, ratio: Array, next_ratio: Array, gradient: Array
) -> list[Array]:
    """The values of s, the second moment's root, with which one step leads to the next.

    With r and q for the ratios, Adam's rule for the first moment reads

        q (√(β₂ s² + (1 − β₂) g²) + ε) = β₁ r (s + ε) + (1 − β₁) g

    and squaring it gives a quadratic in s.
    """
    slope = settings.beta1 * ratio
    offset = (1 - settings.beta1) * gradient
    offset += slope * adam_epsilon(settings, next_number - 1)
    offset -= next_ratio * adam_epsilon(settings, next_number)
    quadratic = settings.beta2 * next_ratio**2 - slope**2
    constant = (1 - settings.beta2) * (next_ratio * gradient) ** 2 - offset**2
    half_linear = slope * offset
    spread = np.sqrt(np.maximum(half_linear**2 - quadratic * constant, 0))
    return [(half_linear + spread) / quadratic, (half_linear - spread) / quadratic]


def _unwound(square: Array, gradients: list[Array], decay: float) -> Array:
    """A running mean square as it was before these gradients went into it."""
    for gradient in reversed(gradients):
        square = (square - (1 - decay) * gradient**2) / decay
    return square


def _with_extremes(squares: list[Array]) -> Array:
    """Where no value fits exactly, the best is at an end of the range."""
    extremes = [np.zeros_like(squares[0]), np.full_like(squares[0], HUGE_ROOT**2)]
    return np.clip(np.nan_to_num([*extremes, *squares]), 0, HUGE_ROOT**2)


_SOLVERS: dict[str, Callable[[Sequence[Step], int], State]] = {
    "sgd": _solve_sgd,
    "adam": _solve_adam,
    "adamw": _solve_adam,
    "rmsprop": _solve_rmsprop,
}
