"""Chooses the training rows and the test rows."""

import math

import numpy as np

from harness.errors import InputError
from harness.worker import Array


def split(
    strata: Array, test_fraction: float, random: np.random.RandomState
) -> tuple[Array, Array]:
    """Both parts in the data's order. Each stratum gives its share to the test set, but never its last row."""
    shuffled = random.permutation(len(strata))
    rows = shuffled[np.argsort(strata[shuffled], kind="stable")]
    counts = np.bincount(strata)
    size = counts[strata[rows]]
    rank = np.arange(len(rows)) - (np.cumsum(counts) - counts)[strata[rows]]
    turn = np.where(rank == size - 1, np.inf, (rank + 0.5) / size)
    test_rows = min(math.ceil(round(test_fraction * len(rows), 6)), int(np.isfinite(turn).sum()))
    if not test_rows:
        raise InputError(
            f"the data's {len(rows)} row(s) leave none to test on: a class needs two rows to give one."
        )
    rows = rows[np.argsort(turn, kind="stable")]
    return np.sort(rows[test_rows:]), np.sort(rows[:test_rows])


def at_most(limit: int, rows: Array, random: np.random.RandomState) -> Array:
    return rows if len(rows) <= limit else np.sort(random.choice(rows, limit, replace=False))
