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
from harness.data.shaping import shaped
from harness.data.tables.columns import Kind, type_columns
from harness.data.tables.raw import RawTable, Wanted
from harness.data.tables.reading import read_table
from harness.errors import InputError, first_few
from harness.models.texts import character_windows, read_texts
from harness.task.schema import Data
from harness.worker import Array
from harness.worker.graph import shape_text

Source: TypeAlias = str | Path | pd.DataFrame | Array | list[str]


@dataclass(frozen=True)
class NewRows:
    """Rows to predict, as they were read and before they are encoded."""

    rows: Rows
    notes: list[str] = field(default_factory=list)  # what reading left out or changed
    files: list[str] = field(default_factory=list)  # each row's file, if the rows are images
    ends: Array | None = None  # of plain text: the position of each row's last character


def read_rows(
    sources: Sequence[Source], encoding: Encoding, data: Data, *, as_lines: bool = False
) -> NewRows:
    """Read one table, array or list of texts, or any number of images, as the model needs them.

    With `as_lines`, a file is no table, and has a text on each line.
    """
    paths = [Path(source) for source in sources if isinstance(source, str | Path)]
    for path in paths:
        if not path.exists():
            raise InputError(f"there is no file {path}.")
    if paths and all(path.is_dir() or is_image(path) for path in paths):
        return _from_images(paths, encoding)
    if len(sources) != 1:
        raise InputError("predict takes one table or .npz, or any number of images.")
    source = paths[0] if paths else sources[0]
    if encoding.alphabet is not None:
        texts = read_texts(source, data.encoding)
        x, ends = character_windows(texts, encoding.alphabet, context=encoding.shape[0])
        return NewRows(x, ends=ends)
    if encoding.lone_text and (as_lines or isinstance(source, list)):
        texts = read_texts(source, data.encoding)
        return NewRows(pd.DataFrame({encoding.lone_text.name: texts}))
    if not isinstance(source, Path | pd.DataFrame | np.ndarray):
        raise InputError(
            f"predict takes a path, a DataFrame or an array, not a {type(source).__name__}."
        )

    is_npz = isinstance(source, Path) and source.suffix.lower() == ".npz"
    is_table = not is_npz and not isinstance(source, np.ndarray)
    if is_table and encoding.style.shaped_columns:
        return _from_shaped_table(source, encoding, data)
    trained_on_table = bool(encoding.columns)
    if is_table != trained_on_table:
        raise InputError(
            f"this model was trained on other input. Give it {_accepted_input(encoding)}."
        )
    if isinstance(source, np.ndarray):
        return _from_array(source, "the array", encoding, data)
    if is_npz:
        return _from_npz(paths[0], encoding, data)
    return _from_table(source, encoding, data)


def _accepted_input(encoding: Encoding) -> str:
    if encoding.columns:
        return "a table with named columns"
    if len(encoding.shape) == 3:
        return "an .npz or an array, or images"
    return "an .npz or an array"


def _from_npz(path: Path, encoding: Encoding, data: Data) -> NewRows:
    arrays = read_npz(path)
    if "x" in arrays:
        name = "x"
    elif "x_test" in arrays:
        name = "x_test"
    elif len(arrays) == 1:
        (name,) = arrays
    else:
        contents = ", ".join(arrays) or "nothing"
        raise InputError(f"{path.name} holds {contents}. Name the rows to predict x.")
    return _from_array(arrays[name], f"{path.name}: {name}", encoding, data)


def _from_array(x: Array, place: str, encoding: Encoding, data: Data) -> NewRows:
    x = checked_features(x, place)
    if data.shape is not None:
        x = shaped(x, data.shape, place)
    if len(encoding.shape) == 2 and x.shape[3:] == (1,):
        x = x[..., 0]  # sequences, which were given a channel as images are
    if x.shape[1:] != encoding.shape:
        raise InputError(
            f"{place} has rows of {shape_text(x.shape[1:])}, "
            f"but the model takes {shape_text(encoding.shape)}."
        )
    return NewRows(x)


