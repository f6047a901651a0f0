"""Types each column as numbers or as categories, and says what that changed."""

from collections import Counter
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from harness.data.tables.numbers import MISSING, find_decimal, is_marker, is_number, read_number
from harness.data.tables.raw import RawTable, tidy
from harness.errors import InputError
from harness.task.schema import Data
from harness.worker import Array

Kind = Literal["number", "category", "any", "target"]  # the last two are worked out from the values
SAMPLE = 300  # of a column's values: enough to see what it is not
MANY_VALUES = 10_000  # more distinct texts than this are no categories, and are not worth tidying
_PLAIN = {".": r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$", ",": r"^[-+]?\d+(,\d+)?([eE][-+]?\d+)?$"}


@dataclass(frozen=True)
class Typed:
    frame: pd.DataFrame  # of float64 and categorical columns
    notes: list[str]
    decimal: str | None  # where the numbers showed it


def type_columns(
    table: RawTable, kinds: Mapping[str, Kind], data: Data, usual_decimal: str | None = None
) -> Typed:
    columns = {name: _as_text_or_number(table.columns[name]) for name in kinds}
    samples = {
        name: _sample(column) for name, column in columns.items() if pa.types.is_string(column.type)
    }
    numeric = {
        name
        for name, sample in samples.items()
        if kinds[name] != "category" and 2 * sum(map(is_number, sample)) >= len(sample)
    }
    texts = (text for name in sorted(numeric) for text in samples[name])
    decimal = data.decimal or find_decimal(texts, table.place, usual_decimal)
    kinds = {
        **kinds,
        **{name: "category" for name in samples if name not in numeric and kinds[name] != "number"},
    }
    typists = [
        _Typist(f"{table.place}: {name!r}", kind, decimal or ".", data)
        for name, kind in kinds.items()
    ]
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        typed = dict(zip(kinds, pool.map(_Typist.type, typists, columns.values()), strict=True))
    notes = [
        f"{name!r} {note}"
        for name, typist in zip(kinds, typists, strict=True)
        for note in typist.notes
    ]
    return Typed(
        pd.DataFrame(typed, copy=False),
        ["numbers have decimal commas"] * (decimal == ",") + notes,
        decimal,
    )


def _as_text_or_number(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if (
        pa.types.is_integer(column.type)
        or pa.types.is_floating(column.type)
        or pa.types.is_decimal(column.type)
    ):
        return column.cast(pa.float64(), safe=False)
    try:
        return column.cast(pa.string())
    except pa.ArrowException:  # lists and bytes
        return pa.chunked_array(
            [[None if value is None else str(value) for value in column.to_pylist()]], pa.string()
        )


def _sample(column: pa.ChunkedArray) -> list[str]:
    filled = column.drop_null()
    texts = (
        [
            filled[int(index)].as_py()
            for index in np.unique(np.linspace(0, len(filled) - 1, SAMPLE).astype(int))
        ]
        if len(filled)
        else []
    )
    return [text for text in texts if not is_marker(text)]


@dataclass
class _Typist:
    place: str
    kind: Kind
    decimal: str
    data: Data
    notes: list[str] = field(default_factory=list)

    def type(self, column: pa.ChunkedArray) -> Array | pd.Categorical:
        if not pa.types.is_string(column.type):
            return (
                self._categories(column.cast(pa.string()))
                if self.kind == "category"
                else self._finite(column.to_numpy())
            )
        numbers = None if self.kind == "category" else self._numbers(column)
        return self._categories(column) if numbers is None else self._finite(numbers)

    def _numbers(self, column: pa.ChunkedArray) -> Array | None:
        """Arrow reads the plain ones. Only the distinct others go through Python."""
        if self.decimal == ".":
            try:
                return column.cast(pa.float64()).to_numpy()
            except pa.ArrowInvalid:
                column = pc.utf8_trim_whitespace(column)
        plain = pc.match_substring_regex(column, _PLAIN[self.decimal])
        values = np.array(
            pc.replace_substring(pc.if_else(plain, column, None), ",", ".")
            .cast(pa.float64())
            .to_numpy()
        )
        others = pc.invert(plain).fill_null(False)
        codes, texts = pd.factorize(column.filter(others).to_pandas())
        counts, written = (
            np.bincount(codes, minlength=len(texts)),
            [text for text in texts if not is_marker(text)],
        )
        readings = {text: read_number(text, self.decimal) for text in written}
        if (
            not any(readings.values()) and np.isnan(values).all()
        ):  # a column in the other style than the file's
            readings = {
                text: read_number(text, "," if self.decimal == "." else ".") for text in written
            }
        units = Counter(found[1] for found in readings.values() if found and found[1])
        unit = units.most_common(1)[0][0] if units else ""
        # A unit is on all the numbers or none: 12a among plain numbers is no number.
        if unit and unit[0].isalpha() and 2 * np.isfinite(values).sum() > len(codes):
            unit = ""
        if self.kind == "target" and unit[:1].isalpha() and len(texts) <= self.data.max_categories:
            return None  # classes such as 3G and 4G
        read = {
            text: found[0] for text, found in readings.items() if found and found[1] in ("", unit)
        }
        values[others.to_numpy()] = np.array([read.get(text, np.nan) for text in texts], float)[
            codes
        ]

        odd = {
            text: int(count)
            for text, count in zip(texts, counts, strict=True)
            if text in readings and text not in read
        }
        if odd and self.kind != "number" and not self._are_stray(sum(odd.values()), values):
            self.notes.append(
                f"mixes numbers with text such as {next(iter(odd))[:30]!r}, so it is categories (see data.numbers)"
            )
            return None
        if odd:
            self.notes.append(
                f"is numbers, so {sum(odd.values()):,} value(s) such as {next(iter(odd))[:30]!r} "
                "count as missing (see data.categories)"
            )
        self.notes += [f"is numbers, in {unit}"] * bool(unit)
        return values

    def _are_stray(self, odd: int, values: Array) -> bool:
        numbers = values[~np.isnan(values)]
        return odd <= max(1, 0.02 * len(numbers)) or (
            odd <= len(numbers) / 4 and len(np.unique(numbers)) > self.data.max_categories
        )

    def _finite(self, values: Array) -> Array:
        if (beyond := np.abs(values) > np.finfo(np.float32).max).any():
            raise InputError(
                f"{self.place} has an infinity, or a number beyond float32, in row {beyond.argmax() + 1:,}. "
                "Mend it, leave it blank, or add the column to data.drop."
            )
        return values

    def _categories(self, column: pa.ChunkedArray) -> pd.Categorical:
        codes, distinct = pd.factorize(column.to_pandas())
        if len(distinct) > MANY_VALUES:
            return pd.Categorical.from_codes(codes, distinct, validate=False)
        texts, counts = (
            [_label(text) for text in distinct],
            np.bincount(codes + 1, minlength=len(distinct) + 1)[1:],
        )
        key = str if self.data.match_case else str.casefold
        spellings: dict[str, str] = {}  # the commonest of each
        for index in np.argsort(-counts, kind="stable"):
            if texts[index].casefold() not in MISSING:
                spellings.setdefault(key(texts[index]), texts[index])
        if merged := next((text for text in texts if spellings.get(key(text), text) != text), None):
            self.notes.append(
                f"counts {merged[:30]!r} as {spellings[key(merged)][:30]!r} (see data.match_case)"
            )
        places = {name: place for place, name in enumerate(sorted(spellings))}
        recoded = np.array([*(places.get(key(text), -1) for text in texts), -1])[codes]
        return pd.Categorical.from_codes(
            recoded, pd.Index([spellings[name] for name in places], dtype="str")
        )


def _label(text: str) -> str:
    """1.0 and 1 are one label."""
    text = tidy(text)
    return text[:-2] if text.endswith(".0") and text[:-2].lstrip("-").isdecimal() else text
