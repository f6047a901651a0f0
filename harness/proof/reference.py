"""The reference: a model's outputs, loss and gradients in float64, with no framework's help."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from harness.autodiff.arithmetic import Exact
from harness.autodiff.primitives import exp, huber, log, rectify, softplus
from harness.autodiff.tape import Tape, Value
from harness.layers.base import Pass
from harness.worker import Array, Layer, Setup, Weights


def _cross_entropy(setup: Setup, logits: Value, labels: Array) -> Value:
    classes = logits.shape[-1]
    shifted = logits - logits.data.max(-1, keepdims=True)
    targets = _smoothed(setup, labels[..., None] == np.arange(classes), classes)
    return log(exp(shifted).sum(-1)) - (shifted * targets).sum(-1)


def _binary_cross_entropy(setup: Setup, logits: Value, targets: Array) -> Value:
    return (softplus(logits) - logits * _smoothed(setup, targets, 2)).mean(-1)


def _smoothed(setup: Setup, targets: Array, classes: int) -> Array:
    """Label smoothing spreads a share of each target evenly over the classes."""
    return (1 - setup.label_smoothing) * targets.astype(float) + setup.label_smoothing / classes


def _mean_squared_error(setup: Setup, outputs: Value, targets: Array) -> Value:
    errors = outputs - targets
    return (errors * errors).mean(-1)


def _mean_absolute_error(setup: Setup, outputs: Value, targets: Array) -> Value:
    errors = outputs - targets
    return (rectify(errors, 0.0) + rectify(-errors, 0.0)).mean(-1)  # no gradient at exactly 0


# Each gives the loss of every row, or of each of its positions, along a last axis of length 1.
LOSSES: dict[str, Callable[[Setup, Value, Array], Value]] = {
    "cross_entropy": _cross_entropy,
    "binary_cross_entropy": _binary_cross_entropy,
    "mse": _mean_squared_error,
    "mae": _mean_absolute_error,
    "huber": lambda setup, outputs, targets: huber(outputs - targets, setup.huber_delta).mean(-1),
}


@dataclass(frozen=True)
class StepResult:
    """What a training step computes, before the optimizer."""

    loss: Array
    gradients: Weights
    statistics: Weights  # the new values of the tensors that layers update themselves
    allowances: Weights  # see `Pass`


def infer(
    layers: Sequence[Layer], weights: Weights, x: Array, arithmetic: Exact | None = None
) -> Array:
    """The model's outputs at inference."""
    tape = Tape(arithmetic or Exact(), np.ones(len(x), int))
    return Pass(tape, weights, training=False).outputs(layers, x).data


def differentiate(
    setup: Setup,
    weights: Weights,
    batch: Array,
    arithmetic: Exact | None = None,
    observed: Weights | None = None,
) -> StepResult:
    """Compute a step on these rows of the data. A row that is repeated is computed once."""
    distinct, counts = np.unique(batch, return_counts=True)
    tape = Tape(arithmetic or Exact(), counts)
    run = Pass(tape, weights, training=True, observed=observed or {})
    outputs = run.outputs(setup.layers, setup.x[distinct])
    loss = LOSSES[setup.loss](setup, outputs, setup.y[distinct]).batch_mean()
    return StepResult(loss.data, tape.gradients(loss), run.statistics, run.allowances)


def values_per_row(setup: Setup, weights: Weights) -> int:
    """How many values the reference computes for one row, as a measure of its work."""
    tape = Tape(Exact(), np.ones(1, int))
    Pass(tape, weights, training=False).outputs(setup.layers, setup.x[:1])
    return tape.size
