"""Reads a table from any source."""

import csv
import io
import zipfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd
import pyarrow as pa

from harness.data.arrays import MAX_UNPACKED_BYTES, refuse_oversized, unpacked_size
from harness.data.tables.layout import HEAD_ROWS, assemble, find_layout
from harness.data.tables.raw import RawTable, Wanted, name_columns, name_key, tidy
from harness.data.tables.unpacking import unpack
from harness.errors import InputError, suggest
from harness.task.schema import Data

if TYPE_CHECKING:
    from python_calamine import CalamineSheet

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
MAX_PARQUET_VALUES = MAX_UNPACKED_BYTES // 8  # each becomes a float64


def read_table(source: Path | pd.DataFrame, data: Data, wanted: Wanted) -> RawTable:
    """Read a DataFrame, or a file by its ending. A file of any other ending is delimited text."""
    if isinstance(source, pd.DataFrame):
        return _from_frame(source, wanted, "the data")
    ending, content = unpack(source)
    if ending in (".parquet", ".pq"):
        return _read_parquet(content, wanted, source.name)
    if ending in WORKBOOKS:
        return _read_workbook(content, data, wanted, source.name)
    if ending == ".arff":
        return _read_arff(content, wanted, source.name)
    from harness.data.tables.delimited import read_delimited

    return read_delimited(content, data, wanted, source.name)


def _from_frame(frame: pd.DataFrame, wanted: Wanted, place: str) -> RawTable:
    names = [str(name) for name in frame.columns]
    columns = [_from_series(values) for _, values in frame.items()]
    return _from_columns(names, columns, wanted, place)


def _from_series(values: pd.Series) -> pa.ChunkedArray:
    if values.dtype.kind not in "iuf":  # all but integers and floats are read as text
        values = values.astype("string")
    return pa.chunked_array([pa.array(values)])


def _from_columns(
    names: Sequence[str], columns: Sequence[pa.ChunkedArray], wanted: Wanted, place: str
) -> RawTable:
    if not columns or not len(columns[0]):
        raise InputError(f"{place} is empty.")
    return RawTable(place, name_columns(names, columns, keep_empty=wanted.every_row))


def _read_arff(content: bytes, wanted: Wanted, place: str) -> RawTable:
    from scipy.io import arff

    text = content.decode("utf-8-sig", errors="replace")  # a comment may be in any encoding
    try:
        records, description = arff.loadarff(io.StringIO(text, newline=None))
    except StopIteration:
        raise InputError(f"{place} cannot be read as ARFF: it has no @data line.") from None
    except (OSError, ValueError, IndexError, NotImplementedError, csv.Error) as error:
        raise InputError(
            f"{place} cannot be read as ARFF ({error}). Sparse rows, string attributes "
            "and values beyond ASCII are not supported: save such a table as CSV."
        ) from None
    frame = pd.DataFrame(records)
    nominal = [name for name in description if description[name][0] == "nominal"]
    for name in nominal:
        frame[name] = frame[name].str.decode("ascii")
    return replace(_from_frame(frame, wanted, place), categories=[tidy(name) for name in nominal])


def _read_parquet(content: bytes, wanted: Wanted, place: str) -> RawTable:
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(pa.BufferReader(content)) as file:
            value_count = file.metadata.num_rows * file.metadata.num_columns
            if value_count > MAX_PARQUET_VALUES:
                raise InputError(
                    f"{place} unpacks to {value_count:,} values, "
                    f"and the limit is {MAX_PARQUET_VALUES:,}."
                )
            # pandas stores a DataFrame's unnamed index as a column with a name of this form.
            names = [
                name for name in file.schema_arrow.names if not name.startswith("__index_level_")
            ]
            table = file.read(columns=names)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{place} is not a whole Parquet file ({error}).") from None
    return _from_columns(table.column_names, table.columns, wanted, place)


def _read_workbook(content: bytes, data: Data, wanted: Wanted, place: str) -> RawTable:
    sheets = _load_sheets(content, data.sheet, place)
    chosen = max(sheets, key=lambda name: _sheet_rank(sheets[name], wanted))
    rows = []
    for row in sheets[chosen].to_python(skip_empty_area=False):
        rows.append([_cell_text(cell) for cell in row])

    head = rows[: HEAD_ROWS + (data.skip_rows or 0)]
    layout = find_layout(head, data, wanted, place)
    columns = []
    for position in range(layout.width):
        cells = [row[position].strip() or None for row in rows[layout.start :]]
        columns.append(pa.chunked_array([cells], pa.string()))
    notes = []
    if len(sheets) > 1:
        notes.append(f"read the sheet {chosen!r}, of {len(sheets)}; data.sheet chooses another")
    return assemble(columns, replace(layout, notes=notes + layout.notes), place)


def _load_sheets(content: bytes, sheet: str | None, place: str) -> dict[str, "CalamineSheet"]:
    """Load the named sheet, or all of them if none is named."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        if zipfile.is_zipfile(io.BytesIO(content)):
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                refuse_oversized(unpacked_size(archive), place)
        with CalamineWorkbook.from_filelike(io.BytesIO(content)) as book:
            if sheet is not None and sheet not in book.sheet_names:
                raise InputError(
                    f"{place} has no sheet {sheet!r}. {suggest(sheet, book.sheet_names)}"
                )
            names = book.sheet_names if sheet is None else [sheet]
            return {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in names}
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(f"{place} is not a whole workbook ({error}).") from None


def _sheet_rank(sheet: "CalamineSheet", wanted: Wanted) -> tuple[bool, int]:
    """A sheet that names a wanted column near its top ranks highest, and then the largest."""
    top_cells: set[str] = set()
    for row in sheet.to_python(nrows=20):
        top_cells.update(name_key(str(cell)) for cell in row)
    has_wanted_name = any(name_key(name) in top_cells for name in wanted.names)
    return has_wanted_name, sheet.height * sheet.width


def _cell_text(cell: object) -> str:
    """A workbook stores whole numbers as floats, whose ".0" the user never wrote."""
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)
