"""The commands that train: run, matrix and verify."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

import harness
from harness.cli import arguments as a
from harness.cli.exits import exit_code


def run(
    task: a.Task,
    backend: a.Backend,
    mode: a.Modes = None,
    seed: a.Seed = 0,
    repeats: a.Repeats = 1,
    epochs: a.Epochs = None,
    set: a.Settings = None,
    quick: a.Quick = False,
    tune_for: a.TuneFor = "total",
    threads: a.Threads = None,
    device: a.Device = "cpu",
    timeout: a.Timeout = None,
    out: a.Out = None,
    offline: a.Offline = False,
    verify: a.Verify = True,
    json: a.Json = False,
    save: Annotated[Path | None, typer.Option(help="A folder in which to keep the model.")] = None,
) -> None:
    """Train one task on one backend, with a row for each epoch."""
    _measure("run", locals())


def matrix(
    task: a.Tasks = None,
    backend: a.Backends = None,
    mode: a.Modes = None,
    seed: a.Seed = 0,
    repeats: a.Repeats = 1,
    epochs: a.Epochs = None,
    set: a.Settings = None,
    quick: a.Quick = False,
    tune_for: a.TuneFor = "total",
    threads: a.Threads = None,
    device: a.Device = "cpu",
    timeout: a.Timeout = None,
    out: a.Out = None,
    offline: a.Offline = False,
    verify: a.Verify = True,
    json: a.Json = False,
) -> None:
    """Train tasks on backends, and print the table. By default: every built-in task, tuned."""
    _measure("matrix", locals())


def verify(
    task: a.Tasks = None,
    backend: a.Backends = None,
    mode: a.Modes = None,
    seed: a.Seed = 0,
    repeats: a.Repeats = 1,
    epochs: a.Epochs = None,
    set: a.Settings = None,
    quick: a.Quick = False,
    tune_for: a.TuneFor = "total",
    threads: a.Threads = None,
    device: a.Device = "cpu",
    timeout: a.Timeout = None,
    out: a.Out = None,
    offline: a.Offline = False,
    json: a.Json = False,
) -> None:
    """Prove that backends compute a task's training, in both modes. With no task, run the conformance probes."""
    _measure("verify", locals())


def _measure(command: str, given: dict[str, Any]) -> None:
    from harness.cli.progress import Progress

    options = {**given, "set": a.parse_settings(given["set"])}
    as_json = options.pop("json")
    epoch_rows = None if command != "run" else sys.stderr if as_json else sys.stdout
    with Progress(epoch_rows) as progress:
        results = getattr(harness, command)(**options, watcher=progress)
    print(harness.report(results, "json" if as_json else "md"))
    print(f"\nRecords and logs are in {results.folder}", file=sys.stderr)
    raise typer.Exit(exit_code(results, named_tasks=bool(given["task"]), named_backends=bool(given["backend"])))
