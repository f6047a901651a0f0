"""Loss and accuracy from a backend's outputs: the same float64 code for every framework."""

from __future__ import annotations

import numpy as np

from harness.worker.contract import Array


def row_losses(loss: str, outputs: Array, y: Array) -> Array:
    z = outputs.astype(np.float64)
    if loss == "mse":
        return np.square(z - y).mean(1)
    if loss == "binary_cross_entropy":
        return (np.maximum(z, 0) - z * y + np.log1p(np.exp(-np.abs(z)))).mean(1)
    z -= z.max(1, keepdims=True)
    return np.log(np.exp(z).sum(1)) - z[np.arange(len(z)), y]


def probabilities(loss: str, outputs: Array) -> Array:
    z = outputs.astype(np.float64)
    if loss == "binary_cross_entropy":
        return np.exp(-np.logaddexp(0, -z))
    exponentials = np.exp(z - z.max(1, keepdims=True))
    return exponentials / exponentials.sum(1, keepdims=True)


def labels(loss: str, outputs: Array) -> Array:
    """The classes that the outputs stand for, in the shape of `y`."""
    return outputs.argmax(1) if loss == "cross_entropy" else (outputs > 0).astype(int)


def score(loss: str, outputs: Array, y: Array, target_scale: Array) -> dict[str, float]:
    """`target_scale` takes a regression's errors back to the target's units."""
    scores = {"loss": float(row_losses(loss, outputs, y).mean())}
    if loss != "mse":
        return {**scores, "accuracy": float((labels(loss, outputs) == y).mean())}
    errors = np.square(outputs.astype(np.float64) - y).mean(0)
    scores["rmse"] = float(np.sqrt((errors * np.square(target_scale)).mean()))
    spread = y.var(0, dtype=np.float64)
    if spread.all():  # a constant target has no R²
        scores["r2"] = float((1 - errors / spread).mean())
    return scores
