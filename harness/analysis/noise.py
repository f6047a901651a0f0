"""Says when timings deserve doubt."""

import statistics
from collections.abc import Sequence

from harness.analysis.contests import Contest
from harness.analysis.sides import train_seconds

BUSY_CORES = 0.25  # of those that the training used
WIDE_SPREAD = 0.2  # the middle half's range, over the median


def noise_warning(contests: Sequence[Contest]) -> str | None:
    sides = [(contest, side) for contest in contests for side in contest.ranked]
    for contest, side in sides:
        load = side.median("other_load") or 0
        if load > BUSY_CORES * contest.first.threads:
            return (
                f"the machine was busy: other programs used {load:.1f} cores during {contest.title} on {side.backend}. "
                "Stop them, and measure again."
            )
    for contest, side in sides:
        if len(times := side.values(train_seconds)) >= 3:
            low, middle, high = statistics.quantiles(times, method="inclusive")
            if high - low > WIDE_SPREAD * middle:
                return (
                    f"the times of {contest.title} on {side.backend} spread by {(high - low) / middle:.0%}. "
                    "Use a quieter machine, more --repeats, or more --epochs."
                )
    return None
