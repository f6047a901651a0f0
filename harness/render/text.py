"""Numbers for people to read, and users' text made safe for where it goes."""

import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import tomlkit
from tabulate import tabulate

if TYPE_CHECKING:
    import pandas as pd

    from harness.analysis.intervals import Estimate


_CONTROL_OR_SPACE = re.compile(r"[\x00-\x1f\x7f-\x9f\s]+")
_MARKUP = re.compile(
    r"""
    [\\`*\[\]|~$]
    | (?<![^\W_])_ | _(?![^\W_])  # an underscore, unless it is inside a word, where it is harmless
    """,
    re.VERBOSE,
)
_FORMULA_START = re.compile(r"\s*[=+\-@]|[\t\r]")
_SIGNED_NUMBER = re.compile(r"[+-][\d.]+")


def figure(value: float) -> str:
    """Write a number with three significant digits, or with all those before the point."""
    if 999.5 <= abs(value) < 1e12:
        return f"{value:,.0f}"
    return f"{value:#.3g}".rstrip(".")


def estimate_text(estimate: "Estimate", show: Callable[[float], str] = figure) -> str:
    """Write an estimate, with its interval in brackets if it has one."""
    if not estimate.is_bounded:
        return show(estimate.value)
    return f"{show(estimate.value)} ({show(estimate.low)} to {show(estimate.high)})"


def listed(texts: Sequence[str]) -> str:
    """Join texts as a sentence does: "a, b and c"."""
    if len(texts) < 2:
        return "".join(texts)
    return f"{', '.join(texts[:-1])} and {texts[-1]}"


def terminal_text(text: str) -> str:
    """Make text one line, with no control character that a terminal would obey."""
    return _CONTROL_OR_SPACE.sub(" ", text)


def markdown_text(text: str) -> str:
    """Escape text, so that it holds no markup, HTML, control character or end of a table's cell."""
    without_html = terminal_text(text).replace("&", "&amp;").replace("<", "&lt;")
    return _MARKUP.sub(r"\\\g<0>", without_html)


def markdown_table(headers: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Write a table in GitHub's Markdown, with every cell escaped."""
    safe_headers = [markdown_text(header) for header in headers]
    safe_rows = [[markdown_text(cell) for cell in row] for row in rows]
    return tabulate(safe_rows, safe_headers, "github", disable_numparse=True)


def toml_text(value: Any) -> str:
    """Write a value as TOML on one line. TOML has no null, so a key that is None is left out."""
    if isinstance(value, dict):
        pairs = [
            f"{tomlkit.key(key).as_string()} = {toml_text(item)}"
            for key, item in value.items()
            if item is not None
        ]
        return "{ " + ", ".join(pairs) + " }"
    if isinstance(value, list):
        return "[" + ", ".join(toml_text(item) for item in value) + "]"
    return tomlkit.item(value).as_string()


def spreadsheet_text(value: object) -> object:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    if not isinstance(value, str):
        return value
    is_formula = _FORMULA_START.match(value) and not _SIGNED_NUMBER.fullmatch(value)
    return f"'{value}" if is_formula else value


def spreadsheet_csv(table: "pd.DataFrame") -> str:
    """Write a table as CSV in which no cell or heading is a formula."""
    text_columns = {}
    for name, values in table.items():
        is_numeric = values.dtype.kind in "biuf"
        if not is_numeric:
            text_columns[name] = values.map(spreadsheet_text)
    safe = table.assign(**text_columns).rename(columns=spreadsheet_text)
    return safe.to_csv(index=False, lineterminator="\n", float_format="%.8g")
