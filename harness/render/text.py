"""Numbers for people to read, and users' text made safe for where it goes."""

import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import tomlkit
from tabulate import tabulate

if TYPE_CHECKING:
    import pandas as pd

    from harness.analysis.intervals import Estimate


def figure(value: float) -> str:
    """Three significant digits, or all those before the point."""
    return f"{value:,.0f}" if 999.5 <= abs(value) < 1e12 else f"{value:#.3g}".rstrip(".")


def estimate_text(estimate: "Estimate", show: Callable[[float], str] = figure) -> str:
    return show(estimate.value) + (
        f" ({show(estimate.low)} to {show(estimate.high)})" if estimate.is_bounded else ""
    )


def terminal_text(text: str) -> str:
    """One line, with no control character that a terminal would obey."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\s]+", " ", text)


def markdown_text(text: str) -> str:
    """Text that stays text: no markup, no HTML, no control character, and no end of a table's cell."""
    plain = terminal_text(text).replace("&", "&amp;").replace("<", "&lt;")
    return re.sub(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", plain)


def markdown_table(headers: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    safe = [[markdown_text(cell) for cell in row] for row in rows]
    return tabulate(
        safe, [markdown_text(header) for header in headers], "github", disable_numparse=True
    )


def toml_text(value: Any) -> str:
    if isinstance(value, dict):
        return (
            "{ "
            + ", ".join(
                f"{key} = {toml_text(item)}" for key, item in value.items() if item is not None
            )
            + " }"
        )
    return (
        f"[{', '.join(map(toml_text, value))}]"
        if isinstance(value, list)
        else tomlkit.item(value).as_string()
    )


def spreadsheet_text(value: object) -> object:
    """A leading apostrophe keeps a spreadsheet from running text as a formula. A plain number needs none."""
    is_formula = (
        isinstance(value, str)
        and re.match(r"\s*[=+\-@]|[\t\r]", value)
        and not re.fullmatch(r"[+-][\d.]+", value)
    )
    return f"'{value}" if is_formula else value


def spreadsheet_csv(table: "pd.DataFrame") -> str:
    texts = {
        name: values.map(spreadsheet_text)
        for name, values in table.items()
        if values.dtype.kind not in "biuf"
    }
    safe = table.assign(**texts).rename(columns=spreadsheet_text)
    return safe.to_csv(index=False, lineterminator="\n", float_format="%.8g")
