"""Chooses the training rows and the test rows."""

import math

import numpy as np

from harness.errors import InputError
from harness.worker import Array


def split(
    strata: Array, test_fraction: float, random: np.random.RandomState
) -> tuple[Array, Array]:
    """Return the indices of the training rows and of the test rows, each in the data's order.

    `strata` holds each row's class. Every class gives its share of rows to the test set, but
    always keeps at least one for training.
    """
    shuffled = random.permutation(len(strata))
    rows = shuffled[np.argsort(strata[shuffled], kind="stable")]  # by class, and random within one
    class_of_row = strata[rows]
    class_sizes = np.bincount(strata)
    class_starts = np.cumsum(class_sizes) - class_sizes
    class_size = class_sizes[class_of_row]
    rank_in_class = np.arange(len(rows)) - class_starts[class_of_row]

    # Each class's rows are spread evenly between 0 and 1, so taking the rows with the lowest
    # quantiles takes the same share of every class. A class's last row is put out of reach.
    is_last_in_class = rank_in_class == class_size - 1
    quantile = np.where(is_last_in_class, np.inf, (rank_in_class + 0.5) / class_size)

    # Round first: in floating point, 0.07 × 100 is a little over 7, and would become 8 rows.
    wanted = math.ceil(round(test_fraction * len(rows), 6))
    available = int((~is_last_in_class).sum())
    test_rows = min(wanted, available)
    if not test_rows:
        raise InputError(
            f"the data's {len(rows)} row(s) leave none to test on: "
            "a class needs two rows to give one."
        )
    rows = rows[np.argsort(quantile, kind="stable")]
    return np.sort(rows[test_rows:]), np.sort(rows[:test_rows])


def at_most(limit: int, rows: Array, random: np.random.RandomState) -> Array:
    """Return the row indices or, if there are more than `limit`, a sorted random sample of them."""
    if len(rows) <= limit:
        return rows
    return np.sort(random.choice(rows, limit, replace=False))
