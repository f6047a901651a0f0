"""Types each column as numbers, categories or text, and says what that changed."""

from collections import Counter
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from harness.data.examples import FileStyle
from harness.data.tables.numbers import (
    MISSING,
    Number,
    find_decimal,
    is_missing_marker,
    is_number,
    read_number,
)
from harness.data.tables.raw import RawTable, name_key, tidy
from harness.data.tables.units import commonest_unit, refuse_mixed_units
from harness.errors import InputError
from harness.task.schema import Data, Marker
from harness.worker import Array

# A column of the kind "any" or "target" gets its type from its values.
Kind = Literal["number", "category", "text", "any", "target"]
SAMPLE_SIZE = 300  # this many values are enough to rule out that a column is numbers
# A column with more distinct texts than this is free text, whose spellings are not worth merging.
MAX_TIDIED_VALUES = 10_000
# Numbers with no unit and no grouped digits, by decimal mark.
_PLAIN_NUMBER = {
    ".": r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$",
    ",": r"^[-+]?\d+(,\d+)?([eE][-+]?\d+)?$",
}


@dataclass(frozen=True)
class TypedTable:
    """A table whose columns are all float64, categorical or text."""

    frame: pd.DataFrame
    notes: list[str]  # what typing changed
    decimal: str | None  # the decimal mark, if it is known
    units: dict[str, str]  # of the columns of numbers that have one


def type_columns(
    table: RawTable, kinds: Mapping[str, Kind], data: Data, trained_on: FileStyle | None = None
) -> TypedTable:
    """Convert each column in `kinds` to numbers, to categories or to text.

    `trained_on` settles what rows to predict are too few to show: the decimal mark and the units.
    """
    markers = {name: _markers_of(name, table, data) for name in kinds}
    columns = {name: _as_text_or_number(table.columns[name]) for name in kinds}
    for name, column in columns.items():
        if pa.types.is_string(column.type) or kinds[name] == "category":
            columns[name] = _without_markers(column, markers[name])

    # A sample of each text column shows whether it may be numbers, and with which decimal mark.
    kinds = dict(kinds)
    number_texts = []
    for name in sorted(columns):
        if not pa.types.is_string(columns[name].type) or kinds[name] in ("category", "text"):
            continue
        sample = _sample(columns[name])
        if sum(map(is_number, sample)) >= len(sample) / 2:
            number_texts += sample
        elif kinds[name] != "number":
            kinds[name] = "category"
    usual_decimal = trained_on.decimal if trained_on else None
    decimal = data.decimal or find_decimal(number_texts, table.place, usual_decimal)

    converters = {
        name: _ColumnConverter(
            f"{table.place}: {name!r}", kind, decimal or ".", data, markers[name]
        )
        for name, kind in kinds.items()
    }
    if trained_on and trained_on.units is not None:
        for name, converter in converters.items():
            converter.unit = trained_on.units.get(name, "")
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        converted = pool.map(_ColumnConverter.convert, converters.values(), columns.values())
        typed_columns = dict(zip(columns, converted, strict=True))

    notes = []
    if decimal == ",":
        notes.append("numbers have decimal commas")
    for name, converter in converters.items():
        notes += [f"{name!r} {note}" for note in converter.notes]
    units = {name: converter.unit for name, converter in converters.items() if converter.unit}
    return TypedTable(pd.DataFrame(typed_columns, copy=False), notes, decimal, units)


def _markers_of(name: str, table: RawTable, data: Data) -> list[Marker]:
    """The values that data.missing gives for this column."""
    if not isinstance(data.missing, dict):
        return data.missing or []
    markers = []
    for key, values in data.missing.items():
        is_spelt_otherwise = key not in table.columns and name_key(key) == name_key(name)
        if key == name or is_spelt_otherwise:
            markers += values
    return markers


def _without_markers(column: pa.ChunkedArray, markers: list[Marker]) -> pa.ChunkedArray:
    """Blank the cells that are written as a marker is, so that they do not sway the type."""
    if not markers:
        return column
    labels = {_tidy_label(str(marker)).casefold() for marker in markers}
    texts = column.cast(pa.string())
    distinct = pc.unique(texts).drop_null().to_pylist()
    spellings = [text for text in distinct if _tidy_label(text).casefold() in labels]
    return pc.if_else(pc.is_in(texts, pa.array(spellings, pa.string())), None, column)


