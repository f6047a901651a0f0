"""Loss and accuracy from a backend's outputs: the same float64 code for every framework."""

from __future__ import annotations

import numpy as np

from harness.worker.graph import Array

REGRESSION_LOSSES = ("mse", "mae", "huber")


def row_losses(loss: str, outputs: Array, y: Array, huber_delta: float = 1.0) -> Array:
    """The loss of each row, with no label smoothing.

    The cross-entropies take logits, in forms that cannot overflow.
    """
    z = outputs.astype(np.float64)
    if loss == "cross_entropy":
        z -= z.max(axis=-1, keepdims=True)
        label_logits = np.take_along_axis(z, y[..., None], axis=-1)[..., 0]
        losses = np.log(np.exp(z).sum(axis=-1)) - label_logits
    elif loss == "binary_cross_entropy":
        losses = np.maximum(z, 0) - z * y + np.log1p(np.exp(-np.abs(z)))
    elif loss == "huber":
        slopes = np.clip(z - y, -huber_delta, huber_delta)
        losses = slopes * (z - y - slopes / 2)
    else:
        losses = np.abs(z - y) ** {"mse": 2, "mae": 1}[loss]
    return losses.reshape(len(z), -1).mean(axis=1)


def probabilities(loss: str, outputs: Array) -> Array:
    """A classifier's logits as probabilities: a sigmoid of each, or a softmax of each row."""
    z = outputs.astype(np.float64)
    if loss == "binary_cross_entropy":
        return np.exp(-np.logaddexp(0, -z))
    exponentials = np.exp(z - z.max(axis=-1, keepdims=True))
    return exponentials / exponentials.sum(axis=-1, keepdims=True)


def labels(loss: str, outputs: Array) -> Array:
    """The classes that the outputs stand for, in the shape of `y`."""
    if loss == "cross_entropy":
        return outputs.argmax(axis=-1)
    return (outputs > 0).astype(int)


def score(
    loss: str, outputs: Array, y: Array, target_scale: Array, huber_delta: float = 1.0
) -> dict[str, float]:
    """The mean loss, with a classifier's accuracy or a regression's RMSE and R².

    `target_scale` takes a regression's errors back to the target's units.
    """
    scores = {"loss": float(row_losses(loss, outputs, y, huber_delta).mean())}
    if loss not in REGRESSION_LOSSES:
        scores["accuracy"] = float((labels(loss, outputs) == y).mean())
        return scores
    y = y.reshape(-1, y.shape[-1])  # each position of a sequence counts as a row
    mean_squared_errors = np.square(outputs.reshape(y.shape).astype(np.float64) - y).mean(axis=0)
    in_target_units = mean_squared_errors * np.square(target_scale)
    scores["rmse"] = float(np.sqrt(in_target_units.mean()))
    variances = y.var(axis=0, dtype=np.float64)
    if variances.all():  # a constant target has no R²
        scores["r2"] = float((1 - mean_squared_errors / variances).mean())
    return scores
