"""Reads the raw rows that a saved model is applied to."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from harness.data.arrays import checked_features, read_npz
from harness.data.encoding import Column, Encoding
from harness.data.examples import Rows
from harness.data.images import is_image, read_images, visible_files
from harness.data.tables.columns import Kind, type_columns
from harness.data.tables.raw import Wanted
from harness.data.tables.reading import read_table
from harness.errors import InputError, first_few
from harness.task.model import shape_text
from harness.task.schema import Data
from harness.worker import Array

Source: TypeAlias = str | Path | pd.DataFrame | Array


@dataclass(frozen=True)
class NewRows:
    rows: Rows
    notes: list[str] = field(default_factory=list)
    files: list[str] = field(default_factory=list)  # of images


def read_rows(sources: Sequence[Source], encoding: Encoding, data: Data) -> NewRows:
    paths = [Path(source) for source in sources if isinstance(source, str | Path)]
    if missing := [path for path in paths if not path.exists()]:
        raise InputError(f"there is no file {missing[0]}.")
    if paths and all(path.is_dir() or is_image(path) for path in paths):
        return _images(paths, encoding)
    if len(sources) != 1:
        raise InputError("predict takes one table or .npz, or any number of images.")
    source = paths[0] if paths else sources[0]
    if not isinstance(source, Path | pd.DataFrame | np.ndarray):
        raise InputError(
            f"predict takes a path, a DataFrame or an array, not a {type(source).__name__}."
        )
    is_array = isinstance(source, np.ndarray) or (
        isinstance(source, Path) and source.suffix.lower() == ".npz"
    )
    if is_array == bool(encoding.columns):
        needed = (
            "a table with named columns"
            if is_array
            else "an .npz or an array" + ", or images" * (len(encoding.shape) == 3)
        )
        raise InputError(f"this model was trained on other input. Give it {needed}.")
    if isinstance(source, np.ndarray):
        return _array(source, "the array", encoding)
    if not is_array:
        return _table(source, encoding, data)
    arrays = read_npz(paths[0])
    name = next(
        (name for name in ("x", "x_test") if name in arrays),
        next(iter(arrays)) if len(arrays) == 1 else None,
    )
    if name is None:
        raise InputError(
            f"{paths[0].name} holds {', '.join(arrays) or 'nothing'}. Name the rows to predict x."
        )
    return _array(arrays[name], f"{paths[0].name}: {name}", encoding)


def _array(x: Array, place: str, encoding: Encoding) -> NewRows:
    x = checked_features(x, place)
    if x.shape[1:] != encoding.shape:
        raise InputError(
            f"{place} has rows of {shape_text(x.shape[1:])}, but the model takes {shape_text(encoding.shape)}."
        )
    return NewRows(x)


def _images(paths: list[Path], encoding: Encoding) -> NewRows:
    files = [
        file
        for path in paths
        for file in (visible_files(path) if path.is_dir() else [path])
        if is_image(file)
    ]
    if len(encoding.shape) != 3 or encoding.shape[2] not in (1, 3):
        raise InputError(f"this model takes rows of {shape_text(encoding.shape)}, not image files.")
    if not files:
        raise InputError(f"{paths[0]} holds no images.")
    return NewRows(read_images(files, encoding.shape), files=list(map(str, files)))


def _table(source: Path | pd.DataFrame, encoding: Encoding, data: Data) -> NewRows:
    placed, has_numbers = (
        encoding.style.placed_names,
        any(column.categories is None for column in encoding.columns),
    )
    if data.header is None and not (
        placed and has_numbers
    ):  # a few rows cannot show whether they have a header
        data = data.model_copy(update={"header": not placed})
    table = read_table(
        source, data, Wanted([column.name for column in encoding.columns], every_row=True)
    )
    if not table.has_header and placed:  # with the target's column, or without
        features = [name for name in placed if name not in encoding.targets]
        names = placed if len(table.columns) == len(placed) else features
        if len(names) != len(table.columns):
            raise InputError(
                f"{table.place} has no header and {len(table.columns)} columns, but the model needs {len(features)}."
            )
        table = replace(table, columns=dict(zip(names, table.columns.values(), strict=True)))
    table = replace(
        table,
        columns={
            column.name: table.columns[table.find(column.name)] for column in encoding.columns
        },
    )
    kinds: dict[str, Kind] = {
        own.name: "number" if own.categories is None else "category" for own in encoding.columns
    }
    typed = type_columns(table, kinds, data, encoding.style.decimal)
    frame, notes = typed.frame, typed.notes
    for column in encoding.columns:
        if blank := int(frame[column.name].isna().sum()):
            notes.append(
                f"{column.name!r} is missing in {blank:,} row(s), and was filled as in training"
            )
        if column.categories is not None:
            frame[column.name] = _in_known_spellings(frame[column.name], column, data, notes)
    return NewRows(frame, [f"{table.place}: {note}" for note in table.notes + notes])


def _in_known_spellings(
    values: pd.Series, column: Column, data: Data, notes: list[str]
) -> pd.Series:
    key = str if data.match_case else str.casefold
    known = {key(name): name for name in column.categories or ()}
    if unseen := [name for name in values.cat.categories if key(name) not in known]:
        shown = first_few(list(map(repr, unseen)), 5)
        notes.append(
            f"{column.name!r} has {shown} in {values.isin(unseen).sum():,} row(s), unseen or rare in training. "
            "Such a value favours none of the known categories"
        )
    return values.map(lambda name: known.get(key(name)), na_action="ignore").astype("category")
