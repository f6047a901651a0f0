"""The losses, written out for targets in the outputs' shape."""

from collections.abc import Callable

import numpy as np

import chainer.functions as F
from harness.worker import Array, Setup

from .layout import Variable

# Sums over the batch, of the outputs `z` and the targets `y` that `expand_targets` gives.
SUMMED_LOSSES: dict[str, Callable[[Setup, Variable, Array], Variable]] = {
    "cross_entropy": lambda setup, z, y: F.sum(F.log_softmax(z, axis=-1) * y),
    "binary_cross_entropy": lambda setup, z, y: F.sum(F.softplus(z) - z * y),
    "mse": lambda setup, z, y: F.sum(F.squared_difference(z, y)),
    "mae": lambda setup, z, y: F.sum(F.absolute_error(z, y)),
    "huber": lambda setup, z, y: F.sum(F.huber_loss(z, y, setup.huber_delta, reduce="no")),
}


def expand_targets(setup: Setup, y: Array) -> Array:
    """A batch's targets, smoothed and in the outputs' shape.

    For cross_entropy they are negated: without smoothing, -1 at the label and 0 elsewhere.
    """
    smoothing = setup.label_smoothing
    if setup.loss == "cross_entropy":
        classes = setup.layers[-1].output[-1]
        targets = np.zeros((y.size, classes), np.float32)
        targets[np.arange(y.size), y.ravel()] = smoothing - 1
        if smoothing:
            targets -= smoothing / classes
        return targets.reshape(*y.shape, classes)
    if smoothing:
        return (1 - smoothing) * y.astype(np.float32) + smoothing / 2
    return y


def mean_loss(setup: Setup, outputs: Variable, targets: Array) -> Variable:
    """The batch's loss, for targets from `expand_targets`."""
    terms = targets.size
    if setup.loss == "cross_entropy":
        terms //= targets.shape[-1]
    return SUMMED_LOSSES[setup.loss](setup, outputs, targets) * (1 / terms)
