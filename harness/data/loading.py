"""Reads whatever a task names as its data."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from harness.data.arrays import examples_from_arrays, read_npz
from harness.data.characters import examples_from_text, read_text
from harness.data.datasets import load_dataset
from harness.data.examples import Examples, FileStyle
from harness.data.shaping import shaped
from harness.data.tables.columns import Kind, type_columns
from harness.data.tables.raw import RawTable, Wanted
from harness.data.tables.reading import read_table
from harness.errors import MAX_CHOICES, InputError
from harness.task.schema import PATH_KEYS, Data

# The keys that say how to read a user's files, and those that apply only to a table's columns.
_FILE_KEYS = (
    "header",
    "skip_rows",
    "separator",
    "decimal",
    "encoding",
    "sheet",
    "image_size",
    "channels",
)
_COLUMN_KEYS = (
    "target",
    "drop",
    "max_categories",
    "categories",
    "numbers",
    "match_case",
)


def load_examples(data: Data, folder: Path, *, offline: bool) -> Examples:
    """Read a built-in data set, tables, plain text, .npz archives or folders of images.

    Relative paths start from `folder`, which holds the task file.
    """
    if data.dataset is not None:
        return _built_in_examples(data, data.dataset, offline)
    if data.path is None:
        raise InputError("data needs a path, or a built-in dataset.")

    paths = _existing_paths(data, folder)
    kinds = {(path.is_dir(), _is_npz(path)) for path in paths}
    if len(kinds) > 1:
        raise InputError(
            "data.path and data.test_path must be alike: "
            "two tables, two .npz files, or two folders."
        )
    if paths[0].is_dir():
        from harness.data.images import examples_from_folders

        if data.shape is not None:
            raise InputError("data.shape is for tables and arrays. Images take data.image_size.")
        return examples_from_folders(paths, data)
    if _is_npz(paths[0]):
        if data.missing is not None:
            raise InputError("data.missing is for tables. Fill an array's gaps before saving it.")
        examples = _examples_from_archives(paths)
        if data.shape is None:
            return examples
        x = shaped(examples.x, data.shape, paths[0].name)
        return replace(examples, x=x, has_added_channel=len(data.shape) == 2)
    if data.is_plain_text:
        return _plain_text_examples([read_text(path, data.encoding) for path in paths], data)
    return examples_from_tables(paths, data)


def _built_in_examples(data: Data, name: str, offline: bool) -> Examples:
    """A key that would change the result is refused, and one that is merely idle is reported."""
    _refuse_keys(data, ["test_path"], "is not read from your files")
    idle_keys = list(_FILE_KEYS)
    dataset = load_dataset(name, offline=offline)
    if isinstance(dataset, Examples):
        _refuse_keys(data, ["missing", "shape"], "is labelled images, not a table")
        examples = dataset
        idle_keys += _COLUMN_KEYS
        if dataset.test_rows:
            idle_keys.append("test_fraction")
    elif isinstance(dataset, str):
        examples = _plain_text_examples([dataset], data)
    else:
        examples = examples_from_tables([dataset], data)
    notes = [f"data.{key} does not apply to {name!r}" for key in _keys_set(data, idle_keys)]
    return replace(examples, notes=(*examples.notes, *notes))


def _plain_text_examples(texts: list[str], data: Data) -> Examples:
    idle_keys = _keys_set(data, [*_COLUMN_KEYS, "missing", "shape"])
    notes = tuple(f"data.{key} does not apply to plain text" for key in idle_keys)
    return replace(examples_from_text(texts, data), notes=notes)


def _keys_set(data: Data, keys: Sequence[str]) -> list[str]:
    return [key for key in keys if getattr(data, key) != Data.model_fields[key].default]


def _refuse_keys(data: Data, keys: Sequence[str], reason: str) -> None:
    """Raise InputError if the task sets one of these keys, which its built-in data set ignores."""
    for key in _keys_set(data, keys):
        raise InputError(
            f"data.{key} does not apply, since the data set {data.dataset!r} {reason}. "
            "Remove the key, or give data.path in place of data.dataset."
        )


def _existing_paths(data: Data, folder: Path) -> list[Path]:
    """The path of the data, and then that of the test set if there is one."""
    paths = []
    for key in PATH_KEYS:
        name = getattr(data, key)
        if not name:
            continue
        path = folder / Path(name).expanduser()
        if not path.exists():
            raise InputError(
                f"data.{key}: there is no file {path}. The path is relative to the task file."
            )
        paths.append(path)
    return paths


def _is_npz(path: Path) -> bool:
    return path.suffix.lower() == ".npz"


def _examples_from_archives(paths: list[Path]) -> Examples:
    """Of two archives, each holds x and y, and the second is the test set."""
    suffixes = ["_train", "_test"] if len(paths) > 1 else [""]
    arrays = {}
    for path, suffix in zip(paths, suffixes, strict=True):
        for name, array in read_npz(path).items():
            arrays[name + suffix] = array
    return examples_from_arrays(arrays, " and ".join(path.name for path in paths))


def examples_from_tables(sources: Sequence[Path | pd.DataFrame], data: Data) -> Examples:
    """Read a table, type its columns and set the target apart. A second table is the test set."""
    named_in_task = [
        name for name in (*data.targets, *data.drop, data.text) if isinstance(name, str)
    ]
    tables = [read_table(source, data, Wanted(named_in_task)) for source in sources]
    table = tables[0]
    if not data.targets:
        choices = ", ".join(list(table.columns)[:MAX_CHOICES])
        if len(table.columns) > MAX_CHOICES:
            last = list(table.columns)[-1]
            choices += f", and {len(table.columns) - MAX_CHOICES:,} more (the last is {last})"
        raise InputError(f"data.target is missing. Name the column to predict, one of: {choices}.")
    targets = list(dict.fromkeys(table.find(name) for name in data.targets))
    kinds = _column_kinds(table, targets, data)
    if isinstance(data.missing, dict):
        for name in data.missing:
            table.find(name)  # refuses a misspelt name
    train_rows = len(table.columns[targets[0]])
    names_by_position = [] if table.has_header else list(table.columns)

    for test_table in tables[1:]:
        table = _append_rows(table, test_table, list(kinds))
    typed = type_columns(table, kinds, data)
    frame = typed.frame
    notes = table.notes + typed.notes

    has_target = frame[targets].notna().all(axis=1).to_numpy()
    train_has_target, test_has_target = np.split(has_target, [train_rows])
    for part, part_has_target in zip(tables, (train_has_target, test_has_target), strict=False):
        if not part_has_target.any():
            raise InputError(
                f"{part.place} has no row with a value in {targets[0]!r}. Choose another target."
            )
    if not has_target.all():
        notes.append(f"left out {(~has_target).sum():,} row(s) with no value in the target")
        frame = frame[has_target]

    features = frame.drop(columns=targets)
    if data.shape is None:
        x = features.reset_index(drop=True)
        shaped_columns = []
    else:
        x = shaped(features, data.shape, table.place)
        shaped_columns = list(features.columns)
    return Examples(
        x=x,
        y=frame[targets].reset_index(drop=True),
        test_rows=int(test_has_target.sum()),
        has_added_channel=len(data.shape or ()) == 2,
        notes=tuple(f"{table.place}: {note}" for note in notes),
        style=FileStyle(
            placed_names=names_by_position,
            decimal=typed.decimal,
            separator=table.separator,
            width=table.width,
            units=typed.units,
            shaped_columns=shaped_columns,
        ),
    )


def _column_kinds(table: RawTable, targets: list[str], data: Data) -> dict[str, Kind]:
    """The columns to keep, each with what the task says of its type."""
    dropped = {table.find(name) for name in data.drop}
    kinds: dict[str, Kind] = {name: "any" for name in table.columns if name not in dropped}
    for name in targets:
        kinds[name] = "target"
    for name in map(table.find, [*table.categories, *(data.categories or ())]):
        if name in kinds:
            kinds[name] = "category"
    for name in map(table.find, data.numbers or ()):
        if name in kinds:
            kinds[name] = "number"
    if data.text is not None:
        name = table.find(data.text)
        if name in dropped or name in targets:
            raise InputError(f"data.text is {name!r}, which is dropped or is the target.")
        kinds[name] = "text"
    return kinds


def _append_rows(table: RawTable, test: RawTable, names: list[str]) -> RawTable:
    """Join the test rows on before typing, so that a column gets the same type in both files."""
    columns = {}
    for name in names:
        upper = table.columns[name]
        lower = test.columns[test.find(name)]
        if upper.type != lower.type:
            upper = upper.cast(pa.string())
            lower = lower.cast(pa.string())
        columns[name] = pa.chunked_array(upper.chunks + lower.chunks, upper.type)
    test_notes = [f"in {test.place}, {note}" for note in test.notes]
    return replace(table, columns=columns, notes=table.notes + test_notes)
