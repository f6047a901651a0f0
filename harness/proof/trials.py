"""Short trainings that the proof asks of a backend, off the clock."""

import itertools
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from harness.proof.rates import rates_for
from harness.worker import Array, Backend, Epochs, Weights
from harness.worker.epochs import Row
from harness.worker.training import copied, outputs, train_all

MAX_EPOCHS = 500  # the latest epoch that a trial reaches


def run_trial(
    backend: Backend,
    start: Weights,
    orders: Sequence[Array],
    after_epoch: Callable[[int], None] = lambda epoch: None,
    scheduled_steps: int = 0,
) -> list[float | None]:
    """Train from `start`, an epoch for each order, and give the losses that the backend reports.

    The rate follows the task's schedule for `scheduled_steps`, and then stays near its peak.
    """

    def evaluate(epoch: int) -> Row:
        after_epoch(epoch)
        return {}

    backend.load(copied(start))
    size = backend.setup.batch_size
    epochs = Epochs(
        len(orders),
        orders.__getitem__,
        size,
        wait=backend.wait,
        evaluate=evaluate,
        rates_of=rates_for(backend.setup.optimizer, scheduled_steps),
    )
    train_all(backend, epochs)
    return epochs.losses


def evaluate_briefly(backend: Backend) -> None:
    """Evaluate as the timed run does between epochs, which must leave the training as it was."""
    outputs(backend, backend.setup.x[:1])


class Snapshots:
    """Keeps copies of the weights on disk.

    In memory, a large model's would not fit, and the timed run's would count towards its peak.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._numbers = itertools.count()

    def save(self, weights: Weights) -> Path:
        """Store the weights, and give the file to `load` them from."""
        file = self._folder / f"snapshot-{next(self._numbers)}.npz"
        np.savez(file, **weights)  # type: ignore[arg-type]
        return file

    @staticmethod
    def load(file: Path) -> Weights:
        """The weights that `save` stored."""
        with np.load(file) as archive:
            return dict(archive)
