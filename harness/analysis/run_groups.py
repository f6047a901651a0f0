"""The repeats of one backend and mode on one piece of work."""

import itertools
import math
import statistics
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter

from harness.analysis import intervals
from harness.analysis.intervals import Estimate, Shift
from harness.records.record import Record, steady_seconds

Reading = Callable[[Record], float | None]
Pairing = Callable[[Record], Hashable]
# In one round, every backend trains once with one seed, so all meet much the same machine.
SAME_ROUND: Pairing = attrgetter("run_id", "sitting", "seed")
SAME_SEED: Pairing = attrgetter("seed")


def train_seconds(record: Record) -> float | None:
    """Return the whole training's time, if it was timed."""
    return sum(record.epoch_seconds) or None


def step_us(record: Record) -> float | None:
    """Return the microseconds that one step takes after the first epoch."""
    if not record.epoch_seconds or not record.steps_per_epoch:
        return None
    return steady_seconds(record.epoch_seconds) / record.steps_per_epoch * 1e6


def seconds_to_accuracy(record: Record, target: float) -> float | None:
    """Return the training time until the test accuracy reached `target`: infinite if never."""
    if record.test_accuracy is None or not record.history:
        return None
    elapsed = itertools.accumulate(record.epoch_seconds)
    for row, seconds in zip(record.history, elapsed, strict=False):
        if row.get("test_accuracy", 0) >= target:
            return seconds
    return math.inf


def logarithm_of(read: Reading) -> Reading:
    """Return a reading of the logarithm, whose differences are ratios."""

    def read_logarithm(record: Record) -> float | None:
        value = read(record)
        if value is None:
            return None
        return math.log(max(value, 1e-12))

    return read_logarithm


@dataclass(frozen=True, eq=False)
class RunGroup:
    """The repeats of one backend and mode on one piece of work: a row of the table."""

    name: str  # the backend's name, or the label where two versions of the backend meet
    label: str  # the backend's name with its version
    records: list[Record]

    @property
    def backend(self) -> str:
        """The backend, as the records name it."""
        return self.records[0].backend

    @property
    def mode(self) -> str:
        """`stock` or `tuned`."""
        return self.records[0].mode

    @property
    def name_and_mode(self) -> str:
        """How a sentence names the group, as in `torch (tuned)`."""
        return f"{self.name} ({self.mode})"

    @cached_property
    def finished(self) -> list[Record]:
        """The records of the runs that came to an end, whatever the proof said of them."""
        return [record for record in self.records if record.status == "ok"]

    @property
    def versions(self) -> dict[str, str]:
        """The versions of its packages and of Python. They are empty if no run came to an end."""
        return next((record.versions for record in self.records if record.versions), {})

    @property
    def has_mismatch(self) -> bool:
        """Whether any run failed the proof."""
        return any(record.verified is False for record in self.records)

    @property
    def inconclusive(self) -> list[Record]:
        """The records whose proof reached no verdict."""
        return [record for record in self.records if record.is_inconclusive]

    @cached_property
    def time(self) -> Estimate | None:
        """The median training time in seconds, if any run was timed."""
        values = self.values(train_seconds)
        return intervals.median(values) if values else None

    def values(self, read: Reading | str) -> list[float]:
        """Return a value for each finished run that has one. `read` may be a record's key."""
        if isinstance(read, str):
            read = attrgetter(read)
        readings = [read(record) for record in self.finished]
        return [value for value in readings if value is not None]

    def median(self, read: Reading | str) -> float | None:
        """Return the median of `values`, if there is any."""
        values = self.values(read)
        return statistics.median(values) if values else None

    def shift_from(
        self, base: "RunGroup", read: Reading, pairing: Pairing = SAME_ROUND
    ) -> Shift | None:
        """Estimate how far these runs' values lie above the base's.

        The runs are compared in pairs where most of each group's have a partner in the other.
        """
        # A machine's noise has outliers, which are trimmed. A seed that fails to learn is a real
        # result, and must count.
        trim = pairing is SAME_ROUND
        base_by_key = base._values_by(pairing, read)
        head_by_key = self._values_by(pairing, read)
        if not base_by_key or not head_by_key:
            return None
        shared = [key for key in head_by_key if key in base_by_key]
        most_have_partners = len(shared) > max(len(base_by_key), len(head_by_key)) / 2
        if len(shared) > 1 and most_have_partners:
            differences = [head_by_key[key] - base_by_key[key] for key in shared]
            return intervals.paired(differences, trim=trim)
        return intervals.unpaired(base.values(read), self.values(read), trim=trim)

    def ratio_to(self, base: "RunGroup", read: Reading = train_seconds) -> Estimate:
        """Estimate these runs' value over the base's. Both groups must have values."""
        shift = self.shift_from(base, logarithm_of(read))
        assert shift is not None
        return shift.interval().map(intervals.exp)

    def _values_by(self, pairing: Pairing, read: Reading) -> dict[Hashable, float]:
        values = {}
        for record in self.finished:
            value = read(record)
            if value is not None:
                values[pairing(record)] = value
        return values
