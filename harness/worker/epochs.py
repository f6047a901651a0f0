"""The batch order and the clock, as a backend's loop sees them."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from harness.worker.graph import Array

Row = dict[str, Any]


class BadLoss(Exception):
    """A backend ended an epoch with something other than its loss. The message says what."""


def epoch_order(rows: int, seed: int, epoch: int) -> Array:
    """The shuffled order in which an epoch visits the training rows."""
    # RandomState's stream is frozen, so workers on different versions of NumPy draw the same order.
    return np.random.RandomState([seed, epoch]).permutation(rows)


class Epochs:
    """Hands out each epoch's order of rows, and keeps everything but training off the clock.

    A backend with its own loop writes `for order in epochs: ...; epochs.end(loss)`. A framework
    that owns the loop runs `len(epochs)` times, reads `epochs.order`, and calls `end` from its
    callback. Batches are consecutive slices of the order. Orders may differ in length, but none is
    longer than the first or than the data. In the proof, an order may repeat rows.

    `epochs.rates` has the learning rate of each of the epoch's batches. Under a schedule a backend
    must use just these, which in the proof are not the schedule's. Otherwise they are constant.
    """

    def __init__(
        self,
        count: int,
        order_of: Callable[[int], Array],
        batch_size: int,
        *,
        wait: Callable[[], None],
        evaluate: Callable[[int], Row] = lambda epoch: {},
        report: Callable[[Row], None] = lambda row: None,
        spent: float = 0.0,
        rates_of: Callable[[int, int], Array] = lambda first, count: np.zeros(0),
    ) -> None:
        """Start the clock. The first epoch is also charged the seconds already `spent`.

        `rates_of` gives the learning rates of so many steps, from a first one counted from 0.
        """
        self._count = count
        self._order_of = order_of
        self._batch_size = batch_size
        self._wait = wait
        self._evaluate = evaluate
        self._report = report
        self.seconds: list[float] = []
        self.losses: list[float | None] = []
        self.history: list[Row] = []
        self._rates_of = rates_of
        self._steps_begun = 0
        self._begin(0)
        self.cpu_seconds = 0.0
        self._cpu_started = time.process_time()
        self._started = time.perf_counter() - spent

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Array]:
        for _ in range(self._count):
            yield self.order

    def batches(self) -> list[Array]:
        """The rows of each batch of this epoch."""
        size = self._batch_size
        return [self.order[start : start + size] for start in range(0, len(self.order), size)]

    def end(self, loss: Any = None) -> None:
        """End the epoch: stop the clock, score the model, and start the next epoch.

        `loss` is the framework's own mean over the epoch's rows, or its list of batch means.
        A framework whose own extensions evaluate and log calls `stop`, `evaluate` and `resume`
        instead, in that order.
        """
        self.stop(loss)
        self.resume(self.evaluate())

    def stop(self, loss: Any = None) -> None:
        """Wait for the framework to finish, stop the clock, and keep the epoch's loss."""
        self._wait()
        self.seconds.append(time.perf_counter() - self._started)
        self.cpu_seconds += time.process_time() - self._cpu_started
        self.losses.append(None if loss is None else self._mean_loss(loss))

    def _mean_loss(self, loss: Any) -> float:
        if not isinstance(loss, list):
            return _number(loss)
        batch_sizes = [len(rows) for rows in self.batches()]
        if len(loss) != len(batch_sizes):
            raise BadLoss(
                f"epochs.end() was given {len(loss)} losses for an epoch of {len(batch_sizes)} "
                "batches: train on every batch, and give a list with the mean loss of each"
            )
        return float(np.average([_number(mean) for mean in loss], weights=batch_sizes))

    def evaluate(self) -> Row:
        """Score the model as the epoch that was just stopped left it."""
        return self._evaluate(len(self.seconds))

    def resume(self, metrics: Row) -> None:
        """Log the stopped epoch's metrics, draw the next order, and start the clock again."""
        epoch = len(self.seconds)
        row = {"epoch": epoch, **metrics}
        self.history.append(row)
        self._report({**row, "seconds": self.seconds[-1]})
        if epoch < self._count:
            self._begin(epoch)
        self._cpu_started = time.process_time()
        self._started = time.perf_counter()

    def _begin(self, epoch: int) -> None:
        self.order = self._order_of(epoch)
        steps = math.ceil(len(self.order) / self._batch_size)
        self.rates = self._rates_of(self._steps_begun, steps)
        self._steps_begun += steps


def _number(loss: Any) -> float:
    try:
        return float(loss)
    except (TypeError, ValueError, RuntimeError) as error:
        raise BadLoss(
            "epochs.end() takes a number, or a list with a number for each batch, and was given "
            f"a value of type {type(loss).__name__} ({error})"
        ) from error
