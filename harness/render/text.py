"""Numbers for people to read, and users' text made safe for where it goes."""

import re
from collections.abc import Sequence

from tabulate import tabulate


def figure(value: float) -> str:
    """Three significant digits, and never an exponent for a large number."""
    return f"{value:,.0f}" if abs(value) >= 999.5 else f"{value:#.3g}".rstrip(".")


def terminal_text(text: str) -> str:
    """One line, with no control character that a terminal would obey."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\s]+", " ", text)


def markdown_text(text: str) -> str:
    """Text that stays text: no markup, no HTML, no control character, and no end of a table's cell."""
    plain = terminal_text(text).replace("&", "&amp;").replace("<", "&lt;")
    return re.sub(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", plain)


def markdown_table(headers: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    safe = [[markdown_text(cell) for cell in row] for row in rows]
    return tabulate(safe, [markdown_text(header) for header in headers], "github", disable_numparse=True)


def spreadsheet_text(value: object) -> object:
    """A leading apostrophe keeps a spreadsheet from running text as a formula. A plain number needs none."""
    is_formula = (
        isinstance(value, str) and re.match(r"\s*[=+\-@]|[\t\r]", value) and not re.fullmatch(r"[+-][\d.]+", value)
    )
    return f"'{value}" if is_formula else value
