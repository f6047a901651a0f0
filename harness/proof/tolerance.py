"""What the reference expects of a computation, and how far from it correct float32 may land."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from harness.autodiff.arithmetic import Exact, Noisy, Replayed
from harness.worker import Array, Weights

NOISY_PASSES = 4
MARGIN = 8  # times the largest error that any noisy pass made in the tensor
KINK_MARGIN = 2  # times the largest change that reversing doubtful choices made in it
UNDERFLOW = 1e-30


@dataclass(frozen=True)
class Expected:
    """The reference's value, and the errors that a correct backend may make in it."""

    value: Array
    slack: Array | float  # for rounding
    kink_slack: Array | float = 0.0  # further, for choices at kinks that rounding could reverse

    def widened(self) -> Expected:
        """The same, with the slack for kinks counted in."""
        return Expected(self.value, self.slack + self.kink_slack)

    def excess(self, found: Array) -> Array:
        """Each error as a multiple of the slack for rounding. NaN counts as infinite."""
        ratios = np.abs(found - self.value) / (self.slack + UNDERFLOW)
        return np.where(np.isnan(ratios), np.inf, ratios)


def expect(compute: Callable[[Exact], Weights], *, kinks: bool = True) -> dict[str, Expected]:
    """Run `compute` exactly, with float32's errors simulated, and with doubtful choices reversed.

    Outputs do not jump at a kink, as gradients do, so they can do without `kinks`.
    """
    exact = Exact()
    values = compute(exact)
    choices = [margin > 0 for margin in exact.margins]
    doubts = [np.zeros_like(choice) for choice in choices]

    errors = dict.fromkeys(values, 0.0)
    for seed in range(NOISY_PASSES):
        noisy = Noisy(choices, seed)
        errors = _larger_errors(errors, compute(noisy), values)
        if kinks:
            for doubt, margin, moved in zip(doubts, exact.margins, noisy.margins, strict=True):
                doubt |= _is_within_rounding(margin, moved)

    jumps = dict.fromkeys(values, 0.0)
    for reversals in _reversals_to_try(doubts):
        reversed_choices = [a ^ b for a, b in zip(choices, reversals, strict=True)]
        jumps = _larger_errors(jumps, compute(Replayed(reversed_choices)), values)

    return {
        key: Expected(value, MARGIN * errors[key], KINK_MARGIN * jumps[key])
        for key, value in values.items()
    }


def _larger_errors(errors: dict[str, float], found: Weights, exact: Weights) -> dict[str, float]:
    # np.maximum keeps a NaN, which Python's max may drop.
    return {
        key: float(np.maximum(error, np.abs(found[key] - exact[key]).max()))
        for key, error in errors.items()
    }


def _is_within_rounding(margin: Array, moved: Array) -> Array:
    """Which margins rounding could take across zero. One that no noise moves is exact."""
    shifts = moved - margin
    by_channel = np.sqrt(np.square(shifts).reshape(-1, shifts.shape[-1]).mean(0))
    return (np.abs(margin) <= MARGIN * by_channel) & (shifts != 0)


def _reversals_to_try(doubts: list[Array]) -> list[list[Array]]:
    """All the doubtful choices at once, as equal margins flip together, and then two halves.

    The halves show effects that cancel in the whole.
    """
    count = sum(np.count_nonzero(doubt) for doubt in doubts)
    if count <= 1:
        return [doubts] * count
    alternate = []
    seen = 0
    for doubt in doubts:
        places = np.flatnonzero(doubt)
        half = np.zeros(doubt.shape, bool)
        half.flat[places[seen % 2 :: 2]] = True
        alternate.append(half)
        seen += len(places)
    others = [doubt & ~half for doubt, half in zip(doubts, alternate, strict=True)]
    return [doubts, alternate, others]
