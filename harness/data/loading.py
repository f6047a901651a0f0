"""Reads whatever a task names as its data."""

from pathlib import Path

import pandas as pd

from harness.data.arrays import examples_from_arrays, read_npz
from harness.data.datasets import load_dataset
from harness.data.examples import Examples
from harness.errors import InputError, suggest
from harness.task.schema import Data


def load_examples(data: Data, folder: Path, *, offline: bool) -> Examples:
    if data.dataset is not None:
        found = load_dataset(data.dataset, offline=offline)
    elif data.path is None:
        raise InputError("data needs a path, or a built-in dataset.")
    elif not (path := folder / data.path).is_file():
        raise InputError(f"data.path: there is no file {path}. The path is relative to the task file.")
    elif path.suffix.lower() == ".npz":
        found = examples_from_arrays(read_npz(path), path.name)
    else:
        found = pd.read_csv(path)
    return found if isinstance(found, Examples) else _examples_from_table(found, data)


def _examples_from_table(table: pd.DataFrame, data: Data) -> Examples:
    if data.target is None:
        raise InputError("data.target is missing. Name the column to predict.")
    targets = data.target if isinstance(data.target, list) else [data.target]
    for name in [*targets, *data.drop]:
        if name not in table:
            raise InputError(f"the data has no column {name!r}. {suggest(str(name), table.columns)}")
    table = table.drop(columns=data.drop)
    table = table.astype({name: float if pd.api.types.is_numeric_dtype(table[name]) else "category" for name in table})
    return Examples(table.drop(columns=targets), table[targets])
