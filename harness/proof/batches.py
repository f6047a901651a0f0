"""The batches of the steps that the reference checks.

Each is as large as the task's, but repeats a few distinct rows. The backend runs its timed path,
and the reference computes only the distinct rows, so its cost does not grow with the batch size.
"""

import numpy as np

from harness.proof.reference import values_per_row
from harness.worker import Array, Setup, Weights

CHECKED_STEPS = 5
MIN_DISTINCT_ROWS = 3
MAX_DISTINCT_ROWS = 16
VALUES_PER_PASS = 500_000  # more distinct rows are used while a pass computes at most so many


def count_distinct_rows(setup: Setup, weights: Weights) -> int:
    """How many rows the reference can afford in one pass."""
    affordable = VALUES_PER_PASS // values_per_row(setup, weights)
    # A backend may rightly ignore the order where one batch holds all the rows.
    if setup.batch_size == len(setup.x) <= affordable:
        return len(setup.x)
    return min(max(affordable, MIN_DISTINCT_ROWS), MAX_DISTINCT_ROWS)


def fill_batch(distinct: Array, size: int, random: np.random.RandomState) -> Array:
    """Repeat the rows unevenly and shuffle them, so that losing any part of the batch shows."""
    distinct = distinct[:size]
    chances = np.arange(1, len(distinct) + 1)
    repeats = random.choice(distinct, size - len(distinct), p=chances / chances.sum())
    return random.permutation(np.concatenate([distinct, repeats]))


def first_batches(setup: Setup, distinct_rows: int, random: np.random.RandomState) -> list[Array]:
    """A few full batches and, where the task's epochs end in a short one, that too."""
    full_count, short_size = divmod(len(setup.x), setup.batch_size)
    sizes = [setup.batch_size] * CHECKED_STEPS
    if short_size:
        sizes[min(full_count, CHECKED_STEPS - 2)] = short_size
    batches = []
    for size in sizes:
        distinct = random.permutation(len(setup.x))[:distinct_rows]
        batches.append(fill_batch(distinct, size, random))
    return batches


def join_into_epochs(setup: Setup, batches: list[Array]) -> list[list[Array]]:
    """Group the batches into as few epochs as the contract allows.

    An epoch has no more rows than the data, and a short batch ends it.
    """
    epochs: list[list[Array]] = [[]]
    for batch in batches:
        rows = sum(map(len, epochs[-1]))
        if rows % setup.batch_size or rows + len(batch) > len(setup.x):
            epochs.append([])
        epochs[-1].append(batch)
    return epochs
