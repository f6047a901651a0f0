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
    """What the caller needs from a table, which helps the reader to find its layout."""

    # Columns that the caller will ask for. A row that holds one of these names is the header.
    names: Sequence[str] = ()
    # True where answers must line up with the file's rows, so that no row may be left out.
    every_row: bool = False


@dataclass(frozen=True)
class RawTable:
    """Named columns of Arrow values, with notes on what reading them left out or changed."""

    place: str  # what messages call the table, such as its file's name
    columns: dict[str, pa.ChunkedArray]
    has_header: bool = True
    notes: list[str] = field(default_factory=list)
    width: int | None = None  # the file's columns, with those that `name_columns` dropped
    separator: str | None = None  # of a text file
    categories: Sequence[str] = ()  # the columns that the file itself declares as such

    def find(self, name: ColumnName) -> str:
        """Return the exact name of the column that a user means.

        Text is matched whatever its case, spaces and underscores. An integer is a position from 0.
        """
        if isinstance(name, int):
            return self._find_by_position(name)
        return self._find_by_name(name)

    def _find_by_name(self, name: str) -> str:
        if name in self.columns:
            return name
        matches = [column for column in self.columns if name_key(column) == name_key(name)]
        if len(matches) == 1:
            return matches[0]
        if matches:
            raise InputError(
                f"{self.place} has both {matches[0]!r} and {matches[1]!r}. "
                f"Spell {name!r} as one of them."
            )
        if not self.has_header:
            raise InputError(
                f"{self.place} has no column {name!r}, "
                "and its first row looks like data, not names. "
                "Give a position (-1 is the last), or set data.header = true."
            )
        message = f"{self.place} has no column {name!r}. {suggest(name, self.columns)}"
        if len(self.columns) == 1:
            message += " If it has more than one column, set data.separator."
        raise InputError(message)

    def _find_by_position(self, position: int) -> str:
        """The integer may also be a column's name, such as a year."""
        names = list(self.columns)
        as_name = str(position)
        if -len(names) <= position < len(names):
            if as_name in names and names[position] != as_name:
                from_end = names.index(as_name) - len(names)
                raise InputError(
                    f"{self.place} has a column named {position}, and another at that position. "
                    f"Count from the end: {from_end} is the one so named."
                )
            return names[position]
        if as_name in names:
            return as_name
        raise InputError(
            f"{self.place} has {len(names)} columns, so none is at position {position}. "
            "The first is 0."
        )


def tidy(text: str) -> str:
    """Normalize Unicode and white space, so that texts which look the same are equal."""
    return " ".join(unicodedata.normalize("NFC", text).replace("\0", "").split())


def name_key(name: str) -> str:
    """Reduce a column's name to what is compared: no case, no spaces and no underscores."""
    return tidy(name).casefold().replace("_", "").replace(" ", "")


def name_columns(
    names: Sequence[str], columns: Sequence[pa.ChunkedArray], *, keep_empty: bool
) -> dict[str, pa.ChunkedArray]:
    """Give every column a name. A repeated name gets a number, and a blank one the position.

    A column with neither a name nor any value comes from a trailing separator, and is dropped.
    `keep_empty` is for rows to predict, which may be too few to show a column's rare values.
    """
    prefix = "unnamed" if any(names) else "column"
    table = {}
    seen = Counter[str]()
    for position, (written, column) in enumerate(zip(names, columns, strict=True), start=1):
        name = tidy(written)
        if not name:
            if column.null_count == len(column) and not keep_empty:
                continue
            name = f"{prefix}{position}"
        seen[name] += 1
        if seen[name] > 1:
            name = f"{name} ({seen[name]})"
        table[name] = column
    return table
