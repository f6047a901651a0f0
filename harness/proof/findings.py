"""What the checks have found so far, and the verdict that follows from it."""

import math
from collections.abc import Callable, Iterable

import numpy as np

from harness.proof.tolerance import Expected
from harness.worker import Array
from harness.worker.jobs import Verdict

# Known mistakes, each with the values that it would have given.
Guesses = Iterable[tuple[str, Array]]

EXPLAINED = 20  # a mistake is named if it leaves at most one part in so many of the difference


class Mismatch(Exception):
    """The backend computed something else. The message says where, and by how much."""


class Findings:
    """Collects the results of the comparisons. The first mismatch ends the proof."""

    def __init__(self, progress: Callable[[str], None]) -> None:
        self.progress = progress
        self.worst = 0.0  # the largest error, as a share of its tolerance
        self.resolution: float | None = None  # see `Verdict`
        self._doubts: list[str] = []

    def compare(
        self,
        place: str,
        expected: Expected,
        found: Array,
        guesses: Guesses = (),
        noun: str = "a value",
    ) -> None:
        """Raise `Mismatch` if `found` is outside the slack. Only then are the `guesses` read."""
        excess = expected.widened().excess(found)
        self.worst = max(self.worst, float(excess.max()))
        if excess.max() <= 1:
            return
        index = excess.argmax()
        actual = np.ravel(found)[index]
        wanted = np.ravel(expected.value)[index]
        message = (
            f"{place}: {noun} is {actual:.7g} where the reference has {wanted:.7g}, "
            f"off by {abs(actual - wanted):.2g}: {excess.max():,.3g} times the tolerance."
        )
        cause = _best_guess(expected.value, found, guesses)
        raise Mismatch(f"{message} Likely cause: {cause}." if cause else message)

    def doubt(self, reason: str) -> None:
        """Note why a check could not decide. The others go on, as they may find a mismatch."""
        self._doubts.append(reason)

    def verdict(self, mismatch: Mismatch | None = None) -> Verdict:
        """The verdict, once the checks have ended."""
        worst = min(self.worst, 1e30)  # JSON has no infinity
        if mismatch is not None:
            return Verdict(False, str(mismatch), worst)
        if self._doubts:
            return Verdict(None, self._doubts[0], worst)
        return Verdict(True, None, worst, self.resolution)


def _best_guess(expected: Array, found: Array, guesses: Guesses) -> str | None:
    """The mistake that fits best. Of those that fit about as well, the first."""
    best = None
    error_to_beat = np.linalg.norm(found - expected) / EXPLAINED
    if not math.isfinite(error_to_beat):
        return None
    for cause, values in guesses:
        error = np.linalg.norm(found - values)
        if error < error_to_beat:
            best = cause
            error_to_beat = error / EXPLAINED
    return best
