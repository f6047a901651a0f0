"""Estimates with their intervals. Each value is one process's. docs/method.md gives the reasons."""

import math
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from scipy.special import bdtr, stdtrit

ALPHA = 0.05


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float = -math.inf  # one value gives no bounds
    high: float = math.inf

    @property
    def is_bounded(self) -> bool:
        return math.isfinite(self.high)

    def map(self, rising: Callable[[float], float]) -> "Estimate":
        return Estimate(rising(self.value), rising(self.low), rising(self.high))


@dataclass(frozen=True)
class Shift:
    """How far one sample lies above another: a trimmed mean, with Yuen's standard error."""

    value: float
    error: float
    freedom: float
    count: int

    def interval(self, alpha: float = ALPHA) -> Estimate:
        if self.freedom < 1:
            return Estimate(self.value)
        reach = float(stdtrit(self.freedom, 1 - alpha / 2)) * self.error
        return Estimate(self.value, self.value - reach, self.value + reach)

    def with_count(self, count: int) -> "Shift":
        """What so many repeats would give, at the same spread."""
        freedom = (self.freedom + 1) * count / self.count - 1
        return Shift(self.value, self.error * math.sqrt(self.count / count), freedom, count)


def median(values: Sequence[float]) -> Estimate:
    """Of positive values. From six on, the bounds are two of the values, which holds for noise of any shape."""
    ordered, middle, count = sorted(values), statistics.median(values), len(values)
    if count == 1:
        return Estimate(middle)
    outside = sum(bdtr(rank, count, 0.5) <= ALPHA / 2 for rank in range(count // 2))
    if outside:
        return Estimate(middle, ordered[outside - 1], ordered[-outside])
    # Too few for that: their range, widened to Student's interval of the logarithms.
    student = paired([math.log(value) for value in values]).interval().map(exp)
    return Estimate(middle, min(ordered[0], student.low), max(ordered[-1], student.high))


def paired(differences: Sequence[float], *, trim: bool = True) -> Shift:
    """A sixth is trimmed from each end, so that one disturbed process in six decides nothing."""
    ordered, count = sorted(differences), len(differences)
    kept = ordered[count // 6 : count - count // 6] if trim else ordered
    if count == 1:
        return Shift(kept[0], math.inf, 0, 1)
    clipped = [min(max(value, kept[0]), kept[-1]) for value in ordered]
    middle = statistics.fmean(clipped)
    squares = sum((value - middle) ** 2 for value in clipped)
    return Shift(
        statistics.fmean(kept),
        math.sqrt(squares / len(kept) / (len(kept) - 1)),
        len(kept) - 1,
        count,
    )


def unpaired(base: Sequence[float], head: Sequence[float], *, trim: bool = True) -> Shift:
    before, after = paired(base, trim=trim), paired(head, trim=trim)
    error, freedom = math.hypot(before.error, after.error), min(before.freedom, after.freedom)
    if freedom and error:  # Welch's
        freedom = max(
            freedom, 1 / sum((side.error / error) ** 4 / side.freedom for side in (before, after))
        )
    return Shift(after.value - before.value, error, freedom, min(before.count, after.count))


def exp(value: float) -> float:
    return math.exp(value) if value < 700 else math.inf
