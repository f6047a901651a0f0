"""Says when timings deserve doubt."""

import statistics
from collections.abc import Sequence

from harness.analysis.rankings import Ranking
from harness.analysis.run_groups import train_seconds

BUSY_SHARE = 0.25  # other programs' load, as a share of the cores that the training used
WIDE_SPREAD = 0.2  # the interquartile range, as a share of the median


def noise_warning(rankings: Sequence[Ranking]) -> str | None:
    """Return one warning, about a busy machine or else about times that vary widely."""
    return _busy_machine(rankings) or _wide_spread(rankings)


def _busy_machine(rankings: Sequence[Ranking]) -> str | None:
    for ranking in rankings:
        for runs in ranking.ranked:
            load = runs.median("other_load") or 0
            if load > BUSY_SHARE * ranking.first.threads:
                return (
                    f"the machine was busy: other programs used {load:.1f} cores during "
                    f"{ranking.title} on {runs.backend}. Stop them, and measure again."
                )
    return None


def _wide_spread(rankings: Sequence[Ranking]) -> str | None:
    for ranking in rankings:
        for runs in ranking.ranked:
            times = runs.values(train_seconds)
            if len(times) < 3:
                continue
            low, middle, high = statistics.quantiles(times, method="inclusive")
            spread = (high - low) / middle
            if spread > WIDE_SPREAD:
                return (
                    f"the times of {ranking.title} on {runs.backend} spread by {spread:.0%}. "
                    "Use a quieter machine, more --repeats, or more --epochs."
                )
    return None
