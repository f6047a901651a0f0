"""Data as it was read, before any split or encoding."""

import hashlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from harness.worker import Array

Rows = pd.DataFrame | Array  # a table's columns are float64 or categorical; an array is rows×features or NHWC


@dataclass(frozen=True)
class Examples:
    x: Rows
    y: Rows
    test_rows: int = 0  # this many rows at the end are a test set that came with the data
    class_names: tuple[str, ...] = ()  # of an array's integer labels
    notes: tuple[str, ...] = ()  # what reading left out or changed

    @cached_property
    def fingerprint(self) -> str:
        digest = hashlib.sha256(str(self.test_rows).encode())
        for rows in (self.x, self.y):
            for column in [rows] if isinstance(rows, np.ndarray) else (column for _, column in rows.items()):
                if isinstance(column.dtype, pd.CategoricalDtype):
                    digest.update(repr(column.cat.categories.tolist()).encode())
                    column = column.cat.codes
                digest.update(repr(column.shape).encode())
                digest.update(np.ascontiguousarray(column).data)
        return digest.hexdigest()[:16]


def take(rows: Rows, index: Array) -> Rows:
    return rows.take(index, axis=0)
