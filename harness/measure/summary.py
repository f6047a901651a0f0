"""What a record keeps of a timed training, beyond the worker's own figures."""

import math
from typing import Any

import numpy as np

from harness.data.encoding import Encoding
from harness.records.record import steady_seconds
from harness.worker import metrics
from harness.worker.jobs import Job, Outcome

MAX_CONFUSION_CLASSES = 30
MAX_PREDICTIONS = 200


def summarize(job: Job, outcome: Outcome, encoding: Encoding) -> dict[str, Any]:
    history = [
        {key: _short(value) for key, value in row.items()}
        for row in outcome.measured.get("history", [])
    ]
    timings = _timings(outcome.measured.get("epoch_seconds", []), job.setup.steps_per_epoch)
    return {"history": history, **timings, **_answers(job, outcome, encoding)}


def _timings(seconds: list[float], steps: int) -> dict[str, float]:
    timings = {"train_seconds": sum(seconds), "steps_per_epoch": steps}
    if seconds:
        steady = steady_seconds(seconds)
        timings["step_us"] = steady / steps * 1e6
        if seconds[1:]:
            timings["compile_seconds"] = max(0.0, seconds[0] - steady)
    return timings


def _answers(job: Job, outcome: Outcome, encoding: Encoding) -> dict[str, Any]:
    """For the report's charts. Of a regression: some test rows' first target, in its own units."""
    assert job.y_test is not None
    y, outputs, count = job.y_test, outcome.test_outputs, len(encoding.classes)
    if job.setup.loss == "mse":
        every = math.ceil(len(y) / MAX_PREDICTIONS)
        actual, predicted = (
            encoding.target_scaling.undo(values[::every])[:, 0].tolist() for values in (y, outputs)
        )
        return {"predictions": list(zip(map(_short, actual), map(_short, predicted), strict=True))}
    if not 0 < count <= MAX_CONFUSION_CLASSES:
        return {}
    pairs = y.ravel().astype(int) * count + metrics.labels(job.setup.loss, outputs).ravel()
    return {
        "classes": encoding.classes,
        "confusion": np.bincount(pairs, minlength=count**2).reshape(count, -1).tolist(),
    }


def _short(value: float) -> float:
    """The digits that float32 has, which keeps records small."""
    return value if isinstance(value, int) else float(f"{value:.7g}")
