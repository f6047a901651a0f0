"""What a ratio of two times shows: a clear difference, a tie, or neither."""

from typing import Literal

from harness.analysis.intervals import Estimate

Finding = Literal["slower", "faster", "tied", "undecided"]
TIE_MARGIN = 1.10  # the smallest ratio that matters, which a tie must rule out
ONE_RUN_MARGIN = 1.25  # a single timing often moves by this much, so a smaller gap shows nothing


def finding(ratio: Estimate) -> Finding:
    """Say how a time stands to another, from the first over the second.

    Failing to show a difference is not a tie. A single run has no interval, so it is never tied,
    and its "slower" or "faster" holds for that run alone.
    """
    if not ratio.is_bounded:
        if ratio.value > ONE_RUN_MARGIN:
            return "slower"
        if ratio.value < 1 / ONE_RUN_MARGIN:
            return "faster"
        return "undecided"
    if ratio.low > 1:
        return "slower"
    if ratio.high < 1:
        return "faster"
    if ratio.low > 1 / TIE_MARGIN and ratio.high < TIE_MARGIN:
        return "tied"
    return "undecided"
