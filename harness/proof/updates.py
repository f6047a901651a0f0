"""Carries the gradients' slack through the optimizer, to the slack of each update."""

import numpy as np

from harness.autodiff.arithmetic import ROUNDOFF
from harness.proof.intervals import Interval
from harness.proof.optimizers import State, build_optimizer
from harness.proof.steps import Step
from harness.proof.tolerance import MARGIN, Expected
from harness.worker import Array, Optimizer


class UpdateBounds:
    """Follows the optimizer step by step, with each gradient as an interval.

    Trying only the ends of a gradient's slack would not do: Adam's step is largest in between.
    """

    def __init__(self, state: State) -> None:
        self._state = state

    def advance(self, step: Step, gradients: dict[str, Expected]) -> dict[str, Expected]:
        """Take the step with these gradients, and give what it should add to each tensor."""
        intervals = {}
        for key, gradient in gradients.items():
            value = gradient.value
            intervals[key] = Interval(value, value - gradient.slack, value + gradient.slack)
        updates, self._state = build_optimizer(step.settings)(intervals, self._state, step.decaying)

        expected = {}
        for key, update in updates.items():
            rounding = rounding_of_update(step.settings, step.weights[key], update.value)
            expected[key] = Expected(update.value, update.radius + rounding)
        return expected


def rounding_of_update(settings: Optimizer, weights: Array, update: Array) -> Array:
    """The error that float32 makes in the optimizer's own arithmetic, and in storing the sum."""
    relative = 4.0 * MARGIN
    # float32 rounds 1 − β by a share that grows as β nears 1.
    if settings.type in ("adam", "adamw"):
        relative += 2 / (1 - settings.beta1) + 2 / (1 - settings.beta2)
    elif settings.type == "rmsprop":
        relative += 2 / (1 - settings.rho)
    return ROUNDOFF * (4 * np.abs(weights) + relative * np.abs(update))
