"""Judges one measure of one cell: worse, no worse, or too little evidence."""

import math
from dataclasses import dataclass
from operator import attrgetter
from typing import Literal

from harness.analysis import intervals
from harness.analysis.intervals import Estimate, Shift
from harness.analysis.run_groups import (
    SAME_ROUND,
    SAME_SEED,
    Pairing,
    Reading,
    RunGroup,
    logarithm_of,
    train_seconds,
)
from harness.records.record import Record

Verdict = Literal["pass", "fail", "undecided"]
MAX_REPEATS = 1_000
FIRST_GUESS = 5  # the repeats to ask for when there is only one run, whose spread is unknown
ROUNDING = 1e-12  # a score that falls by exactly the threshold must not fail by rounding


@dataclass(frozen=True)
class Measure:
    """One thing on which a head is compared with its base.

    A cost is judged by its ratio, and is worse when higher. A score is judged by its difference,
    and is worse when lower.
    """

    name: str
    read: Reading
    pairing: Pairing
    is_cost: bool


def _accuracy_or_r2(record: Record) -> float | None:
    return record.test_r2 if record.test_accuracy is None else record.test_accuracy


# Time and memory depend on the machine's state, so they are paired by the round in which they were
# measured. What a training learns depends only on its seed.
MEASURES = (
    Measure("time", train_seconds, SAME_ROUND, is_cost=True),
    Measure("memory", attrgetter("peak_memory_mb"), SAME_ROUND, is_cost=True),
    Measure("accuracy", _accuracy_or_r2, SAME_SEED, is_cost=False),
    Measure("loss", attrgetter("test_loss"), SAME_SEED, is_cost=True),
)


@dataclass(frozen=True)
class Check:
    """The verdict on one measure, with the medians of the base and the head."""

    measure: Measure
    base: float
    head: float
    harm: Estimate  # a cost's rise as a share of the base, or a score's fall
    threshold: float
    verdict: Verdict
    repeats_needed: int | None = None  # to settle an undecided check; None if no number would


def check(
    measure: Measure, base: RunGroup, head: RunGroup, threshold: float, alpha: float
) -> Check | None:
    """Judge one measure. Return None where the base or the head has no value for it."""
    read = logarithm_of(measure.read) if measure.is_cost else measure.read
    shift = head.shift_from(base, read, measure.pairing)
    base_median = base.median(measure.read)
    head_median = head.median(measure.read)
    if shift is None or base_median is None or head_median is None:
        return None
    harm = _harm(measure, shift, alpha)
    verdict = _verdict(harm, threshold)
    repeats_needed = None
    if verdict == "undecided":
        repeats_needed = _repeats_needed(measure, shift, threshold, alpha)
    return Check(measure, base_median, head_median, harm, threshold, verdict, repeats_needed)


def _harm(measure: Measure, shift: Shift, alpha: float) -> Estimate:
    change = shift.interval(alpha)
    if measure.is_cost:
        return change.map(lambda log_ratio: intervals.exp(log_ratio) - 1)
    return change.negated()


def _verdict(harm: Estimate, threshold: float) -> Verdict:
    if harm.value > threshold + ROUNDING:
        return "fail" if harm.low > 0 else "undecided"
    return "pass" if harm.high < 2 * threshold else "undecided"


def _repeats_needed(measure: Measure, shift: Shift, threshold: float, alpha: float) -> int | None:
    """The fewest repeats that would give a verdict, if the shift and its spread stayed the same."""
    if math.isinf(shift.error):
        return FIRST_GUESS
    for count in range(shift.count + 1, MAX_REPEATS):
        harm = _harm(measure, shift.with_count(count), alpha)
        if _verdict(harm, threshold) != "undecided":
            return count
    return None
