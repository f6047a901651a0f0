"""Moves a model's biases a little, so that no ReLU of one batch sits close to its kink.

In a deep model some inputs to ReLUs always lie within rounding of zero. Either side is right for
them, and each choice changes every earlier gradient by a fraction of a percent, which would hide a
real fault of that size. From the moved weights, one step has no such choice to make.
"""

import numpy as np

from harness.autodiff.arithmetic import Exact
from harness.autodiff.tape import Tape, Value
from harness.layers.activations import KINKED_AT_ZERO
from harness.layers.base import Pass
from harness.worker import Array, Layer, Setup, Weights

TOO_CLOSE = 2e-3  # of a channel's root mean square
FURTHEST_MOVE = 0.1  # likewise


def clear_of_kinks(setup: Setup, weights: Weights, batch: Array) -> Weights:
    """The weights, with biases moved as this batch needs."""
    distinct, counts = np.unique(batch, return_counts=True)
    run = _MovingPass(Tape(Exact(), counts), dict(weights), training=True)
    run.outputs(setup.layers, setup.x[distinct])
    return run.weights


class _MovingPass(Pass):
    """Moves each bias as it gets there, so that later layers see the moved values."""

    def activate(self, layer: Layer, x: Value) -> Value:
        if layer.activation in KINKED_AT_ZERO and x.bias_key is not None:
            channels = x.data.reshape(-1, x.shape[-1]).T
            moves = np.array([_move_into_gap(values) for values in channels])
            self.weights[x.bias_key] = (self.weights[x.bias_key] + moves).astype(np.float32)
            x = x + moves
        return super().activate(layer, x)


def _move_into_gap(values: Array) -> float:
    """What to add to a channel so that zero falls in the widest nearby gap between its values."""
    size = np.sqrt(np.mean(values**2))
    # An exact zero is no trouble, as every framework computes it exactly.
    if not np.any((values != 0) & (np.abs(values) < TOO_CLOSE * size)):
        return 0.0
    reach = FURTHEST_MOVE * size
    edges = np.concatenate([[-reach], np.sort(values[np.abs(values) < reach]), [reach]])
    widest = np.diff(edges).argmax()
    return -float(edges[widest] + edges[widest + 1]) / 2
