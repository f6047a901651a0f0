"""Writes the job that a worker is given for one cell."""

import math

import numpy as np

from harness.data.preparation import Prepared
from harness.measure.options import Options
from harness.proof.batches import MAX_DISTINCT_ROWS
from harness.task.schema import Task
from harness.task.training import resolve_optimizer
from harness.task.weights import initial_weights
from harness.worker import Setup
from harness.worker.jobs import Job


def make_job(
    task: Task, data: Prepared, options: Options, mode: str, threads: int, seed: int
) -> Job:
    """Build the job for one cell: its training setup, initial weights and test data."""
    batch_size = min(task.train.batch_size, len(data.x_train))
    steps_per_epoch = math.ceil(len(data.x_train) / batch_size)
    setup = Setup(
        layers=data.layers,
        loss=task.train.loss,
        optimizer=resolve_optimizer(task.train, steps_per_epoch),
        x=data.x_train,
        y=data.y_train,
        batch_size=batch_size,
        epochs=task.train.epochs,
        seed=seed,
        mode=mode,
        tune_for=options.tune_for,
        threads=threads,
        device=options.device,
        label_smoothing=task.train.label_smoothing or 0.0,
        huber_delta=task.train.huber_delta or 1.0,
    )
    weights = initial_weights(data.layers, task.model.init, seed, task.model.deviation)
    weights.update(data.given_weights)
    # A job that only verifies scores nothing, so it needs only the rows that the proof compares.
    x_test = data.x_test if options.timed else np.array(data.x_test[:MAX_DISTINCT_ROWS])
    return Job(
        setup=setup,
        weights=weights,
        x_test=x_test,
        y_test=data.y_test,
        target_scale=np.array(data.encoding.target_scaling.divisor),
        shuffle=task.train.shuffle,
        timed=options.timed,
        latency=options.latency,
        verify=options.verify,
    )
