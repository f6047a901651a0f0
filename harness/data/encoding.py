"""From raw rows to scaled float32 features. It is fitted on training rows alone, and is saved with a model."""

import numpy as np
import pandas as pd
from pydantic import BaseModel

from harness.data.examples import FileStyle, Rows
from harness.task.schema import Data
from harness.worker import Array

BLOCK_VALUES = 2**20  # scaling works in float64, a block at a time, so that it costs little memory


class Column(BaseModel, frozen=True):
    """A number is one feature. Two categories are one, 0 or 1. More are one feature each."""

    name: str
    fill: float = 0.0  # for a missing number
    categories: list[str] | None = None

    @property
    def width(self) -> int:
        return 1 if self.categories is None or len(self.categories) == 2 else len(self.categories)

    def encode(self, values: pd.Series) -> Array:
        """A missing or unknown category favours none of the known ones."""
        if self.categories is None:
            return values.fillna(self.fill).to_numpy()[:, None]
        codes = values.cat.set_categories(self.categories).cat.codes.to_numpy()[:, None]
        return (
            np.where(codes < 0, 0.5, codes)
            if len(self.categories) == 2
            else codes == np.arange(self.width)
        )


class Scaling(BaseModel, frozen=True):
    """Along the last axis: by feature, or by channel."""

    offset: list[float] = [0.0]
    divisor: list[float] = [1.0]

    def apply(self, values: Array) -> Array:
        return ((values - np.array(self.offset)) / np.array(self.divisor)).astype(np.float32)

    def undo(self, values: Array) -> Array:
        return values * np.array(self.divisor) + np.array(self.offset)


class Encoding(BaseModel, frozen=True):
    columns: list[Column] = []  # none for arrays and images
    shape: tuple[int, ...]
    scaling: Scaling = Scaling()
    style: FileStyle = FileStyle()
    targets: list[str] = []
    classes: list[str] = []
    target_scaling: Scaling = Scaling()

    def features(self, rows: Rows) -> Array:
        x = np.empty((len(rows), *self.shape), np.float32)
        if isinstance(rows, np.ndarray):
            for block in _blocks(rows):
                x[block] = self.scaling.apply(rows[block])
            return x
        offset, divisor = (
            np.broadcast_to(part, self.shape)
            for part in (self.scaling.offset, self.scaling.divisor)
        )
        by_feature, start = (
            np.empty(x.shape[::-1], np.float32),
            0,
        )  # filled along its rows, which is far quicker
        for column in self.columns:
            own = slice(start, start := start + column.width)
            by_feature[own] = ((column.encode(rows[column.name]) - offset[own]) / divisor[own]).T
        x[:] = by_feature.T
        return x


def fit_encoding(rows: Rows, data: Data) -> Encoding:
    if isinstance(rows, np.ndarray):
        return Encoding(shape=rows.shape[1:], scaling=fit_scaling(rows, data.scale))
    columns = [_fit_column(str(name), values, data.max_categories) for name, values in rows.items()]
    scaling = (
        fit_scaling(np.empty(0), data.scale)
        if data.scale != "standard"
        else _standardize(columns, rows)
    )
    return Encoding(
        columns=columns, shape=(sum(column.width for column in columns),), scaling=scaling
    )


def fit_scaling(values: Array, scale: str) -> Scaling:
    if scale != "standard":
        return Scaling(divisor=[255.0 if scale == "unit" else 1.0])
    values = values.reshape(-1, values.shape[-1])
    mean = values.mean(0, dtype=np.float64)
    spread = np.sqrt(
        sum(np.square(values[block] - mean).sum(0) for block in _blocks(values)) / len(values)
    )
    constant = values.min(0) == values.max(
        0
    )  # its spread is rounding error, and dividing by that would blow it up
    return Scaling(offset=mean.tolist(), divisor=np.where(constant, 1.0, spread).tolist())


def _standardize(columns: list[Column], rows: pd.DataFrame) -> Scaling:
    parts = [
        fit_scaling(column.encode(rows[column.name]), "standard")
        for column in columns
        if column.width
    ]
    return Scaling(
        offset=[value for part in parts for value in part.offset],
        divisor=[value for part in parts for value in part.divisor],
    )


def _fit_column(name: str, values: pd.Series, max_categories: int) -> Column:
    if not isinstance(values.dtype, pd.CategoricalDtype):
        return Column(name=name, fill=float(values.median()) if values.notna().any() else 0.0)
    counts = values.value_counts(sort=False)
    commonest = (
        counts[counts > 0].sort_values(ascending=False, kind="stable").index[:max_categories]
    )
    return Column(name=name, categories=sorted(commonest, key=str.casefold))


def _blocks(values: Array) -> list[slice]:
    rows = max(1, BLOCK_VALUES * len(values) // max(1, values.size))
    return [slice(start, start + rows) for start in range(0, len(values), rows)]
