"""The commands for a user's own data: new, describe and predict."""

import re
import shlex
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import harness
from harness.cli import arguments
from harness.cli.exits import warn
from harness.errors import InputError


def new(
    data: Annotated[
        Path,
        Argument(help="A CSV, TSV, Parquet, Excel or .npz file, or a folder of images by class."),
    ],
    target: Annotated[
        arguments.Texts,
        Option(help="The column to predict: a name, or a position (-1 is the last)."),
    ] = None,
    out: Annotated[
        Path | None, Option(help="The task file to write. [default: the data's name, with .toml]")
    ] = None,
    test: Annotated[Path | None, Option(help="A test set, in place of a split.")] = None,
    kind: Annotated[
        str | None, Option(help="classification or regression. [default: by the target's values]")
    ] = None,
    set: arguments.Settings = None,
    force: Annotated[bool, Option("--force", help="Overwrite the task file.")] = False,
) -> None:
    """Write a working task for your data, and print each decision."""
    settings = arguments.parse_settings(set)
    file = harness.new(
        data, _parse_target(target), out, test=test, kind=kind, set=settings, force=force
    )
    print(file.read_text("utf-8"))
    next_command = f"python -m harness matrix --task {shlex.quote(str(file))}"
    print(f"Wrote {file}. Next: {next_command}", file=sys.stderr)


def describe(
    task: Annotated[str, Option(help="A built-in task's name, or a task file.")],
    plot: Annotated[
        Path | None, Option(help="A .png or .svg file, for a pair plot or samples of the images.")
    ] = None,
    set: arguments.Settings = None,
    offline: arguments.Offline = False,
) -> None:
    """Show a task's data, and its model's shapes, parameters and FLOPs."""
    print(harness.describe(task, plot=plot, set=arguments.parse_settings(set), offline=offline))


def predict(
    model: Annotated[Path, Argument(help="A folder that run --save wrote.")],
    rows: Annotated[
        list[Path],
        Argument(
            help="A table, an .npz, a .txt with a text on each line, or images and folders of them."
        ),
    ],
    backend: Annotated[str | None, Option(help="[default: the one that trained the model]")] = None,
    out: arguments.OutFile = None,
    set: arguments.Settings = None,
    offline: arguments.Offline = False,
    json: arguments.Json = False,
) -> None:
    """Apply a saved model to raw rows, and print CSV."""
    from harness.records.store import write_whole
    from harness.render.text import spreadsheet_csv

    if out and any(out.resolve() == file.resolve() for file in rows):
        raise InputError(f"--out {out} would overwrite the rows. Choose another name.")
    settings = arguments.parse_settings(set)
    answers = harness.predict(model, *rows, backend=backend, set=settings, offline=offline)
    warn(f"{note}." for note in answers.attrs["notes"])
    text = answers.to_json(orient="records") + "\n" if json else spreadsheet_csv(answers)
    if out:
        write_whole(out, text)
    else:
        print(text, end="")


def _parse_target(texts: arguments.Texts) -> int | str | list[int | str] | None:
    """A whole number is a column's position, and anything else is its name."""
    if not texts:
        return None
    columns = [int(text) if re.fullmatch(r"-?[0-9]{1,9}", text) else text for text in texts]
    return columns[0] if len(columns) == 1 else columns
