"""The meaning of every optimizer, in float64, as a chain of transformations of all the tensors."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from harness.worker import Optimizer, Weights

# By key: arrays, or the intervals that carry a tolerance through the same arithmetic.
Tensors = dict[str, Any]


@dataclass(frozen=True)
class State:
    """What an optimizer remembers. A tensor that is missing from a moment is zero there."""

    steps: int = 0  # taken so far
    first_moment: Tensors = field(default_factory=dict)  # for SGD, the velocity
    second_moment: Tensors = field(default_factory=dict)


# From the updates so far (at first the gradients), the state and the weights, to new ones.
Transformation = Callable[[Tensors, State, Weights], tuple[Tensors, State]]


def add_momentum(momentum: float, *, nesterov: bool) -> Transformation:
    """Step along a decaying sum of the gradients or, with `nesterov`, one step ahead of it."""

    def transform(updates: Tensors, state: State, weights: Weights) -> tuple[Tensors, State]:
        velocity = {
            key: momentum * state.first_moment.get(key, 0) + update
            for key, update in updates.items()
        }
        state = replace(state, first_moment=velocity)
        if nesterov:
            return {key: updates[key] + momentum * velocity[key] for key in updates}, state
        return velocity, state

    return transform


def scale_by_adam(settings: Optimizer) -> Transformation:
    """Divide the gradients' running mean by the root of their running mean square."""
    beta1 = settings.beta1
    beta2 = settings.beta2

    def transform(updates: Tensors, state: State, weights: Weights) -> tuple[Tensors, State]:
        correction = bias_correction(settings, state.steps + 1)
        epsilon = adam_epsilon(settings, state.steps + 1)
        first, second, scaled = {}, {}, {}
        for key, update in updates.items():
            first[key] = beta1 * state.first_moment.get(key, 0) + (1 - beta1) * update
            second[key] = beta2 * state.second_moment.get(key, 0) + (1 - beta2) * update**2
            scaled[key] = correction * first[key] / (second[key] ** 0.5 + epsilon)
        return scaled, replace(state, first_moment=first, second_moment=second)

    return transform


def bias_correction(settings: Optimizer, step: int) -> float:
    """The factor by which Adam makes up for moments that began at zero. Steps count from 1."""
    return math.sqrt(1 - settings.beta2**step) / (1 - settings.beta1**step)


def adam_epsilon(settings: Optimizer, step: int) -> float:
    """What is added to the root of the second moment, as that is before its bias correction."""
    if settings.epsilon_after_correction:
        return settings.epsilon * math.sqrt(1 - settings.beta2**step)
    return settings.epsilon


def scale_by_rms(settings: Optimizer) -> Transformation:
    """Divide the gradients by the root of their running mean square."""
    rho = settings.rho

    def transform(updates: Tensors, state: State, weights: Weights) -> tuple[Tensors, State]:
        second, scaled = {}, {}
        for key, update in updates.items():
            second[key] = rho * state.second_moment.get(key, 0) + (1 - rho) * update**2
            if settings.epsilon_outside_root:
                scaled[key] = update / (second[key] ** 0.5 + settings.epsilon)
            else:
                scaled[key] = update / (second[key] + settings.epsilon) ** 0.5
        return scaled, replace(state, second_moment=second)

    return transform


def add_decayed_weights(decay: float) -> Transformation:
    """Add a share of each weight to its update. Tensors that are not in `weights` do not decay."""

    def transform(updates: Tensors, state: State, weights: Weights) -> tuple[Tensors, State]:
        decayed = {key: update + decay * weights.get(key, 0) for key, update in updates.items()}
        return decayed, state

    return transform


def scale(factor: float) -> Transformation:
    """Multiply the updates."""

    def transform(updates: Tensors, state: State, weights: Weights) -> tuple[Tensors, State]:
        return {key: factor * update for key, update in updates.items()}, state

    return transform


def _count_step(updates: Tensors, state: State, weights: Weights) -> tuple[Tensors, State]:
    return updates, replace(state, steps=state.steps + 1)


def chain(*transformations: Transformation) -> Transformation:
    """Apply the transformations in turn."""

    def transform(updates: Tensors, state: State, weights: Weights) -> tuple[Tensors, State]:
        for transformation in transformations:
            updates, state = transformation(updates, state, weights)
        return updates, state

    return transform


def build_optimizer(settings: Optimizer) -> Transformation:
    """The transformation from gradients to what is added to the weights, at the settings' rate.

    The weights that it takes are those that decay.
    """
    momentum = add_momentum(settings.momentum, nesterov=settings.nesterov)
    descend = scale(-settings.learning_rate)
    chains = {
        "sgd": [descend, momentum] if settings.rate_in_velocity else [momentum, descend],
        "adam": [scale_by_adam(settings), descend],
        "adamw": [scale_by_adam(settings), add_decayed_weights(settings.weight_decay), descend],
        "rmsprop": [scale_by_rms(settings), descend],
    }
    return chain(*chains[settings.type], _count_step)
