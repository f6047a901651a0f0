"""The batch order and the clock, as a backend's loop sees them."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from harness.worker.contract import Array

Row = dict[str, Any]


def epoch_order(rows: int, seed: int, epoch: int) -> Array:
    # RandomState's stream is frozen, so workers on different versions of NumPy draw the same order.
    return np.random.RandomState([seed, epoch]).permutation(rows)


class Epochs:
    """Hands out each epoch's order of rows, and keeps all but training off the clock.

    A loop of one's own is `for order in epochs: ...; epochs.end(loss)`. A framework that owns the loop runs
    `len(epochs)` times, reads `epochs.order`, and calls `end` from its callback. Batches are consecutive slices of
    the order. Orders may differ in length, but none is longer than the first or than the data.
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
    ) -> None:
        self._count, self._order_of, self._batch_size = count, order_of, batch_size
        self._wait, self._evaluate, self._report = wait, evaluate, report
        self.seconds: list[float] = []
        self.losses: list[float | None] = []
        self.history: list[Row] = []
        self.order = order_of(0)
        self.cpu_seconds = 0.0
        self._cpu_started, self._started = time.process_time(), time.perf_counter() - spent

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Array]:
        for _ in range(self._count):
            yield self.order

    def batches(self) -> list[Array]:
        """The rows of each batch of this epoch."""
        return [
            self.order[start : start + self._batch_size]
            for start in range(0, len(self.order), self._batch_size)
        ]

    def end(self, loss: Any = None) -> None:
        """End the epoch. `loss` is the framework's own mean over the epoch's rows, or its list of batch means."""
        self.stop(loss)
        self.resume(self.evaluate())

    def stop(self, loss: Any = None) -> None:
        """The first third of `end`, for a framework whose own extensions evaluate and log."""
        self._wait()
        self.seconds.append(time.perf_counter() - self._started)
        self.cpu_seconds += time.process_time() - self._cpu_started
        if isinstance(loss, list):
            loss = np.average(
                [float(mean) for mean in loss], weights=[len(rows) for rows in self.batches()]
            )
        self.losses.append(None if loss is None else float(loss))

    def evaluate(self) -> Row:
        return self._evaluate(len(self.seconds))

    def resume(self, metrics: Row) -> None:
        epoch = len(self.seconds)
        self.history.append({"epoch": epoch, **metrics})
        self._report({**self.history[-1], "seconds": self.seconds[-1]})
        if epoch < self._count:
            self.order = self._order_of(epoch)
        self._cpu_started, self._started = time.process_time(), time.perf_counter()
