"""The commands that only look: report, list and cache."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import harness
from harness import folders
from harness.cli import arguments
from harness.cli.exits import warn

if TYPE_CHECKING:
    import pandas as pd


@arguments.sharing(arguments.table)
def report(
    results: Annotated[
        list[Path], Argument(help="A results folder. Several make a trend, in the order given.")
    ],
    format: Annotated[
        str | None, Option(help="md, html, csv or json. [default: the ending of --out, or md]")
    ] = None,
    out: arguments.OutFile = None,
    charts: Annotated[
        Path | None, Option(help="A folder for charts that the Markdown links.")
    ] = None,
    json: arguments.Json = False,
    **table: Any,
) -> None:
    """Render stored results."""
    loaded = [harness.load(folder) for folder in results]
    for folder_results in loaded:
        warn(folder_results.problems)
    if json:
        format = "json"
    table["columns"] = table["columns"] or ()
    text = harness.report(*loaded, format=format, out=out, charts=charts, **table)
    if not out:
        print(text)


def inventory(json: arguments.Json = False) -> None:
    """Show the tasks, backends and devices, and what would make each ready."""
    _show(harness.list(), json)


def cache(
    clear: Annotated[str | None, Option(help="Delete the data, the environments, or all.")] = None,
    json: arguments.Json = False,
) -> None:
    """Show or clear the downloads and environments kept on disk."""
    table = harness.cache(clear)
    print(f"{table['MB'].sum():,.0f} MB in {folders.cache('')}", file=sys.stderr)
    _show(table, json)


def _show(table: "pd.DataFrame", as_json: bool) -> None:
    from tabulate import tabulate

    if as_json:
        print(table.to_json(orient="records"))
    else:
        print(tabulate(table, "keys", showindex=False))
