"""Carries the gradients' slack through the optimizer, to the slack of each update."""

import numpy as np

from harness.autodiff.arithmetic import ROUNDOFF
from harness.proof.optimizers import State, build_optimizer
from harness.proof.tolerance import MARGIN, Expected
from harness.worker import Array, Optimizer, Weights


class UpdateBounds:
    """Follows the optimizer step by step.

    Beside the exact state it keeps two for each earlier step, in which that step's gradients lay at
    the ends of their slack. Adam magnifies the slack where a gradient is tiny.
    """

    def __init__(self, settings: Optimizer, state: State) -> None:
        self._settings = settings
        self._optimizer = build_optimizer(settings)
        self._state = state
        self._variants: list[list[State]] = []

    def advance(self, gradients: dict[str, Expected], weights: Weights) -> dict[str, Expected]:
        """Take a step from `weights`, and give what it should add to each tensor."""
        exact = {key: gradient.value for key, gradient in gradients.items()}
        low = {key: gradient.value - gradient.slack for key, gradient in gradients.items()}
        high = {key: gradient.value + gradient.slack for key, gradient in gradients.items()}

        pairs = [
            [self._optimizer(exact, state, weights) for state in states]
            for states in self._variants
        ]
        pairs.append([self._optimizer(end, self._state, weights) for end in (low, high)])
        self._variants = [[state for _, state in pair] for pair in pairs]
        updates, self._state = self._optimizer(exact, self._state, weights)

        expected = {}
        for key, update in updates.items():
            slack = rounding_of_update(self._settings, weights[key], update)
            for (below, _), (above, _) in pairs:
                slack = slack + np.maximum(np.abs(below[key] - update), np.abs(above[key] - update))
            expected[key] = Expected(update, slack)
        return expected


def rounding_of_update(settings: Optimizer, weights: Array, update: Array) -> Array:
    """The error that float32 makes in the optimizer's own arithmetic, and in storing the sum."""
    relative = 4.0 * MARGIN
    if settings.type != "sgd":
        # float32 rounds 1 − β by a share that grows as β nears 1.
        relative += 2 / (1 - settings.beta1) + 2 / (1 - settings.beta2)
    return ROUNDOFF * (4 * np.abs(weights) + relative * np.abs(update))
