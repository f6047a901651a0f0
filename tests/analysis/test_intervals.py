"""Seeded simulations, with skewed noise and a drifting machine."""

import numpy as np
import pytest

from harness.analysis import intervals

TRIALS = 3000
LOWEST = 0.95 - 2.5 * (0.95 * 0.05 / TRIALS) ** 0.5  # 95%, less the simulation's own sampling error


def noise(random, shape):
    """A factor of which most are near 1, and a few far above."""
    return np.exp(random.normal(0, 0.03, shape)) * (
        1 + random.exponential(0.05, shape) + 0.5 * (random.random(shape) < 0.05)
    )


def coverage(estimates, truth):
    return np.mean([estimate.low <= truth <= estimate.high for estimate in estimates])


@pytest.mark.parametrize("repeats", [2, 3, 5, 6, 10, 30])
def test_a_medians_interval_covers_it(repeats):
    random = np.random.RandomState(repeats)
    times = noise(random, (TRIALS, repeats)) * np.linspace(0.9, 1.1, repeats)
    assert coverage(map(intervals.median, times.tolist()), np.median(times)) >= LOWEST


@pytest.mark.parametrize("repeats", [2, 3, 5, 6, 10, 30])
def test_a_paired_ratios_interval_covers_it_through_drift(repeats):
    random = np.random.RandomState(repeats)
    drift = np.exp(random.normal(0, 0.1, (TRIALS, repeats)).cumsum(1))
    base, head = (ratio * drift * noise(random, drift.shape) for ratio in (1, 1.3))
    estimates = [intervals.paired(row).interval() for row in np.log(head / base).tolist()]
    assert LOWEST <= coverage(estimates, np.log(1.3)) < 0.99


@pytest.mark.parametrize("repeats", [3, 10])
def test_an_unpaired_ratios_interval_covers_it(repeats):
    base, head = np.log(noise(np.random.RandomState(repeats), (2, TRIALS, repeats))).tolist()
    assert (
        coverage(
            [intervals.unpaired(*sides).interval() for sides in zip(base, head, strict=True)], 0
        )
        >= LOWEST
    )


def test_the_intervals_are_the_textbooks():
    assert intervals.median(range(1, 11)) == intervals.Estimate(5.5, 2, 9)
    assert intervals.paired([1, 2, 3]).interval().high == pytest.approx(
        2 + 4.303 / 3**0.5, abs=1e-3
    )
    assert not intervals.median([1.0]).is_bounded
