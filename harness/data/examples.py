"""Data as it was read, before any split or encoding."""

import hashlib
import json
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from pydantic import BaseModel

from harness.worker import Array

# A table's columns are float64, categorical or text. An array is rows×features, or NHWC.
Rows: TypeAlias = pd.DataFrame | Array


class FileStyle(BaseModel, frozen=True):
    """How the training file was written. A file of rows to predict may be too short to show it."""

    # If the file had no header, the names that all its columns were given by position.
    placed_names: list[str] = []
    decimal: str | None = None  # the decimal mark, if the numbers showed it
    separator: str | None = None  # of a text file
    width: int | None = None  # the number of columns, with those that had no name and no value
    units: dict[str, str] | None = None  # of the columns of numbers that had one
    # If data.shape made an array of the table, the columns that fill a row of it, in order.
    shaped_columns: list[str] = []


@dataclass(frozen=True)
class Examples:
    """A whole data set: the features `x` and the targets `y` of every row."""

    x: Rows
    y: Rows
    test_rows: int = 0  # this many rows at the end are a test set that came with the data
    class_names: tuple[str, ...] = ()  # of an array's integer labels
    notes: tuple[str, ...] = ()  # what reading left out or changed
    style: FileStyle = field(default_factory=FileStyle)
    alphabet: str | None = None  # of plain text: the character that each token stands for
    # The rows came with two axes, and were given a channel as images. They may be sequences.
    has_added_channel: bool = False

    @cached_property
    def fingerprint(self) -> str:
        """A short hash of the values, which tells whether two runs had the same data."""
        digest = hashlib.sha256(str(self.test_rows).encode())
        digest.update((self.alphabet or "").encode())
        for part in _parts(self.x) + _parts(self.y):
            if isinstance(part.dtype, pd.StringDtype):
                digest.update(json.dumps(part.tolist()).encode())
                continue
            values = part
            if isinstance(part.dtype, pd.CategoricalDtype):
                digest.update(repr(part.cat.categories.tolist()).encode())
                values = part.cat.codes
            digest.update(repr(values.shape).encode())
            digest.update(np.ascontiguousarray(values).data)
        return digest.hexdigest()[:16]


def _parts(rows: Rows) -> list[Any]:
    """An array is hashed whole, and a table one column at a time."""
    if isinstance(rows, np.ndarray):
        return [rows]
    return [column for _, column in rows.items()]


def take(rows: Rows, index: Array) -> Rows:
    """Select rows by position, from a table or an array alike."""
    return rows.take(index, axis=0)
