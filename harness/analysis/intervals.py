"""Estimates with their confidence intervals.

Each value comes from a process of its own. docs/method.md gives the reasons for each method.
"""

import math
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from scipy.special import bdtr, stdtrit

ALPHA = 0.05


@dataclass(frozen=True)
class Estimate:
    """A value with its confidence interval. A single measurement gives no bounds."""

    value: float
    low: float = -math.inf
    high: float = math.inf

    @property
    def is_bounded(self) -> bool:
        """Whether it has an interval."""
        return math.isfinite(self.high)

    def map(self, increasing: Callable[[float], float]) -> "Estimate":
        """Apply an increasing function to the value and its bounds."""
        return Estimate(increasing(self.value), increasing(self.low), increasing(self.high))

    def negated(self) -> "Estimate":
        """Return the estimate of the value's negative."""
        return Estimate(-self.value, -self.high, -self.low)


@dataclass(frozen=True)
class Shift:
    """How far one sample lies above another: a trimmed mean, with Yuen's standard error."""

    value: float
    error: float
    degrees_of_freedom: float
    count: int

    def interval(self, alpha: float = ALPHA) -> Estimate:
        """Return Student's interval, at a confidence of 1 - `alpha`."""
        if self.degrees_of_freedom < 1:
            return Estimate(self.value)
        half_width = float(stdtrit(self.degrees_of_freedom, 1 - alpha / 2)) * self.error
        return Estimate(self.value, self.value - half_width, self.value + half_width)

    def with_count(self, count: int) -> "Shift":
        """Return what `count` repeats would give, at the same spread."""
        error = self.error * math.sqrt(self.count / count)
        degrees_of_freedom = (self.degrees_of_freedom + 1) * count / self.count - 1
        return Shift(self.value, error, degrees_of_freedom, count)


def median(values: Sequence[float]) -> Estimate:
    """Estimate the median of positive values.

    From six values on, the bounds are two of the values, which holds for noise of any shape.
    """
    ordered = sorted(values)
    count = len(values)
    middle = statistics.median(values)
    if count == 1:
        return Estimate(middle)
    # The number of values below the true median is binomial, which says how far in each bound lies.
    bound_rank = sum(bdtr(rank, count, 0.5) <= ALPHA / 2 for rank in range(count // 2))
    if bound_rank:
        return Estimate(middle, ordered[bound_rank - 1], ordered[-bound_rank])
    # With too few values for that: their range, widened to Student's interval of the logarithms.
    logarithms = [math.log(value) for value in values]
    student = paired(logarithms).interval().map(exp)
    return Estimate(middle, min(ordered[0], student.low), max(ordered[-1], student.high))


def paired(differences: Sequence[float], *, trim: bool = True) -> Shift:
    """Estimate the shift from the differences within pairs.

    A sixth is trimmed from each end, so that one disturbed process in six decides nothing.
    """
    ordered = sorted(differences)
    count = len(differences)
    if count == 1:
        return Shift(ordered[0], math.inf, 0, 1)
    trimmed = count // 6 if trim else 0
    kept = ordered[trimmed : count - trimmed]
    winsorized = [min(max(value, kept[0]), kept[-1]) for value in ordered]
    winsorized_mean = statistics.fmean(winsorized)
    sum_of_squares = sum((value - winsorized_mean) ** 2 for value in winsorized)
    error = math.sqrt(sum_of_squares / len(kept) / (len(kept) - 1))
    return Shift(statistics.fmean(kept), error, len(kept) - 1, count)


def unpaired(base: Sequence[float], head: Sequence[float], *, trim: bool = True) -> Shift:
    """Estimate the shift between two independent samples, with Welch's degrees of freedom."""
    before = paired(base, trim=trim)
    after = paired(head, trim=trim)
    error = math.hypot(before.error, after.error)
    degrees_of_freedom = min(before.degrees_of_freedom, after.degrees_of_freedom)
    if degrees_of_freedom and error:
        welch = 1 / sum(
            (sample.error / error) ** 4 / sample.degrees_of_freedom for sample in (before, after)
        )
        degrees_of_freedom = max(degrees_of_freedom, welch)
    count = min(before.count, after.count)
    return Shift(after.value - before.value, error, degrees_of_freedom, count)


def exp(value: float) -> float:
    """`math.exp`, but infinite where that would overflow."""
    return math.exp(value) if value < 700 else math.inf
