"""Reads numbers as people write them.

That includes decimal commas, grouped digits, units, and markers for a missing value.
"""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal

from harness.errors import InputError

# These mark a missing value in any column.
MISSING = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "null", "?"})
# A column of numbers has more markers. Among categories, "unknown" is an answer like any other.
MISSING_NUMBER = MISSING | {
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
CURRENCIES = "$€£¥₹"
# The powers of ten that a word after a number stands for.
_MULTIPLIERS = {"k": 3, "thousand": 3, "mn": 6, "million": 6, "bn": 9, "billion": 9}
# These are also units, such as metres, so they multiply only an amount of money, or on request.
_SHORT_MULTIPLIERS = {"K": 3, "m": 6, "M": 6, "MM": 6, "b": 9, "B": 9, "T": 12}


@dataclass(frozen=True)
class Number:
    """A number that was read from text."""

    value: float
    unit: str  # such as "$" or "kg", or empty
    multiplier: str = ""  # such as the "k" of 5k, which `value` already includes


def _number_pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    currency = f"[{CURRENCIES}]"
    grouped_digits = rf"[1-9]\d{{0,2}}(?:[{thousands} ']\d{{3}})+"  # 1,234 or 1 234 or 1'234
    unit_word = rf"[^\W\d_][^\d\s.,{CURRENCIES}]{{0,7}}"  # up to eight characters, as in km/h
    parts = [
        r"(?P<sign>[-+(]?) ?",  # accountants write a negative number in brackets
        rf"(?P<currency>{currency}?) ?",
        r"(?P<minus_after_currency>-?)",
        rf"(?P<whole>{grouped_digits}|\d*)",
        rf"(?:[{decimal}](?P<fraction>\d*))?",
        r"(?P<exponent>[eE][-+]?\d+)?",
        r"(?P<end>[-)]?)",  # a trailing minus, or the closing bracket
        rf"(?:(?P<gap> ?)(?P<word>%|{unit_word}))?",
        rf"(?: ?(?P<currency_after>{currency}))?",
    ]
    return re.compile("".join(parts), re.ASCII)


_PATTERNS = {
    ".": _number_pattern(decimal=".", thousands=","),
    ",": _number_pattern(decimal=",", thousands="."),
}


def is_missing_marker(text: str) -> bool:
    """Tell whether the text stands for a missing value in a column of numbers."""
    return text.strip().casefold() in MISSING_NUMBER


def read_number(text: str, decimal: str, *, abbreviated: bool = False) -> Number | None:
    """Read a number that has the given decimal mark. Return None if the text is no such number.

    With `abbreviated`, the letters of 5K and 2M are multipliers even without a currency sign.
    """
    text = unicodedata.normalize("NFKC", text).strip().replace("−", "-").replace("–", "-")
    if text.lstrip("+-").casefold() in ("inf", "infinity", "∞"):
        return Number(float("inf"), "")
    if text.startswith("(") and text.endswith(")"):  # the brackets may enclose a unit too
        text = f"-{text[1:-1]}"
    match = _PATTERNS[decimal].fullmatch(text)
    if not match:
        return None
    has_digits = match["whole"] or match["fraction"]
    brackets_pair_up = (match["sign"] == "(") == (match["end"] == ")")
    if not has_digits or not brackets_pair_up:
        return None

    whole = re.sub("[^0-9]", "", match["whole"])
    fraction = match["fraction"] or "0"
    value = float(f"{whole}.{fraction}{match['exponent'] or ''}")
    if match["sign"] in ("-", "(") or match["minus_after_currency"] or match["end"] == "-":
        value = -value

    currency = match["currency"] or match["currency_after"] or ""
    word = match["word"] or ""
    power = _MULTIPLIERS.get(word.lower() if len(word) > 1 else word)
    if power is None and (currency or (abbreviated and word in ("K", "M") and not match["gap"])):
        power = _SHORT_MULTIPLIERS.get(word)
    if power is None:
        return Number(value, currency + word)
    # Decimal keeps 1.1k at exactly 1100.
    return Number(float(Decimal(str(value)).scaleb(power)), currency, multiplier=word)


def is_number(text: str) -> bool:
    """Tell whether the text is a number, with either decimal mark."""
    return any(read_number(text, decimal) for decimal in _PATTERNS)


def find_decimal(texts: Iterable[str], place: str, usual: str | None) -> str | None:
    """Return the decimal mark that most of the texts need, or `usual` if none needs either.

    A text such as 1,234 can be read both ways. If nothing settles it, raise InputError.
    """
    votes = dict.fromkeys(_PATTERNS, 0)
    ambiguous = None
    for text in texts:
        possible = [decimal for decimal in _PATTERNS if read_number(text, decimal)]
        if len(possible) == 1:
            votes[possible[0]] += 1
        elif possible and "," in text:
            ambiguous = text
    if any(votes.values()):
        return max(votes, key=lambda decimal: votes[decimal])
    if ambiguous and not usual:
        raise InputError(
            f"{place} has {ambiguous.strip()!r}, whose comma may mark thousands or decimals. "
            'Set data.decimal = "." for thousands, or "," for decimals.'
        )
    return usual
