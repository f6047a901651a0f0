"""The commands that train: run, matrix and verify."""

import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import harness
from harness.cli import arguments
from harness.cli.exits import Exit, exit_code, warn

if TYPE_CHECKING:
    from harness.cli.progress import Progress


@arguments.sharing(arguments.training, arguments.repeating, arguments.timing, arguments.table)
def run(
    task: Annotated[
        str | None, typer.Option(help="A built-in task's name, or a task file.")
    ] = None,
    backend: Annotated[
        str | None, typer.Option(help="A built-in backend's name, name@version, or a path.")
    ] = None,
    save: Annotated[Path | None, typer.Option(help="A folder in which to keep the model.")] = None,
    plot: Annotated[
        Path | None, typer.Option(help="A .png or .svg file for the learning curves.")
    ] = None,
    **options: Any,
) -> None:
    """Train one task on one backend, with a row for each epoch."""
    _measure("run", task=task, backend=backend, save=save, plot=plot, **options)


@arguments.sharing(arguments.training, arguments.repeating, arguments.timing, arguments.table)
def matrix(
    task: arguments.Tasks = None, backend: arguments.Backends = None, **options: Any
) -> None:
    """Train tasks on backends, and print the table. By default: every built-in task, tuned."""
    _measure("matrix", task=task, backend=backend, **options)


@arguments.sharing(arguments.training, arguments.repeating)
def verify(
    task: arguments.Tasks = None, backend: arguments.Backends = None, **options: Any
) -> None:
    """Prove that backends compute a task's training, in both modes.
    With no task, run the conformance probes.
    """
    _measure("verify", task=task, backend=backend, **options)


def _measure(
    command: str,
    *,
    json: bool,
    columns: arguments.Texts = None,
    target_accuracy: float | None = None,
    **options: Any,
) -> None:
    from harness.cli.progress import Progress
    from harness.render.columns import EXTRAS, choose_columns

    options["set"] = arguments.parse_sweeps(options["set"])
    chosen_columns = choose_columns(columns or (), target_accuracy)
    shows_latency = all(heading in chosen_columns for heading in EXTRAS["latency"])
    # A resumed run takes its options from the folder.
    options["latency"] = shows_latency and not options.get("resume")
    table: dict[str, Any] = {
        "format": "json" if json else "md",
        "columns": columns or (),
        "target_accuracy": target_accuracy,
    }
    epoch_rows = None
    if command == "run":
        epoch_rows = sys.stderr if json else sys.stdout

    progress = Progress(epoch_rows=epoch_rows)
    try:
        with progress:
            results = getattr(harness, command)(**options, watcher=progress)
    except KeyboardInterrupt:
        _show_unfinished(progress, table)
        raise typer.Exit(Exit.INTERRUPTED) from None
    except (OSError, harness.MeasurementError):
        _show_unfinished(progress, table)
        raise

    print(harness.report(results, **table))
    print(f"\nRecords and logs are in {results.folder}", file=sys.stderr)
    if options.get("save") and not results[0].is_sound:
        warn(["no model was saved, since the training has no sound result."])
    code = exit_code(
        results,
        named_tasks=bool(options["task"]),
        named_backends=bool(options["backend"]),
        needs_proof=command == "verify",
    )
    raise typer.Exit(code)


def _show_unfinished(progress: "Progress", table: dict[str, Any]) -> None:
    if progress.results or table["format"] == "json":
        print(harness.report(progress.results, **table))
    if progress.results.folder:
        folder = shlex.quote(str(progress.results.folder))
        print(f"\nStopped. To go on: python -m harness matrix --resume {folder}", file=sys.stderr)
