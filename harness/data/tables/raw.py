"""A table as it was read: named columns, not yet typed."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import pyarrow as pa

from harness.errors import InputError, suggest
from harness.task.schema import ColumnName


@dataclass(frozen=True)
class Wanted:
    """What the reader's caller knows."""

    names: Sequence[str] = ()  # of columns that it will ask for, which mark the header beyond doubt
    every_row: bool = (
        False  # True where answers must line up with rows, so that none may be left out
    )


@dataclass(frozen=True)
class RawTable:
    place: str  # how messages name it
    columns: dict[str, pa.ChunkedArray]
    has_header: bool = True
    notes: list[str] = field(default_factory=list)

    def find(self, name: ColumnName) -> str:
        """By name, whatever its case and spaces, or by position from 0."""
        names = list(self.columns)
        for spelling in (str, name_key) if isinstance(name, str) else ():
            if matches := [own for own in names if spelling(own) == spelling(str(name))]:
                if matches[1:]:
                    raise InputError(
                        f"{self.place} has both {matches[0]!r} and {matches[1]!r}. Spell {name!r} as one of them."
                    )
                return matches[0]
        if isinstance(name, int) and -len(names) <= name < len(names):
            if str(name) in names and names[name] != str(name):
                raise InputError(
                    f"{self.place} has a column named {name}, and another at that position. "
                    f"Count from the end: {names.index(str(name)) - len(names)} is the one so named."
                )
            return names[name]
        if str(name) in names:
            return str(name)
        if isinstance(name, int):
            raise InputError(
                f"{self.place} has {len(names)} columns, so none is at position {name}. The first is 0."
            )
        if not self.has_header:
            raise InputError(
                f"{self.place} has no column {name!r}, and its first row looks like data, not names. "
                "Give a position (-1 is the last), or set data.header = true."
            )
        one = " If it has more than one column, set data.separator." * (len(names) == 1)
        raise InputError(f"{self.place} has no column {name!r}. {suggest(name, names)}{one}")


def tidy(text: str) -> str:
    """One spelling for what looks the same."""
    return " ".join(unicodedata.normalize("NFC", text).replace("\0", "").split())


def name_key(name: str) -> str:
    return tidy(name).casefold().replace("_", "").replace(" ", "")


def named(names: Sequence[str], columns: Sequence[pa.ChunkedArray]) -> dict[str, pa.ChunkedArray]:
    """A column with no name goes by its place. One with no values either is only a trailing separator."""
    table, seen = {}, Counter[str]()
    for place, (name, column) in enumerate(zip(map(tidy, names), columns, strict=True), 1):
        if name or column.null_count < len(column):
            name = name or f"{'unnamed' if any(names) else 'column'}{place}"
            seen[name] += 1
            table[name + f" ({seen[name]})" * (seen[name] > 1)] = column
    return table
