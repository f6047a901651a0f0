"""Carries the gradients' slack through the optimizer, to the slack of each update."""

import numpy as np

from harness.autodiff.arithmetic import ROUNDOFF
from harness.proof.intervals import Interval
from harness.proof.optimizers import State, build_optimizer
from harness.proof.tolerance import MARGIN, Expected
from harness.worker import Array, Optimizer, Weights


class UpdateBounds:
    """Follows the optimizer step by step, with each gradient as an interval.

    Trying only the ends of a gradient's slack would not do: Adam's step is largest in between.
    """

    def __init__(self, settings: Optimizer, state: State) -> None:
        self._settings = settings
        self._optimizer = build_optimizer(settings)
        self._state = state

    def advance(self, gradients: dict[str, Expected], weights: Weights) -> dict[str, Expected]:
        """Take a step from `weights`, and give what it should add to each tensor."""
        intervals = {}
        for key, gradient in gradients.items():
            value = gradient.value
            intervals[key] = Interval(value, value - gradient.slack, value + gradient.slack)
        updates, self._state = self._optimizer(intervals, self._state, weights)

        expected = {}
        for key, update in updates.items():
            rounding = rounding_of_update(self._settings, weights[key], update.value)
            expected[key] = Expected(update.value, update.radius + rounding)
        return expected


def rounding_of_update(settings: Optimizer, weights: Array, update: Array) -> Array:
    """The error that float32 makes in the optimizer's own arithmetic, and in storing the sum."""
    relative = 4.0 * MARGIN
    if settings.type != "sgd":
        # float32 rounds 1 − β by a share that grows as β nears 1.
        relative += 2 / (1 - settings.beta1) + 2 / (1 - settings.beta2)
    return ROUNDOFF * (4 * np.abs(weights) + relative * np.abs(update))
