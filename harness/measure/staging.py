"""Prepares a task's data once for all the cells that train on it, in files that workers map."""

import contextlib

from harness.data.preparation import Prepared
from harness.launch.scratch import scratch_folder
from harness.measure.workloads import Workload


class DataStage:
    """Holds the prepared data of one workload and seed at a time."""

    def __init__(self, *, quick: bool) -> None:
        self._quick = quick
        self._key: tuple[Workload, int] | None = None
        self._data: Prepared | None = None
        self._files = contextlib.ExitStack()

    def get(self, workload: Workload, seed: int) -> Prepared | None:
        """Return the data as this seed splits it, or None if the workload has no data."""
        if workload.examples is None:
            return None
        if self._key != (workload, seed):
            self.clear()  # first, so that two data sets are never held at once
            prepared = workload.prepared(seed, quick=self._quick)
            folder = self._files.enter_context(scratch_folder())
            self._data = prepared.stored_in(folder)
            self._key = (workload, seed)
        return self._data

    def clear(self) -> None:
        """Drop the data, and delete its files."""
        self._key = None
        self._data = None
        self._files.close()