def _from_images(paths: list[Path], encoding: Encoding) -> NewRows:
    files: list[Path] = []
    for path in paths:
        candidates = visible_files(path) if path.is_dir() else [path]
        files += [file for file in candidates if is_image(file)]
    if len(encoding.shape) != 3 or encoding.shape[2] not in (1, 3):
        raise InputError(f"this model takes rows of {shape_text(encoding.shape)}, not image files.")
    if not files:
        raise InputError(f"{paths[0]} holds no images.")
    return NewRows(read_images(files, encoding.shape), files=[str(file) for file in files])


def _from_shaped_table(source: Path | pd.DataFrame, encoding: Encoding, data: Data) -> NewRows:
    """Read the columns of numbers that data.shape made an array of in training."""
    columns = [Column(name=name) for name in encoding.style.shaped_columns]
    table = _from_table(source, encoding.model_copy(update={"columns": columns}), data)
    place = source.name if isinstance(source, Path) else "the data"
    x = shaped(table.rows, encoding.shape, place)
    return replace(table, rows=x.reshape(len(x), *encoding.shape))  # a sequence gets no channel


def _from_table(source: Path | pd.DataFrame, encoding: Encoding, data: Data) -> NewRows:
    data = _with_header_as_in_training(data, encoding)
    names = [column.name for column in encoding.columns]
    table = read_table(source, data, Wanted(names, every_row=True))
    if not table.has_header and encoding.style.placed_names:
        table = _with_training_names(table, encoding)
    table = replace(table, columns={name: table.columns[table.find(name)] for name in names})

    kinds = {column.name: _kind_of(column) for column in encoding.columns}
    typed = type_columns(table, kinds, data, encoding.style)

    frame = typed.frame
    notes = table.notes + typed.notes
    for column in encoding.columns:
        missing = int(frame[column.name].isna().sum())
        if missing:
            notes.append(
                f"{column.name!r} is missing in {missing:,} row(s), and was filled as in training"
            )
        if column.categories is not None:
            frame[column.name] = _in_known_spellings(frame[column.name], column, data, notes)
    return NewRows(frame, [f"{table.place}: {note}" for note in notes])


def _kind_of(column: Column) -> Kind:
    if column.words is not None:
        return "text"
    return "number" if column.categories is None else "category"


def _with_header_as_in_training(data: Data, encoding: Encoding) -> Data:
    """Assume a header if the training file had one, since a few rows may be too few to tell."""
    if data.header is not None:
        return data
    trained_with_header = not encoding.style.placed_names
    has_numbers = any(_kind_of(column) == "number" for column in encoding.columns)
    if not trained_with_header and has_numbers:
        # Leave it to the reader: a name above a column of numbers shows even in a few rows.
        return data
    return data.model_copy(update={"header": trained_with_header})


def _with_training_names(table: RawTable, encoding: Encoding) -> RawTable:
    """Name the columns of a table that has no header. It may hold the target's column or not."""
    all_names = encoding.style.placed_names
    feature_names = [name for name in all_names if name not in encoding.targets]
    if table.width == encoding.style.width:
        return table  # its columns have the same positions, and so the same names
    columns = list(table.columns.values())
    if len(columns) != len(feature_names):  # a trailing separator makes an empty column
        columns = [column for column in columns if column.null_count < len(column)]
    names = all_names if len(columns) == len(all_names) else feature_names
    if len(names) != len(columns):
        raise InputError(
            f"{table.place} has no header and {len(columns)} columns, "
            f"but the model needs {len(feature_names)}."
        )
    return replace(table, columns=dict(zip(names, columns, strict=True)))


def _in_known_spellings(
    values: pd.Series, column: Column, data: Data, notes: list[str]
) -> pd.Series:
    """Spell each category as in training. An unknown one becomes missing, and is put in `notes`."""
    key = str if data.match_case else str.casefold
    known = {key(name): name for name in column.categories or ()}
    unseen = [name for name in values.cat.categories if key(name) not in known]
    if unseen:
        shown = first_few([repr(name) for name in unseen], 5)
        row_count = values.isin(unseen).sum()
        notes.append(
            f"{column.name!r} has {shown} in {row_count:,} row(s), unseen or rare in training. "
            "The model treats such a value as missing"
        )
    respelled = values.map(lambda name: known.get(key(name)), na_action="ignore")
    return respelled.astype("category")
