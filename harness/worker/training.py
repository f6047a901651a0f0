"""Runs one job on one backend: the timed training, and then the proof."""

from __future__ import annotations

import math
import mmap
import time
from collections.abc import Callable
from typing import Protocol

import numpy as np

from harness.worker import metrics
from harness.worker.contract import Backend, Setup, require_features
from harness.worker.epochs import Epochs, Row
from harness.worker.graph import Array, Weights, walk
from harness.worker.jobs import Job, Outcome, Verdict
from harness.worker.resources import peak_memory_mb, time_inference

HISTORY_ROWS = 5_000  # epochs before the last are scored on at most this many rows of each part
CHUNK_VALUES = 2**20  # the most values in one layer's output while evaluating
CHUNK_ROWS = 2_000


class Failure(Exception):
    """A measurement went wrong in a way that needs no traceback."""


class Listener(Protocol):
    """Whoever waits for the job's results."""

    def epoch_ended(self, row: Row) -> None:
        """Take an epoch's metrics. The clock is stopped until this returns."""

    def trained(self, outcome: Outcome) -> None:
        """Take the training's result, and keep it whatever happens next."""


class Prover(Protocol):
    """The proof, as a training sees it. `harness.proof.verdict.Proof` documents the methods."""

    extra_epochs: int
    rates_of: Callable[[int, int], Array]

    def epoch_ended(self, epoch: int) -> None: ...

    def extra_order(self, index: int) -> Array: ...

    def judge(self, outcome: Outcome, extra_losses: list[float | None]) -> Verdict: ...


def perform(
    backend_type: type[Backend],
    job: Job,
    listener: Listener,
    make_proof: Callable[[Backend], Prover],
) -> Verdict | None:
    """Do the job. The outcome goes to the listener, and the verdict, if any, is returned."""
    require_features(backend_type, job.setup)
    backend_type.start_device(job.setup)
    # Touch each page of the mapped data, as reading it from disk is not the framework's work.
    job.setup.x.reshape(-1)[:: mmap.PAGESIZE // job.setup.x.itemsize].sum()
    started = time.perf_counter()
    backend = backend_type(job.setup)
    backend.load(copied(job.weights))
    building_seconds = time.perf_counter() - started

    proof = make_proof(backend) if job.verify else None
    run = _Run(backend, job, listener, proof)
    try:
        extra_losses = run.train(building_seconds)
        assert run.outcome is not None
        return proof.judge(run.outcome, extra_losses) if proof else None
    except Failure as breach:
        if proof is None or run.outcome is None or not job.timed:
            raise
        return Verdict(False, f"after the timed epochs, {breach}.")


class _Run:
    """The job's own epochs, followed in the same `train` call by the proof's extra ones."""

    def __init__(
        self, backend: Backend, job: Job, listener: Listener, proof: Prover | None
    ) -> None:
        self._backend = backend
        self._job = job
        self._listener = listener
        self._proof = proof
        self._last_epoch = job.setup.epochs
        self.outcome: Outcome | None = None

    def train(self, building_seconds: float) -> list[float | None]:
        """Train, deliver the outcome, and give the losses of the extra epochs."""
        if not self._job.timed:
            self._finish({})
            return []
        if not self._last_epoch:
            self._finish(self._evaluate(0))
            return []
        self._epochs = Epochs(
            self._last_epoch + (self._proof.extra_epochs if self._proof else 0),
            self._order_of,
            self._job.setup.batch_size,
            wait=self._backend.wait,
            evaluate=self._evaluate,
            report=self._epoch_ended,
            spent=building_seconds,
            rates_of=self._proof.rates_of if self._proof else self._job.setup.optimizer.rates,
        )
        train_all(self._backend, self._epochs)
        return self._epochs.losses[self._last_epoch :]

    def _order_of(self, epoch: int) -> Array:
        if self._proof and epoch >= self._last_epoch:
            return self._proof.extra_order(epoch - self._last_epoch)
        return self._job.order(epoch)

    def _evaluate(self, epoch: int) -> Row:
        job = self._job
        if epoch > self._last_epoch:
            return {}
        assert job.y_test is not None and job.target_scale is not None
        parts = {"train": (job.setup.x, job.setup.y), "test": (job.x_test, job.y_test)}
        row = {}
        for part, (x, y) in parts.items():
            every = 1 if epoch == self._last_epoch else math.ceil(len(x) / HISTORY_ROWS)
            values = outputs(self._backend, x[::every])
            if not np.isfinite(values).all():
                raise Failure(
                    f"training diverged: the outputs are not finite after epoch {epoch}. "
                    "Lower train.optimizer.learning_rate, or scale the data."
                )
            scores = metrics.score(
                job.setup.loss, values, y[::every], job.target_scale, job.setup.huber_delta
            )
            row.update({f"{part}_{name}": value for name, value in scores.items()})
        return row

    def _epoch_ended(self, row: Row) -> None:
        epoch = row["epoch"]
        if epoch <= self._last_epoch:
            self._listener.epoch_ended(row)
        if epoch == self._last_epoch:
            epochs = self._epochs
            measured = {key: value for key, value in epochs.history[-1].items() if key != "epoch"}
            measured["epoch_seconds"] = list(epochs.seconds)
            measured["cpu_seconds"] = epochs.cpu_seconds
            measured["history"] = list(epochs.history)
            self._finish(measured)
        if self._proof:
            self._proof.epoch_ended(epoch)

    def _finish(self, measured: Row) -> None:
        backend = self._backend
        weights = copied(backend.weights())
        test_outputs = outputs(backend, self._job.x_test)
        measured.update(backend.device_facts())
        measured["techniques"] = backend.techniques
        measured["peak_memory_mb"] = peak_memory_mb()
        if self._job.latency:
            measured.update(time_inference(backend, self._job.x_test[:1]))
        self.outcome = Outcome(weights, test_outputs, measured)
        self._listener.trained(self.outcome)


def train_all(backend: Backend, epochs: Epochs) -> None:
    """Have the backend train, and make sure that it ended every epoch."""
    backend.train(epochs)
    if len(epochs.history) != len(epochs):
        raise Failure(
            f"train() ended {len(epochs.history)} epochs, not len(epochs), which is "
            f"{len(epochs)}: call epochs.end() after each"
        )


def outputs(backend: Backend, x: Array) -> Array:
    """Evaluate in chunks of one size, the last padded, so that a compiler runs only once."""
    chunk = _chunk_rows(backend.setup)
    expected_shape = (chunk, *backend.setup.layers[-1].output)
    parts = []
    for start in range(0, len(x), chunk):
        rows = x.take(np.arange(start, start + chunk), axis=0, mode="clip")
        part = np.array(backend.outputs(rows))
        if part.shape != expected_shape:
            raise Failure(f"outputs() gave the shape {part.shape}, not {expected_shape}")
        parts.append(part)
    return np.concatenate(parts)[: len(x)]


def _chunk_rows(setup: Setup) -> int:
    shapes = [shape for layer in walk(setup.layers) for shape in (layer.input, layer.output)]
    widest = max(map(math.prod, shapes))
    return max(1, min(CHUNK_VALUES // widest, len(setup.x), CHUNK_ROWS))


def copied(weights: Weights) -> Weights:
    """A copy, since frameworks share memory with the arrays that they take and give."""
    return {key: np.array(value) for key, value in weights.items()}
