"""Turns raw rows into scaled float32 features, or into tokens.

An encoding is fitted on the training rows alone, and is saved with a model.
"""

import numpy as np
import pandas as pd
from pydantic import BaseModel

from harness.data.examples import FileStyle, Rows
from harness.data.tokens import checked_tokens
from harness.data.words import FIRST_WORD, count_words, is_text, word_flags, word_tokens
from harness.task.schema import Data
from harness.worker import Array

# Scaling computes in float64. It takes this many values at a time, so that it needs little memory.
BLOCK_VALUES = 2**20


class Column(BaseModel, frozen=True):
    """How one column of a table becomes features.

    Numbers are one feature. Two categories are one feature, 0 or 1. More are one-hot encoded.
    Text has a feature for each of its `words`, unless the model takes them as tokens.
    """

    name: str
    fill: float = 0.0  # replaces a missing number
    categories: list[str] | None = None  # None for a column of numbers or of text
    words: list[str] | None = None  # of a column of text, the commonest first

    @property
    def width(self) -> int:
        """The number of features that the column becomes."""
        if self.words is not None:
            return len(self.words)
        if self.categories is None or len(self.categories) == 2:
            return 1
        return len(self.categories)

    def encode(self, values: pd.Series) -> Array:
        """Return the unscaled features, as rows×width.

        A missing or unknown category is equally far from every known one: it is 0.5 between two
        categories, and all zeros in a one-hot encoding.
        """
        if self.words is not None:
            return word_flags(values, self.words)
        if self.categories is None:
            return values.fillna(self.fill).to_numpy()[:, None]
        known = values.cat.set_categories(self.categories)
        codes = known.cat.codes.to_numpy()[:, None]  # -1 where missing or unknown
        if len(self.categories) == 2:
            return np.where(codes < 0, 0.5, codes)
        return codes == np.arange(self.width)


class Scaling(BaseModel, frozen=True):
    """An offset and a divisor for each feature or channel (the last axis), or one for them all."""

    offset: list[float] = [0.0]
    divisor: list[float] = [1.0]

    def apply(self, values: Array) -> Array:
        """Scale the values, and return them as float32."""
        return ((values - np.array(self.offset)) / np.array(self.divisor)).astype(np.float32)

    def undo(self, values: Array) -> Array:
        """Bring scaled values back to their original units."""
        return values * np.array(self.divisor) + np.array(self.offset)


class Encoding(BaseModel, frozen=True):
    """All that is needed to turn raw rows into a model's input, and its output into answers."""

    columns: list[Column] = []  # empty for arrays and images
    shape: tuple[int, ...]  # of one encoded row
    scaling: Scaling = Scaling()
    style: FileStyle = FileStyle()
    targets: list[str] = []  # the names of a table's target columns
    classes: list[str] = []
    target_scaling: Scaling = Scaling()
    tokens: int | None = None  # the size of the embedding's table, if the model has one
    alphabet: str | None = None  # of plain text: the character that each token stands for

    @property
    def lone_text(self) -> Column | None:
        """The column of text, if that is all that the model takes."""
        if len(self.columns) == 1 and self.columns[0].words is not None:
            return self.columns[0]
        return None

    def features(self, rows: Rows) -> Array:
        """Encode and scale raw rows, as float32. Tokens are not scaled, and are int32."""
        if self.tokens is not None:
            text = self.lone_text
            if text is not None:
                return word_tokens(rows[text.name], text.words or [], context=self.shape[0])
            return checked_tokens(rows, self.tokens)
        x = np.empty((len(rows), *self.shape), np.float32)
        if isinstance(rows, np.ndarray):
            for block in _blocks(rows):
                x[block] = self.scaling.apply(rows[block])
            return x

        offset = np.broadcast_to(self.scaling.offset, self.shape)
        divisor = np.broadcast_to(self.scaling.divisor, self.shape)
        # Filling the transpose writes each feature to contiguous memory, which is far quicker.
        transposed = np.empty(x.shape[::-1], np.float32)
        start = 0
        for column in self.columns:
            span = slice(start, start + column.width)
            encoded = column.encode(rows[column.name])
            transposed[span] = ((encoded - offset[span]) / divisor[span]).T
            start += column.width
        x[:] = transposed.T
        return x


