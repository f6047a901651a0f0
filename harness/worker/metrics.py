"""Loss and accuracy from a backend's outputs: the same float64 code for every framework."""

from __future__ import annotations

import numpy as np

from harness.worker.graph import Array


def row_losses(loss: str, outputs: Array, y: Array) -> Array:
    """The loss of each row. The cross-entropies take logits, in forms that cannot overflow."""
    z = outputs.astype(np.float64)
    if loss == "mse":
        return np.square(z - y).mean(axis=1)
    if loss == "binary_cross_entropy":
        output_losses = np.maximum(z, 0) - z * y + np.log1p(np.exp(-np.abs(z)))
        return output_losses.mean(axis=1)
    z -= z.max(axis=1, keepdims=True)
    label_logits = z[np.arange(len(z)), y]
    return np.log(np.exp(z).sum(axis=1)) - label_logits


def probabilities(loss: str, outputs: Array) -> Array:
    """A classifier's logits as probabilities: a sigmoid of each, or a softmax of each row."""
    z = outputs.astype(np.float64)
    if loss == "binary_cross_entropy":
        return np.exp(-np.logaddexp(0, -z))
    exponentials = np.exp(z - z.max(axis=1, keepdims=True))
    return exponentials / exponentials.sum(axis=1, keepdims=True)


def labels(loss: str, outputs: Array) -> Array:
    """The classes that the outputs stand for, in the shape of `y`."""
    if loss == "cross_entropy":
        return outputs.argmax(axis=1)
    return (outputs > 0).astype(int)


def score(loss: str, outputs: Array, y: Array, target_scale: Array) -> dict[str, float]:
    """The mean loss, with a classifier's accuracy or a regression's RMSE and R².

    `target_scale` takes a regression's errors back to the target's units.
    """
    scores = {"loss": float(row_losses(loss, outputs, y).mean())}
    if loss != "mse":
        scores["accuracy"] = float((labels(loss, outputs) == y).mean())
        return scores
    mean_squared_errors = np.square(outputs.astype(np.float64) - y).mean(axis=0)
    in_target_units = mean_squared_errors * np.square(target_scale)
    scores["rmse"] = float(np.sqrt(in_target_units.mean()))
    variances = y.var(axis=0, dtype=np.float64)
    if variances.all():  # a constant target has no R²
        scores["r2"] = float((1 - mean_squared_errors / variances).mean())
    return scores
