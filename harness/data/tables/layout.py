"""Finds the table in a sheet or a text file: past any title, with or without a header, and short of any total."""

import functools
import itertools
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from harness.data.tables.numbers import is_marker, is_number, read_number
from harness.data.tables.raw import RawTable, Wanted, name_key, named
from harness.errors import InputError
from harness.task.schema import Data

HEAD_ROWS = 100  # the layout is read from these
Row = Sequence[str]


@dataclass(frozen=True)
class Layout:
    header: Row | None
    start: int  # the first row of data
    width: int
    notes: list[str]
    every_row: bool


def find_layout(head: Sequence[Row], data: Data, wanted: Wanted, place: str) -> Layout:
    rows = {
        index: row
        for index, row in enumerate(head)
        if _filled(row) and index >= (data.skip_rows or 0)
    }
    if not rows:
        raise InputError(f"{place} is empty.")
    lower = list(rows.values())[len(rows) // 2 :]
    width = Counter(len(row) for row in reversed(lower)).most_common(1)[0][0]
    body = [row for row in lower if len(row) == width]
    numeric = [at for at in range(width) if _mostly_numbers([row[at] for row in body])]
    top = next(iter(rows)) if data.skip_rows is not None else _past_title(rows, width, numeric)
    titles = [row for index, row in rows.items() if index < top]
    has_header = data.header
    if has_header is None:
        has_header = _is_header(
            rows[top], [row for index, row in rows.items() if index > top], numeric, wanted, place
        )
    if not has_header and (
        doubtful := [row for row in titles if _filled(row) > 1 and is_number(row[0])]
    ):
        raise InputError(
            f"{place} starts with {_shown(doubtful[0])}, which may be a title or a ragged row. Set data.skip_rows."
        )
    # Units, or a second line of names.
    below = (index for index in rows if index > top and not wanted.every_row)
    captions = list(
        itertools.takewhile(lambda index: has_header and _is_caption(rows[index], numeric), below)
    )
    notes = [f"left out {_shown(row)}, above the table" for row in titles]
    notes += [f"left out {_shown(rows[index])}, a second heading" for index in captions]
    notes += ["the first row is data, so columns are named by their places"] * (not has_header)
    return Layout(
        rows[top] if has_header else None,
        max([top, *captions]) + has_header,
        width,
        notes,
        wanted.every_row,
    )


def assemble(columns: Sequence[pa.ChunkedArray], layout: Layout, place: str) -> RawTable:
    """From the text cells below the header, where an empty cell is null."""
    header, notes = list(layout.header or ()), list(layout.notes)
    unnamed = columns[len(header) :] if header else []
    if any(map(str.strip, header[layout.width :])) or any(
        column.null_count < len(column) for column in unnamed
    ):
        raise InputError(
            f"{place} is ragged: its header has {len(header)} names, but its rows have {layout.width} values. "
            "Mend the header, or set data.separator or data.skip_rows."
        )
    table = pa.table(list(columns), names=list(map(str, range(len(columns)))))
    if all(column.null_count for column in columns):
        filled = functools.reduce(pc.or_, map(pc.is_valid, columns)).to_numpy()
        table = table.filter(
            np.logical_or.accumulate(filled[::-1])[::-1] if layout.every_row else filled
        )
    if len(table) > 2 and not layout.every_row and _is_total(table):
        notes.append(
            f"left out the last row, {_shown([column[-1].as_py() or '' for column in table.columns])}, a total"
        )
        table = table.slice(0, len(table) - 1)
    if not len(table):
        raise InputError(f"{place} has a header but no rows.")
    names = (header + [""] * layout.width)[: layout.width]
    return RawTable(place, named(names, table.columns), bool(header), notes)


def _filled(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _mostly_numbers(cells: list[str]) -> bool:
    cells = [cell for cell in cells if not is_marker(cell)]
    return 2 * sum(map(is_number, cells)) > len(cells)


def _counts(row: Row, numeric: list[int]) -> tuple[int, int]:
    """How many numbers, and how many words, the row has in the columns of numbers."""
    cells = [row[at] for at in numeric if at < len(row) and not is_marker(row[at])]
    numbers = sum(map(is_number, cells))
    return numbers, len(cells) - numbers


def _past_title(rows: dict[int, Row], width: int, numeric: list[int]) -> int:
    """The first of the fullest rows that come before any data."""

    def is_data(row: Row) -> bool:
        numbers, words = _counts(row, numeric)
        return len(row) == width and numbers > words and (2 * _filled(row) > width or numbers > 1)

    leading = list(itertools.takewhile(lambda index: not is_data(rows[index]), rows))[:20]
    full = [index for index in leading if _filled(rows[index]) > 1 or width == 1]
    if not numeric:  # there is no telling where the data starts
        return next((index for index in full if 2 * _filled(rows[index]) > width), next(iter(rows)))
    fullest = max(
        full, key=lambda index: _filled(rows[index]) * (len(rows[index]) >= width - 1), default=None
    )
    if fullest is not None and (
        len(rows[fullest]) >= width - 1 or 2 * _filled(rows[fullest]) > width
    ):
        return fullest
    return list(rows)[min(len(leading), len(rows) - 1)]


def _is_header(row: Row, rest: list[Row], numeric: list[int], wanted: Wanted, place: str) -> bool:
    numbers, words = _counts(row, numeric)
    keys = {name_key(name) for name in wanted.names if not is_number(name)}
    if keys & set(map(name_key, row)) or words > numbers:
        return True
    below = [[other[at].strip() for other in rest if at < len(other)] for at in range(len(row))]
    texts = [at for at, cell in enumerate(row) if at not in numeric and cell.strip()]
    if not words and any(row[at].strip() in below[at] for at in texts):  # a category, seen again
        return False
    if not numbers:
        return not any(
            row[at].strip() for at in numeric if at < len(row)
        )  # a marker such as ? is no name
    # Names may be numbers too: 0, 1, 2, or years, or wavelengths.
    values = {
        at: found[0] for at in numeric if at < len(row) and (found := read_number(row[at], "."))
    }
    counting = len(values) > 2 and all(
        after - before == 1 for before, after in itertools.pairwise(values.values())
    )
    if counting and len(values) > 4:
        return True
    is_foreign = any(len(set(below[at])) <= len(rest) / 10 for at in texts)
    is_far = (
        len(rest) > 10 and values and all(_is_far(value, below[at]) for at, value in values.items())
    )
    if words or is_foreign or is_far or (counting and rest and values[min(values)] == 0):
        raise InputError(
            f"{place} starts with {_shown(row)}, which may be names or data. Set data.header = true or false."
        )
    return False


def _is_far(value: float, cells: list[str]) -> bool:
    others = [found[0] for cell in cells if (found := read_number(cell, "."))]
    return bool(others) and not 2 * min(others) - max(others) <= value <= 2 * max(others) - min(
        others
    )


def _is_caption(row: Row, numeric: list[int]) -> bool:
    numbers, words = _counts(row, numeric)
    return not numbers and words > 0 and (words > 1 or _filled(row) == words)


def _is_total(table: pa.Table) -> bool:
    for column in table.columns:
        if label := column[-1].as_py():
            is_named = re.fullmatch(
                r"(grand )?totals?:?|sum|summe|gesamt", label.strip().casefold()
            )
            return bool(is_named) and pc.sum(pc.equal(column, label)).as_py() == 1
    return False


def _shown(row: Row) -> str:
    return repr(", ".join(cell.strip() for cell in row if cell.strip())[:50])