def fit_encoding(rows: Rows, data: Data, tokens: int | None = None) -> Encoding:
    """Learn the features' categories, fill values and scaling from the training rows.

    `tokens` is the size of the embedding's table, if the model has one.
    """
    if tokens is not None and data.text is not None:
        return _fit_word_tokens(rows, data, tokens)
    if tokens is not None:
        names = rows.columns if isinstance(rows, pd.DataFrame) else []
        columns = [Column(name=name) for name in names]
        return Encoding(columns=columns, shape=rows.shape[1:], tokens=tokens)
    if isinstance(rows, np.ndarray):
        return Encoding(shape=rows.shape[1:], scaling=fit_scaling(rows, data.scale))
    columns = [_fit_column(str(name), values, data) for name, values in rows.items()]
    scaling = _standardize(columns, rows) if data.scale == "standard" else _fixed(data.scale)
    feature_count = sum(column.width for column in columns)
    return Encoding(columns=columns, shape=(feature_count,), scaling=scaling)


def _fit_word_tokens(rows: Rows, data: Data, tokens: int) -> Encoding:
    assert isinstance(rows, pd.DataFrame) and data.vocabulary and data.context
    (name,) = rows.columns
    commonest = count_words(rows[name], data.context).most_common(data.vocabulary - FIRST_WORD)
    column = Column(name=name, words=[word for word, _ in commonest])
    return Encoding(columns=[column], shape=(data.context,), tokens=tokens)


def fit_scaling(values: Array, scale: str) -> Scaling:
    """Fit the scaling that a task names: "standard", "unit" or "none"."""
    if scale != "standard":
        return _fixed(scale)
    values = values.reshape(-1, values.shape[-1])
    mean = values.mean(0, dtype=np.float64)
    sum_of_squares = sum(np.square(values[block] - mean).sum(0) for block in _blocks(values))
    deviation = np.sqrt(sum_of_squares / len(values))
    # A constant feature's deviation is zero or rounding error, so it must not be divided by it.
    is_constant = values.min(0) == values.max(0)
    divisor = np.where(is_constant, 1.0, deviation)
    return Scaling(offset=mean.tolist(), divisor=divisor.tolist())


def _fixed(scale: str) -> Scaling:
    """The scalings that do not depend on the data. "unit" takes 8-bit pixels to between 0 and 1."""
    return Scaling(divisor=[255.0 if scale == "unit" else 1.0])


def _standardize(columns: list[Column], rows: pd.DataFrame) -> Scaling:
    offset: list[float] = []
    divisor: list[float] = []
    for column in columns:
        if column.words is not None:  # divided by its deviation, a rare word would drown the rest
            offset += [0.0] * column.width
            divisor += [1.0] * column.width
        elif column.width:
            scaling = fit_scaling(column.encode(rows[column.name]), "standard")
            offset += scaling.offset
            divisor += scaling.divisor
    return Scaling(offset=offset, divisor=divisor)


def _fit_column(name: str, values: pd.Series, data: Data) -> Column:
    if is_text(values):
        words = [word for word, _ in count_words(values).most_common(data.vocabulary)]
        return Column(name=name, words=words)
    if not isinstance(values.dtype, pd.CategoricalDtype):
        median = float(values.median()) if values.notna().any() else 0.0
        return Column(name=name, fill=median)
    counts = values.value_counts(sort=False)
    by_frequency = counts[counts > 0].sort_values(ascending=False, kind="stable")
    commonest = by_frequency.index[: data.max_categories]
    return Column(name=name, categories=sorted(commonest, key=str.casefold))


def _blocks(values: Array) -> list[slice]:
    """Slices of whole rows, with about BLOCK_VALUES values in each."""
    rows = max(1, BLOCK_VALUES * len(values) // max(1, values.size))
    return [slice(start, start + rows) for start in range(0, len(values), rows)]
