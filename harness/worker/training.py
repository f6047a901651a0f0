"""Runs one job on one backend: the timed training, then the trials."""

from __future__ import annotations

import contextlib
import math
import mmap
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from harness.worker import metrics
from harness.worker.contract import Backend, Setup, require_features
from harness.worker.epochs import Epochs, Row, epoch_order
from harness.worker.graph import Array, Weights, walk
from harness.worker.jobs import Job, Observation, Outcome, Trial

HISTORY_ROWS = 5_000  # epochs before the last are scored on at most this many training rows, and as many test rows
CHUNK_VALUES = 2**20  # the most values in one layer's output while evaluating
LATENCY_CALLS = 500


class Failure(Exception):
    """A measurement went wrong in a way that needs no traceback."""


def perform(backend_type: type[Backend], job: Job, report: Callable[[Row], None]) -> Outcome:
    require_features(backend_type, job.setup)
    job.setup.x.reshape(-1)[
        :: mmap.PAGESIZE // 4
    ].sum()  # reading the mapped data in is not the framework's work
    started = time.perf_counter()
    backend = backend_type(job.setup)
    backend.load(_copied(job.weights))
    measured = (
        _time_training(backend, job, report, time.perf_counter() - started) if job.timed else {}
    )
    weights, test_outputs = _copied(backend.weights()), outputs(backend, job.x_test)
    measured.update(
        backend.device_facts(), techniques=backend.techniques, peak_memory_mb=_peak_memory_mb()
    )
    if job.latency:
        measured.update(_time_inference(backend, job.x_test[:1]))
    started = time.perf_counter()
    observations = tuple(_observe(backend, trial) for trial in job.trials)
    if job.trials:
        measured["verification_seconds"] = time.perf_counter() - started
    return Outcome(weights, test_outputs, measured, observations)


def outputs(backend: Backend, x: Array) -> Array:
    """Evaluate in chunks of one size, the last padded, so that a compiling framework compiles once."""
    chunk = _chunk_rows(backend.setup)
    parts = []
    for start in range(0, len(x), chunk):
        rows = x.take(range(start, start + chunk), axis=0, mode="clip")
        parts.append(np.array(backend.outputs(rows)))
        expected = (chunk, *backend.setup.layers[-1].output)
        if parts[-1].shape != expected:
            raise Failure(f"outputs() gave the shape {parts[-1].shape}, not {expected}")
    return np.concatenate(parts)[: len(x)]


def _chunk_rows(setup: Setup) -> int:
    widest = max(
        math.prod(shape) for layer in walk(setup.layers) for shape in (layer.input, layer.output)
    )
    return max(1, min(CHUNK_VALUES // widest, len(setup.x), 2_000))


def _time_training(backend: Backend, job: Job, report: Callable[[Row], None], spent: float) -> Row:
    setup = job.setup
    assert job.y_test is not None and job.target_scale is not None
    parts, target_scale = (
        {"train": (setup.x, setup.y), "test": (job.x_test, job.y_test)},
        job.target_scale,
    )

    def evaluate(epoch: int) -> Row:
        row = {}
        for part, (x, y) in parts.items():
            every = 1 if epoch == setup.epochs else math.ceil(len(x) / HISTORY_ROWS)
            values = outputs(backend, x[::every])
            if not np.isfinite(values).all():
                raise Failure(
                    f"training diverged: the outputs are not finite after epoch {epoch}. "
                    "Lower train.optimizer.learning_rate, or scale the data."
                )
            scores = metrics.score(setup.loss, values, y[::every], target_scale)
            row.update({f"{part}_{name}": value for name, value in scores.items()})
        return row

    def order_of(epoch: int) -> Array:
        return (
            epoch_order(len(setup.x), setup.seed, epoch) if job.shuffle else np.arange(len(setup.x))
        )

    if not setup.epochs:
        return evaluate(0)
    epochs = Epochs(
        setup.epochs,
        order_of,
        setup.batch_size,
        wait=backend.wait,
        evaluate=evaluate,
        report=report,
        spent=spent,
    )
    _train(backend, epochs)
    final = {key: value for key, value in epochs.history[-1].items() if key != "epoch"}
    return {
        **final,
        "epoch_seconds": epochs.seconds,
        "cpu_seconds": epochs.cpu_seconds,
        "history": epochs.history,
    }


def _train(backend: Backend, epochs: Epochs) -> None:
    backend.train(epochs)
    if len(epochs.history) != len(epochs):
        raise Failure(
            f"train() ended {len(epochs.history)} epochs, not {len(epochs)}: call epochs.end() after each"
        )


def _observe(timed: Backend, trial: Trial) -> tuple[Observation, ...]:
    backend = timed if trial.setup is None else type(timed)(trial.setup)
    observations = []
    for orders in trial.schedules:
        backend.load(_copied(trial.weights))
        loss = None
        if orders:
            epochs = Epochs(
                len(orders), orders.__getitem__, backend.setup.batch_size, wait=backend.wait
            )
            _train(backend, epochs)
            loss = epochs.losses[-1]
        observations.append(
            Observation(_copied(backend.weights()), outputs(backend, trial.x), loss)
        )
    return tuple(observations)


def _time_inference(backend: Backend, row: Array) -> Row:
    seconds = []
    for _ in range(LATENCY_CALLS + 10):
        started = time.perf_counter()
        np.asarray(backend.outputs(row))
        seconds.append(time.perf_counter() - started)
    median, tail = (
        np.percentile(seconds[10:], [50, 99]) * 1e6
    )  # the first calls compile and warm up
    return {"latency_us": float(median), "latency_p99_us": float(tail)}


def _copied(weights: Weights) -> Weights:
    """Frameworks share memory with the arrays that they take and give."""
    return {key: np.array(value) for key, value in weights.items()}


def _peak_memory_mb() -> float | None:
    # On Linux, ru_maxrss would start from the peak of the process that launched this one.
    with contextlib.suppress(OSError):
        return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024
    if sys.platform == "darwin":
        import resource

        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    return None
