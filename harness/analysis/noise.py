"""Says when timings deserve doubt."""

import statistics
from collections.abc import Sequence

from harness.analysis.rankings import Ranking
from harness.analysis.run_groups import train_seconds

BUSY_CORES = 0.25  # of those that the training used
WIDE_SPREAD = 0.2  # the middle half's range, over the median


def noise_warning(rankings: Sequence[Ranking]) -> str | None:
    sides = [(ranking, side) for ranking in rankings for side in ranking.ranked]
    for ranking, side in sides:
        load = side.median("other_load") or 0
        if load > BUSY_CORES * ranking.first.threads:
            return (
                f"the machine was busy: other programs used {load:.1f} cores during {ranking.title} on {side.backend}. "
                "Stop them, and measure again."
            )
    for ranking, side in sides:
        if len(times := side.values(train_seconds)) >= 3:
            low, middle, high = statistics.quantiles(times, method="inclusive")
            if high - low > WIDE_SPREAD * middle:
                return (
                    f"the times of {ranking.title} on {side.backend} spread by {(high - low) / middle:.0%}. "
                    "Use a quieter machine, more --repeats, or more --epochs."
                )
    return None
