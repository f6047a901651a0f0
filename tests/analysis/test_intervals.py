"""Seeded simulations, with skewed noise and a drifting machine."""

import numpy as np
import pytest

from harness.analysis import intervals

TRIALS = 3000
LOWEST = 0.95 - 2.5 * (0.95 * 0.05 / TRIALS) ** 0.5  # 95%, less the simulation's own sampling error


def noise(random, shape):
    """A factor of which most are near 1, and a few far above."""
    jitter = np.exp(random.normal(0, 0.03, shape))
    delay = random.exponential(0.05, shape)
    stall = np.where(random.random(shape) < 0.05, 0.5, 0)
    return jitter * (1 + delay + stall)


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
    base = drift * noise(random, drift.shape)
    head = 1.3 * drift * noise(random, drift.shape)
    estimates = [intervals.paired(row).interval() for row in np.log(head / base).tolist()]
    assert LOWEST <= coverage(estimates, np.log(1.3)) < 0.99


@pytest.mark.parametrize("repeats", [3, 10])
def test_an_unpaired_ratios_interval_covers_it(repeats):
    random = np.random.RandomState(repeats)
    trials = np.log(noise(random, (2, TRIALS, repeats))).swapaxes(0, 1).tolist()
    estimates = [intervals.unpaired(base, head).interval() for base, head in trials]
    assert coverage(estimates, 0) >= LOWEST


def test_the_intervals_are_the_textbooks():
    assert intervals.median(range(1, 11)) == intervals.Estimate(5.5, 2, 9)
    students_bound = 2 + 4.303 / 3**0.5
    assert intervals.paired([1, 2, 3]).interval().high == pytest.approx(students_bound, abs=1e-3)
    assert not intervals.median([1.0]).is_bounded
