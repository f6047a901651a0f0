"""What a record keeps of a timed training, beyond the worker's own figures."""

import math
from typing import Any

import numpy as np

from harness.data.encoding import Encoding
from harness.records.record import steady_seconds
from harness.worker import Array, metrics
from harness.worker.jobs import Job, Outcome

MAX_CONFUSION_CLASSES = 30
MAX_PREDICTIONS = 200


def summarize(job: Job, outcome: Outcome, encoding: Encoding) -> dict[str, Any]:
    """Return a record's fields for the history, the timings, the predictions and guessing."""
    history = []
    for row in outcome.measured.get("history", []):
        history.append({key: _rounded(value) for key, value in row.items()})
    timings = _timings(outcome.measured.get("epoch_seconds", []), job.setup.steps_per_epoch)
    if job.setup.loss in metrics.REGRESSION_LOSSES:
        predictions = _regression_sample(job, outcome, encoding)
    else:
        predictions = _confusion_matrix(job, outcome, encoding)
    return {"history": history, **timings, **predictions, **_guess_scores(job, outcome)}


def _timings(epoch_seconds: list[float], steps_per_epoch: int) -> dict[str, float]:
    timings = {"train_seconds": sum(epoch_seconds), "steps_per_epoch": steps_per_epoch}
    if epoch_seconds:
        steady = steady_seconds(epoch_seconds)
        timings["step_us"] = steady / steps_per_epoch * 1e6
        if len(epoch_seconds) > 1:
            # One-time costs are what the first epoch takes beyond a steady one.
            timings["compile_seconds"] = max(0.0, epoch_seconds[0] - steady)
    return timings


def _guess_scores(job: Job, outcome: Outcome) -> dict[str, float]:
    """Score on the test rows a model that ignores its input."""
    assert job.y_test is not None and job.target_scale is not None
    shape = outcome.test_outputs.shape
    guess = _constant_output(job.setup.loss, job.setup.y, output_count=shape[-1])
    outputs = np.broadcast_to(guess, shape)
    scores = metrics.score(
        job.setup.loss, outputs, job.y_test, job.target_scale, job.setup.huber_delta
    )
    return {f"guess_{name}": value for name, value in scores.items()}


def _constant_output(loss: str, y: Array, output_count: int) -> Array:
    """The one output for all training rows: their mean or median, or their classes' logits."""
    if loss == "cross_entropy":
        return _log_counts(np.bincount(y.ravel(), minlength=output_count))
    y = y.reshape(-1, output_count)  # each position of a sequence counts as a row
    if loss == "mae":
        return np.median(y, axis=0)
    if loss in metrics.REGRESSION_LOSSES:
        return y.mean(axis=0, dtype=np.float64)
    yes_counts = y.sum(axis=0, dtype=np.float64)
    return _log_counts(yes_counts) - _log_counts(len(y) - yes_counts)


def _log_counts(counts: Array) -> Array:
    """A class that no training row has counts as half a row, which keeps the loss finite."""
    return np.log(np.maximum(counts, 0.5))


def _regression_sample(job: Job, outcome: Outcome, encoding: Encoding) -> dict[str, Any]:
    """Pair the actual and predicted first target of evenly spaced test rows, in its own units."""
    assert job.y_test is not None
    y = job.y_test.reshape(-1, job.y_test.shape[-1])
    outputs = outcome.test_outputs.reshape(y.shape)
    stride = math.ceil(len(y) / MAX_PREDICTIONS)
    scaling = encoding.target_scaling
    actual = scaling.undo(y[::stride])[:, 0].tolist()
    predicted = scaling.undo(outputs[::stride])[:, 0].tolist()
    pairs = zip(map(_rounded, actual), map(_rounded, predicted), strict=True)
    return {"predictions": list(pairs)}


def _confusion_matrix(job: Job, outcome: Outcome, encoding: Encoding) -> dict[str, Any]:
    """Count the test rows by true and predicted class, unless there are too many classes."""
    assert job.y_test is not None
    class_count = len(encoding.classes)
    if not 0 < class_count <= MAX_CONFUSION_CLASSES:
        return {}
    actual = job.y_test.ravel().astype(int)
    predicted = metrics.labels(job.setup.loss, outcome.test_outputs).ravel()
    flat_indices = actual * class_count + predicted
    counts = np.bincount(flat_indices, minlength=class_count**2)
    return {"classes": encoding.classes, "confusion": counts.reshape(class_count, -1).tolist()}


def _rounded(value: float) -> float:
    """Keep only the digits that float32 has, which keeps records small."""
    return value if isinstance(value, int) else float(f"{value:.7g}")
