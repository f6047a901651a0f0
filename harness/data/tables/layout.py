"""Finds the table in a sheet or a text file.

It may lie below a title, may lack a header, and may end in a row of totals. Most of the evidence
comes from the columns of numbers: a row with words in those columns is not data.
"""

import functools
import itertools
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from harness.data.tables.numbers import is_missing_marker, is_number, read_number
from harness.data.tables.raw import RawTable, Wanted, name_columns, name_key
from harness.errors import InputError
from harness.task.schema import Data

HEAD_ROWS = 100  # the layout is worked out from this many rows at the top
MAX_TITLE_ROWS = 20  # the header is looked for among this many rows that are not blank
_TOTAL_LABEL = re.compile(r"(grand )?totals?:?|sum|summe|gesamt")
Row = Sequence[str]


@dataclass(frozen=True)
class Layout:
    """Where the table lies among a file's rows."""

    header: Row | None
    start: int  # the index of the first row of data
    width: int  # the number of columns
    notes: list[str]
    every_row: bool  # as in Wanted: no row of data may be left out


def find_layout(head: Sequence[Row], data: Data, wanted: Wanted, place: str) -> Layout:
    """Work out the layout from a file's first rows. Raise InputError where it is ambiguous."""
    rows = {}  # by index in `head`, without the blank and the skipped ones
    for index, row in enumerate(head):
        if _count_filled(row) and index >= (data.skip_rows or 0):
            rows[index] = row
    if not rows:
        raise InputError(f"{place} is empty.")
    width, numeric = _width_and_numeric_columns(list(rows.values()))

    # The table's top row is its header or, if it has none, its first row of data.
    top = min(rows) if data.skip_rows is not None else _find_top_row(rows, width, numeric, wanted)
    titles = [row for index, row in rows.items() if index < top]
    below = {index: row for index, row in rows.items() if index > top}
    has_header = data.header
    if has_header is None:
        has_header = _is_header(rows[top], list(below.values()), numeric, wanted, place)

    notes = [f"left out {_shown(row)}, above the table" for row in titles]
    if not has_header:
        _refuse_titles_like_data(titles, place)
        notes.append("the first row is data, so columns are named by their places")
        return Layout(None, top, width, notes, wanted.every_row)

    start = top + 1
    if not wanted.every_row:
        for index, row in below.items():
            if not _is_second_heading(row, numeric):
                break
            notes.append(f"left out {_shown(row)}, a second heading")
            start = index + 1
    return Layout(rows[top], start, width, notes, wanted.every_row)


def assemble(columns: Sequence[pa.ChunkedArray], layout: Layout, place: str) -> RawTable:
    """Name the columns, and leave out blank rows and a final total.

    `columns` hold the text of the cells from the first row of data on. An empty cell is null.
    """
    header = list(layout.header or ())
    notes = list(layout.notes)
    if header:
        _refuse_ragged_header(header, columns, layout.width, place)
    table = pa.table(list(columns), names=[str(position) for position in range(len(columns))])
    table = _without_blank_rows(table, only_at_end=layout.every_row)
    if len(table) > 2 and not layout.every_row and _ends_in_total(table):
        last_row = [column[-1].as_py() or "" for column in table.columns]
        notes.append(f"left out the last row, {_shown(last_row)}, a total")
        table = table.slice(0, len(table) - 1)
    if not len(table):
        raise InputError(f"{place} has a header but no rows.")
    names = header[: layout.width]
    while len(names) < layout.width:
        names.append("")
    named = name_columns(names, table.columns, keep_empty=layout.every_row)
    return RawTable(place, named, bool(header), notes, layout.width)


def _refuse_ragged_header(
    header: Row, columns: Sequence[pa.ChunkedArray], width: int, place: str
) -> None:
    """The header and the rows may differ in length only by blank cells."""
    has_extra_names = any(name.strip() for name in header[width:])
    has_extra_values = any(column.null_count < len(column) for column in columns[len(header) :])
    if has_extra_names or has_extra_values:
        raise InputError(
            f"{place} is ragged: its header has {len(header)} names, "
            f"but its rows have {width} values. "
            "Mend the header, or set data.separator or data.skip_rows."
        )


