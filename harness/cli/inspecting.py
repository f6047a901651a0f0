"""The commands that train nothing."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import harness
from harness.cli import arguments as a


def report(
    results: Annotated[Path, Argument(help="A results folder.")],
    format: Annotated[str, Option(help="md, csv or json.")] = "md",
    out: Annotated[Path | None, Option(help="A file to write. [default: standard output]")] = None,
    json: a.Json = False,
) -> None:
    """Render stored results."""
    from harness.records.store import write_whole

    loaded = harness.load(results)
    for problem in loaded.problems:
        print(f"warning: {problem}", file=sys.stderr)
    text = harness.report(loaded, "json" if json else format)
    if out:
        write_whole(out, text + "\n")
    else:
        print(text)


def inventory(json: Annotated[bool, Option("--json", help="Print a JSON array.")] = False) -> None:
    """Show the tasks, backends and devices, and what would make each ready."""
    from tabulate import tabulate

    table = harness.list()
    print(table.to_json(orient="records") if json else tabulate(table, "keys", showindex=False))
