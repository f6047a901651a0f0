"""Numbers as people write them: with decimal commas, grouped digits, units, and markers for a missing value."""

import re
import unicodedata
from collections.abc import Iterable

from harness.errors import InputError

MISSING = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "null", "?"})  # in any column
# Only in a column of numbers: among categories, "None" or "unknown" is an answer like any other.
NO_NUMBER = MISSING | {
    "none",
    "nil",
    "missing",
    "unknown",
    "n.a.",
    "-",
    "--",
    "–",
    "—",
    ".",
    "..",
    "#div/0!",
    "#value!",
    "#ref!",
    "#num!",
}

_UNIT = r"[$€£¥₹%]|[^\W\d_][^\d\s.,]{0,7}"
_STYLES = {
    decimal: re.compile(
        rf"(?P<sign>[-+(]?) ?(?P<before>[$€£¥₹]?) ?(?P<late>-?)"
        rf"(?P<whole>[1-9]\d{{0,2}}(?:[{grouping} ']\d{{3}})+|\d*)(?:[{decimal}](?P<part>\d*))?(?P<power>[eE][-+]?\d+)?"
        rf"(?P<end>[-)]?)(?: ?(?P<after>{_UNIT}))?",
        re.ASCII,
    )
    for decimal, grouping in (".,", ",.")
}


def is_marker(text: str) -> bool:
    return text.strip().casefold() in NO_NUMBER


def read_number(text: str, decimal: str) -> tuple[float, str] | None:
    """The value and its unit, if any."""
    text = unicodedata.normalize("NFKC", text).strip().replace("−", "-").replace("–", "-")
    if text.lstrip("+-").casefold() in ("inf", "infinity", "∞"):
        return float("inf"), ""
    found = _STYLES[decimal].fullmatch(text)
    if (
        not found
        or not (found["whole"] or found["part"])
        or (found["sign"] == "(") != (found["end"] == ")")
    ):
        return None
    value = float(
        f"{re.sub('[^0-9]', '', found['whole'])}.{found['part'] or 0}{found['power'] or ''}"
    )
    negative = found["sign"] in ("-", "(") or found["late"] or found["end"] == "-"
    return -value if negative else value, found["before"] or found["after"] or ""


def is_number(text: str) -> bool:
    return any(read_number(text, decimal) for decimal in _STYLES)


def find_decimal(texts: Iterable[str], place: str, usual: str | None) -> str | None:
    """The mark that most of these cells need, or else the usual one. 1,234 could be either."""
    votes, doubtful = dict.fromkeys(_STYLES, 0), None
    for text in texts:
        readings = {decimal: found for decimal in _STYLES if (found := read_number(text, decimal))}
        if len(readings) == 1:
            votes[next(iter(readings))] += 1
        elif readings and "," in text:
            doubtful = text
    if any(votes.values()):
        return max(votes, key=votes.__getitem__)
    if doubtful and not usual:
        raise InputError(
            f"{place} has {doubtful.strip()!r}, whose comma may mark thousands or decimals. "
            'Set data.decimal = "." for thousands, or "," for decimals.'
        )
    return usual
