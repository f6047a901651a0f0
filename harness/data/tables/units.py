"""Decides which unit a column's numbers are in."""

import re
from collections import Counter
from collections.abc import Collection

from harness.data.tables.numbers import CURRENCIES
from harness.errors import InputError

# Units that are surely measures. Other letters may be part of a code, as in 12A, 4G or 1st.
_MEASURES = re.compile(
    rf"[{CURRENCIES}%]|[gtmlshKMB]"  # the case of one letter counts: 4g is a weight, and 4G is not
    r"|(?i:usd|eur|gbp|[mk]g|oz|lbs?|[mck]m|in|ft|mi|sqft|sqm|[mc]l|gal|mph|km/h|kw|hp"
    r"|ms|sec|min|hrs?|days|weeks|months|years|[kmgt]b|[kmg]?hz)"
)
# Each is a unit (metres, kelvins, moles, bytes), and is also short for a large number.
_UNIT_OR_MULTIPLIER = frozenset({"m", "K", "M", "B"})


def commonest_unit(units: Counter[str], has_mostly_plain: bool) -> str:
    """Return the column's unit, or "" for none. `units` counts those that its values have."""
    if not units:
        return ""
    unit, _count = units.most_common(1)[0]
    # A unit of letters is on most numbers or on none: 12a among plain numbers is no number.
    return "" if unit[0].isalpha() and has_mostly_plain else unit


def refuse_mixed_units(units: Collection[str], has_plain: bool, place: str) -> None:
    """Raise InputError if a column's numbers are on different scales, as 5kg and 300g are."""
    if not all(_MEASURES.fullmatch(unit) for unit in units):
        return
    remedy = "Write them in one unit, or add the column to data.categories or data.drop."
    names = sorted(units)
    if len(names) > 1:
        raise InputError(f"{place} mixes numbers in {names[0]} and in {names[1]}. {remedy}")
    if has_plain and names and names[0] in _UNIT_OR_MULTIPLIER:
        raise InputError(
            f"{place} has {names[0]!r} after only some numbers, "
            f"where it may be a unit or a multiplier. {remedy}"
        )