def _as_text_or_number(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if (
        pa.types.is_integer(column.type)
        or pa.types.is_floating(column.type)
        or pa.types.is_decimal(column.type)
    ):
        return column.cast(pa.float64(), safe=False)
    try:
        return column.cast(pa.string())
    except pa.ArrowException:  # Arrow cannot cast lists, or bytes that are not UTF-8
        texts = [None if value is None else str(value) for value in column.to_pylist()]
        return pa.chunked_array([texts], pa.string())


def _sample(column: pa.ChunkedArray) -> list[str]:
    """Evenly spaced values of a text column, without the missing ones."""
    filled = column.drop_null()
    if not len(filled):
        return []
    indices = np.unique(np.linspace(0, len(filled) - 1, SAMPLE_SIZE).astype(int))
    texts = [filled[int(index)].as_py() for index in indices]
    return [text for text in texts if not is_missing_marker(text)]


@dataclass
class _ColumnConverter:
    """Converts one column, and collects notes on what that changed."""

    place: str
    kind: Kind
    decimal: str
    data: Data
    markers: list[Marker]
    unit: str | None = None  # known from training, or else found by `convert`; "" for none
    notes: list[str] = field(default_factory=list)

    def convert(self, column: pa.ChunkedArray) -> Array | pd.Categorical | pd.Series:
        """Return the column as float64 numbers, as categories or as text."""
        if self.kind == "text":
            return column.cast(pa.string()).fill_null("").to_pandas().astype("string")
        if self.kind == "category":
            return self._categories(column.cast(pa.string()))
        numbers = self._numbers(column) if pa.types.is_string(column.type) else column.to_numpy()
        if numbers is None:
            return self._categories(column)
        # A number can be written in more ways than its marker is, such as -200,0 or -2e2.
        readings = [read_number(str(marker), ".") for marker in self.markers]
        marker_values = [number.value for number in readings if number and not number.unit]
        if marker_values:
            numbers = np.where(np.isin(numbers, marker_values), np.nan, numbers)
        return self._checked_finite(numbers)

    def _numbers(self, column: pa.ChunkedArray) -> Array | None:
        """Read a text column as numbers. Return None if it proves to be categories.

        Arrow reads the plain numbers, which is quick. Python reads each distinct other text once.
        """
        if self.decimal == ".":
            try:
                return column.cast(pa.float64()).to_numpy()
            except pa.ArrowInvalid:
                column = pc.utf8_trim_whitespace(column)
        is_plain = pc.match_substring_regex(column, _PLAIN_NUMBER[self.decimal])
        plain_texts = pc.replace_substring(pc.if_else(is_plain, column, None), ",", ".")
        values = np.array(plain_texts.cast(pa.float64()).to_numpy())  # a copy that can be written

        is_other = pc.invert(is_plain).fill_null(False)
        codes, other_texts = pd.factorize(column.filter(is_other).to_pandas())
        readings = self._read_texts(list(other_texts), plain_values=values)

        numbers = [number for number in readings.values() if number]
        units = Counter(number.unit for number in numbers if number.unit)
        plain_count = np.isfinite(values).sum()
        has_mostly_plain = plain_count > len(codes) / 2
        unit = self.unit or commonest_unit(units, has_mostly_plain)

        is_lettered = unit[:1].isalpha() or (
            not unit and not plain_count and any(number.multiplier for number in numbers)
        )
        if self.kind == "target" and is_lettered and len(other_texts) <= self.data.max_categories:
            return None  # classes such as 3G and 4G, or 5k and 10k
        if self.kind != "number":
            has_plain = plain_count > 0 or any(not number.unit for number in numbers)
            refuse_mixed_units(units, has_plain, self.place)

        other_values = np.full(len(other_texts), np.nan)
        row_counts = np.bincount(codes, minlength=len(other_texts))
        unreadable = {}  # each text that is neither a number nor a marker, with its count of rows
        for index, text in enumerate(other_texts):
            number = readings.get(text)
            if number and number.unit in ("", unit):
                other_values[index] = number.value
            elif text in readings:
                unreadable[text] = int(row_counts[index])
        values[is_other.to_numpy()] = other_values[codes]

        if unreadable:
            example = next(iter(unreadable))[:30]
            count = sum(unreadable.values())
            if self.kind != "number" and not self._are_few(count, values):
                self.notes.append(
                    f"mixes numbers with text such as {example!r}, "
                    "so it is categories (see data.numbers)"
                )
                return None
            self.notes.append(
                f"is numbers, so {count:,} value(s) such as {example!r} "
                "count as missing (see data.categories)"
            )
        for text, number in readings.items():
            if number and number.multiplier:
                self.notes.append(f"has multipliers: {text.strip()!r} is {number.value:,.10g}")
                break
        if unit:
            self.notes.append(f"is numbers, in {unit}")
        self.unit = unit
        return values

    def _read_texts(self, texts: list[str], plain_values: Array) -> dict[str, Number | None]:
        """Try to read each text as a number, apart from the markers for a missing value."""
        texts = [text for text in texts if not is_missing_marker(text)]
        has_plain = not np.isnan(plain_values).all()
        decimal = self.decimal
        readings = {text: read_number(text, decimal) for text in texts}
        if not has_plain and not any(readings.values()):
            # Nothing is a number with the file's decimal mark, so this column may use the other.
            decimal = "," if decimal == "." else "."
            readings = {text: read_number(text, decimal) for text in texts}

        # A K or an M on every number is a unit, as in 300K. Among others, it is a multiplier.
        units = {number.unit for number in readings.values() if number}
        if has_plain:
            units.add("")
        if self.unit is not None:
            units.add(self.unit)
        letters = {unit for unit in units if unit.isalpha()}
        if len(units) > 1 and letters and letters <= {"K", "M"} and self.unit not in letters:
            return {text: read_number(text, decimal, abbreviated=True) for text in texts}
        return readings

    def _are_few(self, unreadable: int, values: Array) -> bool:
        """Tell whether so few values are unreadable that the column still counts as numbers."""
        numbers = values[~np.isnan(values)]
        if unreadable <= max(1, 0.02 * len(numbers)):
            return True
        # Allow more of them where the numbers are too varied to be categories.
        return unreadable <= len(numbers) / 4 and len(np.unique(numbers)) > self.data.max_categories

    def _checked_finite(self, values: Array) -> Array:
        is_too_large = np.abs(values) > np.finfo(np.float32).max
        if is_too_large.any():
            row = is_too_large.argmax() + 1
            raise InputError(
                f"{self.place} has an infinity, or a number beyond float32, in row {row:,}. "
                "Mend it, leave it blank, or add the column to data.drop."
            )
        return values

    def _categories(self, column: pa.ChunkedArray) -> pd.Categorical:
        """Read a text column as sorted categories, each under its commonest spelling."""
        codes, distinct = pd.factorize(column.to_pandas())  # the code of a null is -1
        if len(distinct) > MAX_TIDIED_VALUES:
            return pd.Categorical.from_codes(codes, distinct, validate=False)
        texts = [_tidy_label(text) for text in distinct]
        counts = np.bincount(codes[codes >= 0], minlength=len(distinct))

        key = str if self.data.match_case else str.casefold
        spellings: dict[str, str] = {}
        for index in np.argsort(-counts, kind="stable"):  # the commonest first
            text = texts[index]
            if text.casefold() not in MISSING:
                spellings.setdefault(key(text), text)
        respelled = [text for text in texts if spellings.get(key(text), text) != text]
        if respelled:
            example = respelled[0]
            self.notes.append(
                f"counts {example[:30]!r} as {spellings[key(example)][:30]!r} (see data.match_case)"
            )

        sorted_keys = sorted(spellings)
        code_of_key = {name: code for code, name in enumerate(sorted_keys)}
        new_codes = [code_of_key.get(key(text), -1) for text in texts]
        new_codes.append(-1)  # a null's code, -1, indexes this last entry, and so stays -1
        categories = pd.Index([spellings[name] for name in sorted_keys], dtype="str")
        return pd.Categorical.from_codes(np.array(new_codes)[codes], categories)


def _tidy_label(text: str) -> str:
    """Tidy the text, and drop the ".0" of a whole number, so that 1.0 and 1 are one label."""
    text = tidy(text)
    whole = text.removesuffix(".0")
    return whole if whole.lstrip("-").isdecimal() else text
