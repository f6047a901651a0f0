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
SAME_ROUND: Pairing = attrgetter("run_id", "sitting", "seed")
SAME_SEED: Pairing = attrgetter("seed")


def train_seconds(record: Record) -> float | None:
    return sum(record.epoch_seconds) or None


def step_us(record: Record) -> float | None:
    if not record.epoch_seconds or not record.steps_per_epoch:
        return None
    return steady_seconds(record.epoch_seconds) / record.steps_per_epoch * 1e6


def seconds_to_accuracy(record: Record, target: float) -> float | None:
    """Infinite where the training never got there."""
    if record.test_accuracy is None or not record.history:
        return None
    clock = zip(record.history, itertools.accumulate(record.epoch_seconds), strict=False)
    return next(
        (seconds for row, seconds in clock if row.get("test_accuracy", 0) >= target), math.inf
    )


def logarithm_of(read: Reading) -> Reading:
    return lambda record: None if (value := read(record)) is None else math.log(max(value, 1e-12))


@dataclass(frozen=True, eq=False)
class RunGroup:
    name: str  # the backend's, or its label where two versions of it meet
    label: str  # with its version
    records: list[Record]

    @property
    def backend(self) -> str:
        return self.records[0].backend

    @property
    def mode(self) -> str:
        return self.records[0].mode

    @cached_property
    def finished(self) -> list[Record]:
        return [record for record in self.records if record.status == "ok"]

    @property
    def has_mismatch(self) -> bool:
        return any(record.verified is False for record in self.records)

    @cached_property
    def time(self) -> Estimate | None:
        values = self.values(train_seconds)
        return intervals.median(values) if values else None

    def values(self, read: Reading | str) -> list[float]:
        read = attrgetter(read) if isinstance(read, str) else read
        return [value for record in self.finished if (value := read(record)) is not None]

    def median(self, read: Reading | str) -> float | None:
        values = self.values(read)
        return statistics.median(values) if values else None

    def shift_from(
        self, base: "RunGroup", read: Reading, pairing: Pairing = SAME_ROUND
    ) -> Shift | None:
        """In pairs, where most of each side's repeats have a partner."""
        trim = (
            pairing is SAME_ROUND
        )  # a machine's noise has outliers, but a seed that fails to learn is none
        before, after = base.values(read), self.values(read)
        theirs, own = (
            {
                pairing(record): value
                for record in side.finished
                if (value := read(record)) is not None
            }
            for side in (base, self)
        )
        differences = [value - theirs[key] for key, value in own.items() if key in theirs]
        if differences[1:] and 2 * len(differences) > max(len(theirs), len(own)):
            return intervals.paired(differences, trim=trim)
        return intervals.unpaired(before, after, trim=trim) if before and after else None

    def ratio_to(self, base: "RunGroup", read: Reading = train_seconds) -> Estimate:
        shift = self.shift_from(base, logarithm_of(read))
        assert shift is not None
        return shift.interval().map(intervals.exp)
