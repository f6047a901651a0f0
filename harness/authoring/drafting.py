"""`new`: writes a working task for a user's data."""

import os
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from harness.authoring.choices import Choice
from harness.authoring.sections import decide_sections
from harness.authoring.sentinels import choose_missing
from harness.authoring.sources import (
    Source,
    image_folder_choices,
    join_targets,
    read_from_memory,
    stored_suffix,
)
from harness.authoring.writing import task_text
from harness.data.examples import Examples
from harness.data.loading import load_examples
from harness.data.preparation import prepare
from harness.errors import InputError, suggest
from harness.records.store import write_whole
from harness.task.files import data_section, parse_task
from harness.task.schema import PATH_KEYS, ColumnName, Data

KINDS = ("classification", "regression")


def new(
    data: Source,
    target: ColumnName | Sequence[ColumnName] | None = None,
    out: str | Path | None = None,
    *,
    test: str | Path | None = None,
    kind: str | None = None,
    set: Mapping[str, Any] | None = None,
    force: bool = False,
) -> Path:
    """Write a task file for the data, and return its path.

    `data` is a file, a folder of images, a DataFrame, a pair (x, y) or a dict of arrays. Data in
    memory is saved beside the task file. Nothing is written if the data cannot be prepared.
    """
    if kind is not None and kind not in KINDS:
        raise InputError(f"--kind is {kind!r}. {suggest(kind, KINDS)}")
    if isinstance(data, tuple) and len(data) == 2 and isinstance(data[0], pd.DataFrame):
        data, target = join_targets(data[0], data[1])  # as arrays, the columns would lose names
    settings = set or {}

    inputs: list[str | Path] = []
    if isinstance(data, str | Path):
        data_path = Path(data)
        task_file = Path(out or f"{data_path.resolve().stem}.toml")
        inputs.append(data_path)
        outputs = [task_file]
    else:
        task_file = Path(out or "task.toml")
        data_path = task_file.with_suffix(stored_suffix(data))
        outputs = [task_file, data_path]
    if test:
        inputs.append(test)
    _check_files(inputs, outputs, force)

    if isinstance(data, str | Path) and data_path.is_dir():
        given = image_folder_choices(data_path)
    else:
        given = {"path": Choice(str(data_path))}
    if test is not None:
        given["test_path"] = Choice(str(test))
    if target is not None:
        given["target"] = Choice(list(target) if isinstance(target, list | tuple) else target)
    section = data_section(settings, **{key: choice.value for key, choice in given.items()})
    for key, value in settings.items():
        given[key.removeprefix("data.")] = Choice(value, "as given")

    examples, data_to_save = _read(data, section)
    sentinels = choose_missing(examples) if section.missing is None else None
    if sentinels is not None:
        given["missing"] = sentinels
        section = section.model_copy(update={"missing": sentinels.value})
        examples, data_to_save = _read(data, section)
    examples, sections = decide_sections(examples, section, kind, given)
    sections["data"] = _with_relative_paths(sections["data"], task_file)
    text = task_text(task_file.stem, sections, examples.notes)

    # Try the task on the data first, so that one which cannot run is never written.
    task = parse_task(tomllib.loads(text), task_file.name)
    prepare(task, examples, seed=0, quick=True)

    task_file.parent.mkdir(parents=True, exist_ok=True)
    if data_to_save is not None:
        write_whole(data_path, data_to_save)
    write_whole(task_file, text)
    return task_file


def _read(data: Source, section: Data) -> tuple[Examples, bytes | None]:
    """Return the examples and, if the data is in memory, the content of a file to hold it."""
    if isinstance(data, str | Path):
        return load_examples(section, Path(), offline=True), None
    return read_from_memory(data, section)


def _check_files(inputs: Sequence[str | Path], outputs: Sequence[Path], force: bool) -> None:
    """No output may overwrite an input, nor any other file without `force`. Inputs must exist."""
    for output in outputs:
        if any(Path(path).resolve() == output.resolve() for path in inputs):
            raise InputError(f"--out {output} is the data itself. Choose another name.")
        if output.exists() and not force:
            raise InputError(
                f"{output} exists. Choose another --out, or add --force to overwrite it."
            )
    for path in inputs:
        if not Path(path).exists():
            raise InputError(f"there is no file {path}.")


def _with_relative_paths(data_keys: dict[str, Choice], task_file: Path) -> dict[str, Choice]:
    """The user's paths start from the working folder, but a task's start from the task file."""
    data_keys = dict(data_keys)
    for key in PATH_KEYS:
        if key in data_keys:
            absolute = Path(data_keys[key].value).resolve()
            relative = os.path.relpath(absolute, task_file.resolve().parent)
            data_keys[key] = Choice(Path(relative).as_posix(), "relative to this file")
    return data_keys
