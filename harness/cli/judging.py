"""The commands that can fail a build: compare and gate."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

import harness
from harness.cli import arguments
from harness.cli.exits import Exit, warn

if TYPE_CHECKING:
    from harness.analysis.comparison import Comparison

_EXITS = {"pass": Exit.FINE, "fail": Exit.CHECK_FAILED, "undecided": Exit.TOO_LITTLE_EVIDENCE}


@arguments.sharing(arguments.thresholds)
def compare(
    results: Annotated[
        Path, Argument(help="The base's results folder, or one that holds both backends.")
    ],
    head_results: Annotated[Path | None, Argument(help="The head's results folder.")] = None,
    base: Annotated[str | None, Option(help="The backend to compare with.")] = None,
    head: Annotated[str | None, Option(help="The backend to judge.")] = None,
    json: arguments.Json = False,
    **thresholds: Any,
) -> None:
    """Judge stored results: is the head slower, larger or less accurate than the base?"""
    comparison = harness.compare(results, head_results, base=base, head=head, **thresholds)
    _conclude(comparison, json)


@arguments.sharing(arguments.thresholds, arguments.training)
def gate(
    task: Annotated[
        list[str], Option(help="Built-in names or task files. Repeat it, or use commas.")
    ],
    base: Annotated[
        str, Option(help="A backend: a name, name@version, or a path in another checkout.")
    ],
    head: Annotated[str, Option(help="The backend to judge.")],
    budget: Annotated[float, Option(help="Seconds after which it starts no further repeat.")] = 120,
    verify: Annotated[
        bool, Option(help="Check each training against the reference. --no-verify only times.")
    ] = True,
    **options: Any,
) -> None:
    """Measure base and head, interleaved, until the evidence decides or the budget ends."""
    from harness.cli.progress import Progress

    options["set"] = arguments.parse_sweeps(options["set"])
    as_json = options.pop("json")
    with Progress(announce=False) as progress:
        try:
            comparison = harness.gate(
                task, base, head, budget=budget, verify=verify, watcher=progress, **options
            )
        finally:
            if progress.results:
                print(f"Records and logs are in {progress.results.folder}\n", file=sys.stderr)
    _conclude(comparison, as_json)


def _conclude(comparison: "Comparison", as_json: bool) -> None:
    from harness.render.verdicts import comparison_markdown

    warn(comparison.problems)
    if as_json:
        print(comparison.to_frame().to_json(orient="records"))
    else:
        print(comparison_markdown(comparison))
    raise typer.Exit(_EXITS[comparison.verdict])
