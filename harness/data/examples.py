"""Data as it was read, before any split or encoding."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from pydantic import BaseModel

from harness.worker import Array

# A table's columns are float64 or categorical. An array is rows×features, or NHWC.
Rows: TypeAlias = pd.DataFrame | Array


class FileStyle(BaseModel, frozen=True):
    """How the training file was written, for reading rows to predict that are too few to show it."""

    placed_names: list[str] = []  # of all its columns, if it has no header
    decimal: str | None = None


@dataclass(frozen=True)
class Examples:
    x: Rows
    y: Rows
    test_rows: int = 0  # this many rows at the end are a test set that came with the data
    class_names: tuple[str, ...] = ()  # of an array's integer labels
    notes: tuple[str, ...] = ()  # what reading left out or changed
    style: FileStyle = field(default_factory=FileStyle)

    @cached_property
    def fingerprint(self) -> str:
        digest = hashlib.sha256(str(self.test_rows).encode())
        for rows in (self.x, self.y):
            columns: list[Any] = (
                [rows] if isinstance(rows, np.ndarray) else [column for _, column in rows.items()]
            )
            for column in columns:
                if isinstance(column.dtype, pd.CategoricalDtype):
                    digest.update(repr(column.cat.categories.tolist()).encode())
                    column = column.cat.codes
                digest.update(repr(column.shape).encode())
                digest.update(np.ascontiguousarray(column).data)
        return digest.hexdigest()[:16]


def take(rows: Rows, index: Array) -> Rows:
    return rows.take(index, axis=0)
