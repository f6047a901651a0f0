"""Data as it was read, before any split or encoding."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from harness.worker import Array

# A table's columns are float64 or categorical. An array is rows×features, or NHWC.
Rows: TypeAlias = pd.DataFrame | Array


@dataclass(frozen=True)
class Examples:
    x: Rows
    y: Rows
    test_rows: int = 0  # this many rows at the end are a test set that came with the data
    class_names: tuple[str, ...] = ()  # of an array's integer labels
    notes: tuple[str, ...] = ()  # what reading left out or changed
    placed_names: tuple[str, ...] = ()  # of all the file's columns, where it has no header

    @cached_property
    def fingerprint(self) -> str:
        digest = hashlib.sha256(str(self.test_rows).encode())
        for rows in (self.x, self.y):
            columns: list[Any] = [rows] if isinstance(rows, np.ndarray) else [column for _, column in rows.items()]
            for column in columns:
                if isinstance(column.dtype, pd.CategoricalDtype):
                    digest.update(repr(column.cat.categories.tolist()).encode())
                    column = column.cat.codes
                digest.update(repr(column.shape).encode())
                digest.update(np.ascontiguousarray(column).data)
        return digest.hexdigest()[:16]


def take(rows: Rows, index: Array) -> Rows:
    return rows.take(index, axis=0)
