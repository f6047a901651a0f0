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

Verdict = Literal["pass", "fail", "undecided"]
MAX_REPEATS = 1_000
FIRST_GUESS = 5  # repeats to ask for, where one run shows no spread


@dataclass(frozen=True)
class Measure:
    name: str
    read: Reading
    pairing: Pairing  # what a training learns follows its seed; what it costs follows the moment
    is_cost: bool  # judged by its ratio, and worse when higher. Otherwise a score: by its difference, worse when lower


MEASURES = (
    Measure("time", train_seconds, SAME_ROUND, is_cost=True),
    Measure("memory", attrgetter("peak_memory_mb"), SAME_ROUND, is_cost=True),
    Measure(
        "accuracy",
        lambda r: r.test_r2 if r.test_accuracy is None else r.test_accuracy,
        SAME_SEED,
        is_cost=False,
    ),
    Measure("loss", attrgetter("test_loss"), SAME_SEED, is_cost=True),
)


@dataclass(frozen=True)
class Check:
    measure: Measure
    base: float
    head: float
    harm: Estimate  # a cost's rise as a share of the base, or a score's fall
    threshold: float
    verdict: Verdict
    repeats_needed: int | None = None  # if undecided; None where no number would do


def check(
    measure: Measure, base: RunGroup, head: RunGroup, threshold: float, alpha: float
) -> Check | None:
    shift = head.shift_from(
        base, logarithm_of(measure.read) if measure.is_cost else measure.read, measure.pairing
    )
    before, after = base.median(measure.read), head.median(measure.read)
    if shift is None or before is None or after is None:
        return None

    def harm(shift: Shift) -> Estimate:
        change = shift.interval(alpha)
        if measure.is_cost:
            return change.map(lambda value: intervals.exp(value) - 1)
        return Estimate(-change.value, -change.high, -change.low)

    verdict, needed = _verdict(harm(shift), threshold), None
    if verdict == "undecided" and math.isinf(shift.error):
        needed = FIRST_GUESS
    elif verdict == "undecided":
        counts = range(shift.count + 1, MAX_REPEATS)
        needed = next(
            (n for n in counts if _verdict(harm(shift.with_count(n)), threshold) != "undecided"),
            None,
        )
    return Check(measure, before, after, harm(shift), threshold, verdict, needed)


def _verdict(harm: Estimate, threshold: float) -> Verdict:
    if (
        harm.value > threshold + 1e-12
    ):  # a score that falls by exactly the threshold must not fail by rounding
        return "fail" if harm.low > 0 else "undecided"
    return "pass" if harm.high < 2 * threshold else "undecided"
