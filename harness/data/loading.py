"""Reads whatever a task names as its data."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from harness.data.arrays import examples_from_arrays, read_npz
from harness.data.datasets import load_dataset
from harness.data.examples import Examples, FileStyle
from harness.data.tables.columns import Kind, type_columns
from harness.data.tables.raw import RawTable, Wanted
from harness.data.tables.reading import read_table
from harness.errors import InputError
from harness.task.schema import PATH_KEYS, Data


def load_examples(data: Data, folder: Path, *, offline: bool) -> Examples:
    if data.dataset is not None:
        found = load_dataset(data.dataset, offline=offline)
        return found if isinstance(found, Examples) else examples_from_tables([found], data)
    if data.path is None:
        raise InputError("data needs a path, or a built-in dataset.")
    paths = {
        key: folder / Path(name).expanduser() for key in PATH_KEYS if (name := getattr(data, key))
    }
    for key, path in paths.items():
        if not path.exists():
            raise InputError(
                f"data.{key}: there is no file {path}. The path is relative to the task file."
            )
    sources = list(paths.values())
    if len({(path.is_dir(), path.suffix.lower() == ".npz") for path in sources}) > 1:
        raise InputError(
            "data.path and data.test_path must be alike: two tables, two .npz files, or two folders."
        )
    if sources[0].is_dir():
        from harness.data.images import examples_from_folders

        return examples_from_folders(sources, data)
    if sources[0].suffix.lower() != ".npz":
        return examples_from_tables(sources, data)
    suffixes = ("_train", "_test") if sources[1:] else ("",)
    arrays = {
        name + suffix: array
        for path, suffix in zip(sources, suffixes, strict=True)
        for name, array in read_npz(path).items()
    }
    return examples_from_arrays(arrays, " and ".join(path.name for path in sources))


def examples_from_tables(sources: Sequence[Path | pd.DataFrame], data: Data) -> Examples:
    """A second source is the test set."""
    wanted = Wanted([name for name in (*data.targets, *data.drop) if isinstance(name, str)])
    table, *tests = [read_table(source, data, wanted) for source in sources]
    if not data.targets:
        raise InputError(
            f"data.target is missing. Name the column to predict, one of: {', '.join(list(table.columns)[:20])}."
        )
    targets, dropped = (
        list(dict.fromkeys(map(table.find, data.targets))),
        set(map(table.find, data.drop)),
    )
    kinds: dict[str, Kind] = {name: "any" for name in table.columns if name not in dropped}
    kinds |= dict.fromkeys(targets, "target")
    kinds |= {name: "category" for name in map(table.find, data.categories or ()) if name in kinds}
    kinds |= {name: "number" for name in map(table.find, data.numbers or ()) if name in kinds}
    train_rows, header = (
        len(table.columns[targets[0]]),
        list(table.columns) * (not table.has_header),
    )
    for test in tests:
        table = _with_rows_of(test, table, list(kinds))
    typed = type_columns(table, kinds, data)
    frame, notes = typed.frame, typed.notes

    known = frame[targets].notna().all(axis=1).to_numpy()
    for place, part in zip(
        [table.place, *(test.place for test in tests)], np.split(known, [train_rows]), strict=False
    ):
        if not part.any():
            raise InputError(
                f"{place} has no row with a value in {targets[0]!r}. Choose another target."
            )
    if not known.all():
        notes.append(f"left out {(~known).sum():,} row(s) with no value in the target")
        frame = frame[known].reset_index(drop=True)
    notes = [f"{table.place}: {note}" for note in table.notes + notes]
    return Examples(
        frame.drop(columns=targets),
        frame[targets],
        int(known[train_rows:].sum()),
        notes=tuple(notes),
        style=FileStyle(placed_names=header, decimal=typed.decimal),
    )


def _with_rows_of(test: RawTable, table: RawTable, names: list[str]) -> RawTable:
    """Typed together, so that a column means the same in both."""
    columns = {}
    for name in names:
        parts = [table.columns[name], test.columns[test.find(name)]]
        if parts[0].type != parts[1].type:
            parts = [part.cast(pa.string()) for part in parts]
        columns[name] = pa.chunked_array(
            [chunk for part in parts for chunk in part.chunks], parts[0].type
        )
    return replace(
        table,
        columns=columns,
        notes=table.notes + [f"in {test.place}, {note}" for note in test.notes],
    )
