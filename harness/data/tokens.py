"""Checks the tokens that a model with an embedding takes."""

import numpy as np
import pandas as pd

from harness.data.examples import Rows
from harness.errors import InputError
from harness.worker import Array


def checked_tokens(rows: Rows, limit: int) -> Array:
    """Return the rows as int32, or raise InputError unless all are whole numbers below `limit`."""
    values = _numbers(rows) if isinstance(rows, pd.DataFrame) else rows
    if values.dtype.kind == "f":
        _refuse(values, values != np.floor(values), "an embedding takes only whole numbers")
    _refuse(
        values,
        (values < 0) | (values >= limit),
        f"the embedding's table has only the tokens 0 to {limit - 1:,}",
    )
    return values.astype(np.int32)


def _numbers(table: pd.DataFrame) -> Array:
    text_columns = table.select_dtypes("category").columns
    if len(text_columns):
        raise InputError(
            f"{text_columns[0]!r} holds text, but an embedding takes whole numbers. "
            "Name the column in data.text, or add it to data.drop."
        )
    return table.to_numpy(np.float64)


def _refuse(values: Array, is_wrong: Array, reason: str) -> None:
    if is_wrong.any():
        place = tuple(np.argwhere(is_wrong)[0])
        raise InputError(f"row {place[0] + 1:,} holds {values[place]:.10g}, but {reason}.")
