"""Gives flat rows the shape that `data.shape` names, as when a table's columns are pixels."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from harness.data.examples import Rows
from harness.errors import InputError
from harness.worker import Array
from harness.worker.graph import shape_text


def shaped(rows: Rows, shape: Sequence[int], place: str) -> Array:
    """Return the rows as an array of that shape, filled in order with the last axis fastest.

    A height and a width alone stand for an image of one channel.
    """
    needed = math.prod(shape)
    found = math.prod(rows.shape[1:])
    if found != needed:
        is_table = isinstance(rows, pd.DataFrame)
        what = "columns besides the target and data.drop" if is_table else "values in each row"
        raise InputError(
            f"data.shape is {shape_text(tuple(shape))}, which takes {needed:,} values, "
            f"but {place} has {found:,} {what}."
        )
    values = _numbers(rows, place) if isinstance(rows, pd.DataFrame) else rows
    channel = [1] if len(shape) == 2 else []
    return values.reshape(len(values), *shape, *channel)


def _numbers(table: pd.DataFrame, place: str) -> Array:
    """An array has no columns to encode or fill, so every cell must hold a number."""
    text_columns = table.select_dtypes(exclude="number").columns
    if len(text_columns):
        raise InputError(
            f"{place}: {text_columns[0]!r} holds text, but data.shape takes only numbers. "
            "Add the column to data.drop."
        )
    values = table.to_numpy(np.float32)
    is_missing = np.isnan(values)
    if is_missing.any():
        row, position = np.argwhere(is_missing)[0]
        raise InputError(
            f"{place}: {table.columns[position]!r} has no number in row {table.index[row] + 1:,}, "
            "but data.shape takes one in every column. Fill it in, or remove the row."
        )
    return values
