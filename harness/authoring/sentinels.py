"""Finds numbers, such as -200 or 9999, that a table holds in place of missing values.

A sentinel is repeated, and lies far outside its column's other values. Zero is never one, and
neither is a cap, which the other values reach towards.
"""

import numpy as np
import pandas as pd

from harness.authoring.choices import Choice, pixel_shape
from harness.data.examples import Examples
from harness.errors import first_few
from harness.worker import Array

_POSITIVE_NINES = [99.9, 99.99, 999.9, 999.99, 9999.9, *(10**digits - 1 for digits in range(2, 11))]
NINES = np.array([*_POSITIVE_NINES, *(-number for number in _POSITIVE_NINES)])
MIN_REPEATS = 3
# How far outside the other values a sentinel lies, in multiples of their range.
FAR = 3
VERY_FAR = 20  # for a number that could well be real
MANY_VALUES = 10  # a column with fewer distinct values may be a list of prices or sizes


def choose_missing(examples: Examples) -> Choice | None:
    """Return the value of `data.missing` for a table's sentinels, or None if it has none."""
    if not isinstance(examples.x, pd.DataFrame) or not isinstance(examples.y, pd.DataFrame):
        return None
    if pixel_shape(examples.x):
        return None
    columns = {}
    for part in (examples.x, examples.y):
        for name, values in part.items():
            if pd.api.types.is_numeric_dtype(values):
                columns[str(name)] = values.to_numpy()
    found = _find_sentinels(columns)
    if not found:
        return None

    numbers = sorted({number for sentinels in found.values() for number in sentinels})
    cells = sum(int(np.isin(columns[name], found[name]).sum()) for name in found)
    reason = (
        f"taken as missing: {cells:,} values far outside the others in "
        f"{first_few([repr(name) for name in found], 3)}; write [] if they are real"
    )
    # One list serves if most columns share one sentinel, and it is an ordinary value in none.
    cells_anywhere = sum(int(np.isin(values, numbers).sum()) for values in columns.values())
    is_shared = len(numbers) == 1 and len(found) > max(1, len(columns) / 2)
    if is_shared and cells == cells_anywhere:
        return Choice(numbers, reason)
    return Choice(found, reason)


def _find_sentinels(columns: dict[str, Array]) -> dict[str, list[float]]:
    """The sentinels of each column that has any."""
    counted = {}
    far = {}
    for name, values in columns.items():
        distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
        counted[name] = distinct
        far[name] = _far_values(distinct, counts)

    # In a column with a wide range, -200 is not far. It is a sentinel there too, if it is one
    # elsewhere or is all nines, and nothing else is negative. That is too little to go on for -1.
    codes = [*NINES, *(number for numbers in far.values() for number in numbers)]
    negative_codes = [number for number in codes if number <= -9]
    found = {}
    for name, distinct in counted.items():
        sentinels = set(far[name])
        negatives = distinct[distinct < 0]
        if np.isin(negatives, negative_codes).all() and len(negatives) < len(distinct):
            sentinels.update(negatives)
        if sentinels:
            found[name] = [_plain(number) for number in sorted(sentinels)]
    return found


def _far_values(distinct: Array, counts: Array) -> list[float]:
    """The repeated values that lie far outside the others. `distinct` is sorted."""
    is_nines = np.isin(distinct, NINES)
    is_extreme = np.isin(np.arange(len(distinct)), (0, len(distinct) - 1))
    is_suspect = (is_nines | is_extreme) & (counts >= MIN_REPEATS) & (distinct != 0)
    far = []
    for number in distinct[is_suspect]:
        # A column may have two sentinels, and neither should hide the other.
        is_other = ~is_nines & (distinct != number)
        if is_other.sum() >= 2 and _is_far(number, distinct[is_other], counts[is_other]):
            far.append(number)
    return far


def _is_far(number: float, others: Array, counts: Array) -> bool:
    """The less a number looks like a code, the further out it must lie."""
    low = others[0]
    high = others[-1]
    distance = max(low - number, number - high) / (high - low)
    is_only_negative = number < 0 <= low
    is_rating_scale = bool((np.diff(others) == 1).all())
    if is_only_negative or (is_rating_scale and number in NINES):
        return distance >= FAR
    if len(others) < MANY_VALUES:
        return False

    # Amounts such as incomes thin out over a long tail, and their cap can be well past its end.
    median = others[np.searchsorted(np.cumsum(counts), counts.sum() / 2)]
    tail = high - median if number > high else median - low
    ends_long_tail = tail > 0.85 * (high - low)
    looks_like_code = number in NINES or number < 0
    return distance >= (FAR if looks_like_code and not ends_long_tail else VERY_FAR)


def _plain(number: float) -> float:
    """A whole number is written without its ".0", if TOML's integers can hold it."""
    is_whole = number % 1 == 0 and abs(number) < 2**53
    return int(number) if is_whole else float(number)