def _refuse_titles_like_data(titles: list[Row], place: str) -> None:
    """Above a table with no header, a row that starts with a number may be damaged data."""
    for row in titles:
        if _count_filled(row) > 1 and is_number(row[0]):
            raise InputError(
                f"{place} starts with {_shown(row)}, which may be a title or a ragged row. "
                "Set data.skip_rows."
            )


def _without_blank_rows(table: pa.Table, *, only_at_end: bool) -> pa.Table:
    if any(column.null_count == 0 for column in table.columns):
        return table  # that column has a value in every row
    is_filled = [pc.is_valid(column) for column in table.columns]
    keep = functools.reduce(pc.or_, is_filled).to_numpy()
    if only_at_end:  # keep every row that has a filled row at or after it
        keep = np.logical_or.accumulate(keep[::-1])[::-1]
    return table.filter(keep)


def _width_and_numeric_columns(rows: list[Row]) -> tuple[int, list[int]]:
    """Return the number of columns, and the positions of those that hold numbers.

    Only the lower half of the rows counts, since titles and the header are in the upper half.
    """
    lower_half = rows[len(rows) // 2 :]
    widths = Counter(len(row) for row in reversed(lower_half))  # a tie goes to the later row
    width, _count = widths.most_common(1)[0]
    full_rows = [row for row in lower_half if len(row) == width]
    numeric = []
    for position in range(width):
        cells = [row[position] for row in full_rows if not is_missing_marker(row[position])]
        if sum(map(is_number, cells)) > len(cells) / 2:
            numeric.append(position)
    return width, numeric


def _count_filled(row: Row) -> int:
    return len([cell for cell in row if cell.strip()])


def _count_wanted(row: Row, wanted: Wanted) -> int:
    """How many of the wanted names the row holds. A name that is a number could be data."""
    wanted_keys = {name_key(name) for name in wanted.names if not is_number(name)}
    return len(wanted_keys & {name_key(cell) for cell in row})


def _cells_at(row: Row, positions: list[int]) -> dict[int, str]:
    """The row's cells at those of the positions that it is long enough to have."""
    return {position: row[position] for position in positions if position < len(row)}


def _count_numbers_and_words(row: Row, numeric: list[int]) -> tuple[int, int]:
    """How many numbers, and how many words, the row has in the columns of numbers."""
    cells = [cell for cell in _cells_at(row, numeric).values() if not is_missing_marker(cell)]
    numbers = sum(map(is_number, cells))
    return numbers, len(cells) - numbers


def _is_data(row: Row, width: int, numeric: list[int]) -> bool:
    numbers, words = _count_numbers_and_words(row, numeric)
    if len(row) != width or numbers <= words:
        return False
    # A single number in a mostly empty row may be part of a title, such as its year.
    return numbers > 1 or _count_filled(row) > width / 2


def _find_top_row(rows: dict[int, Row], width: int, numeric: list[int], wanted: Wanted) -> int:
    """The index of the first row below any title.

    That is the row above the data with the most wanted names, or else the first of the fullest
    such rows or, failing that, the first row of data.
    """
    above_data: list[int] = []
    for index, row in rows.items():
        if len(above_data) == MAX_TITLE_ROWS or _is_data(row, width, numeric):
            break
        above_data.append(index)
    # A row with a single cell is a title, unless the table has a single column.
    candidates = [index for index in above_data if _count_filled(rows[index]) > 1 or width == 1]

    def is_mostly_filled(index: int) -> bool:
        return _count_filled(rows[index]) > width / 2

    def spans_table(index: int) -> bool:
        return len(rows[index]) >= width - 1  # a column of row labels may have no name

    def fullness(index: int) -> int:
        return _count_filled(rows[index]) if spans_table(index) else 0

    def rank(index: int) -> tuple[int, int]:
        return _count_wanted(rows[index], wanted), fullness(index)

    named = [
        index for index in candidates if spans_table(index) and _count_wanted(rows[index], wanted)
    ]
    if named:
        return max(named, key=rank)
    if not numeric:  # with no column of numbers, nothing shows where the data starts
        for index in candidates:
            if is_mostly_filled(index):
                return index
        return min(rows)
    if candidates:
        fullest = max(candidates, key=fullness)
        if spans_table(fullest) or is_mostly_filled(fullest):
            return fullest
    remaining = list(rows)[len(above_data) :]
    return remaining[0] if remaining else max(rows)


def _is_header(row: Row, rest: list[Row], numeric: list[int], wanted: Wanted, place: str) -> bool:
    """Tell whether the top row holds names, given the rows below it. Raise InputError if unsure."""
    if _count_wanted(row, wanted):
        return True
    numbers, words = _count_numbers_and_words(row, numeric)
    if words > numbers:
        return True

    below = [_column_cells(rest, position) for position in range(len(row))]
    text_positions = [
        position for position, cell in enumerate(row) if position not in numeric and cell.strip()
    ]
    # A text that comes again further down its column is a category, not a name.
    text_recurs = any(row[position].strip() in below[position] for position in text_positions)
    if text_recurs and not words:
        return False
    numeric_cells = _cells_at(row, numeric)
    if not numbers:
        # Each of these cells is blank or a marker such as "?", and a marker is not a name.
        return not any(cell.strip() for cell in numeric_cells.values())

    # The row has numbers, but names may be numbers too: 0, 1, 2, or years, or wavelengths.
    values = {}
    for position, cell in numeric_cells.items():
        number = read_number(cell, ".")
        if number:
            values[position] = number.value
    sequence = list(values.values())
    steps = {after - before for before, after in itertools.pairwise(sequence)}
    counts_up = len(sequence) > 2 and steps == {1}
    if counts_up and len(sequence) > 4:
        return True

    # Each of these hints at names, but is too weak to decide.
    counts_from_zero = counts_up and len(rest) > 0 and sequence[0] == 0
    is_above_few_categories = any(
        len(set(below[position])) <= len(rest) / 10 for position in text_positions
    )
    all_are_outliers = (
        len(rest) > 10
        and len(values) > 0
        and all(_is_outlier(value, below[position]) for position, value in values.items())
    )
    if words or counts_from_zero or is_above_few_categories or all_are_outliers:
        raise InputError(
            f"{place} starts with {_shown(row)}, which may be names or data. "
            "Set data.header = true or false."
        )
    return False


def _column_cells(rows: list[Row], position: int) -> list[str]:
    return [row[position].strip() for row in rows if position < len(row)]


def _is_outlier(value: float, cells: list[str]) -> bool:
    """Tell whether the value is outside the cells' range by more than the width of that range."""
    readings = [read_number(cell, ".") for cell in cells]
    others = [number.value for number in readings if number]
    if not others:
        return False
    low = min(others)
    high = max(others)
    return not 2 * low - high <= value <= 2 * high - low


def _is_second_heading(row: Row, numeric: list[int]) -> bool:
    """Tell whether a row under the header holds units, or a second line of names."""
    numbers, words = _count_numbers_and_words(row, numeric)
    if numbers or not words:
        return False
    # A single word beside other values is more likely a bad value in a row of data.
    return words > 1 or _count_filled(row) == words


def _ends_in_total(table: pa.Table) -> bool:
    """Tell whether the last row starts with a label such as "Total" that no other row has."""
    for column in table.columns:
        label = column[-1].as_py()
        if not label:
            continue
        if not _TOTAL_LABEL.fullmatch(label.strip().casefold()):
            return False
        return pc.sum(pc.equal(column, label)).as_py() == 1
    return False


def _shown(row: Row) -> str:
    """The start of a row, quoted for a message."""
    text = ", ".join(cell.strip() for cell in row if cell.strip())
    return repr(text[:50])
