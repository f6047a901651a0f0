"""Reads a table from any source."""

import zipfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pyarrow as pa

from harness.data.arrays import MAX_UNPACKED_BYTES, refuse_oversized
from harness.data.tables.layout import HEAD_ROWS, assemble, find_layout
from harness.data.tables.raw import RawTable, Wanted, name_key, named
from harness.errors import InputError, suggest
from harness.task.schema import Data

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def read_table(source: Path | pd.DataFrame, data: Data, wanted: Wanted) -> RawTable:
    if isinstance(source, pd.DataFrame):
        return _from_columns(
            "the data",
            [str(name) for name in source.columns],
            [_from_series(own) for _, own in source.items()],
        )
    if source.suffix.lower() in (".parquet", ".pq"):
        return _read_parquet(source)
    if source.suffix.lower() in WORKBOOKS:
        return _read_workbook(source, data, wanted)
    from harness.data.tables.delimited import read_delimited

    return read_delimited(source, data, wanted)


def _from_series(values: pd.Series) -> pa.ChunkedArray:
    return pa.chunked_array(
        [pa.array(values if values.dtype.kind in "iuf" else values.astype("string"))]
    )


def _from_columns(place: str, names: Sequence[str], columns: Sequence[pa.ChunkedArray]) -> RawTable:
    if not columns or not len(columns[0]):
        raise InputError(f"{place} is empty.")
    return RawTable(place, named(names, columns))


def _read_parquet(path: Path) -> RawTable:
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            if (
                values := file.metadata.num_rows * file.metadata.num_columns
            ) > MAX_UNPACKED_BYTES // 8:
                raise InputError(
                    f"{path.name} unpacks to {values:,} values, and the limit is {MAX_UNPACKED_BYTES // 8:,}."
                )
            table = file.read(
                columns=[
                    name
                    for name in file.schema_arrow.names
                    if not name.startswith("__index_level_")
                ]
            )
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path.name} is not a whole Parquet file ({error}).") from None
    return _from_columns(path.name, table.column_names, table.columns)


def _read_workbook(path: Path, data: Data, wanted: Wanted) -> RawTable:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                refuse_oversized(archive, path.name)
        with CalamineWorkbook.from_path(str(path)) as book:
            if data.sheet is not None and data.sheet not in book.sheet_names:
                raise InputError(
                    f"{path.name} has no sheet {data.sheet!r}. {suggest(data.sheet, book.sheet_names)}"
                )
            sheets = {
                name: book.get_sheet_by_name(name, load_merged_cells=False)
                for name in book.sheet_names
                if data.sheet in (None, name)
            }
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(f"{path.name} is not a whole workbook ({error}).") from None

    def fit(name: str) -> tuple[bool, int]:
        cells = {name_key(str(cell)) for row in sheets[name].to_python(nrows=20) for cell in row}
        return bool(cells & set(map(name_key, wanted.names))), sheets[name].height * sheets[
            name
        ].width

    chosen = max(sheets, key=fit)
    rows = [
        [_cell_text(cell) for cell in row]
        for row in sheets[chosen].to_python(skip_empty_area=False)
    ]
    layout = find_layout(rows[: HEAD_ROWS + (data.skip_rows or 0)], data, wanted, path.name)
    columns = [
        pa.chunked_array([[row[at].strip() or None for row in rows[layout.start :]]], pa.string())
        for at in range(layout.width)
    ]
    notes = [f"read the sheet {chosen!r}, of {len(sheets)}; data.sheet chooses another"] * (
        len(sheets) > 1
    )
    return assemble(columns, replace(layout, notes=notes + layout.notes), path.name)


def _cell_text(cell: object) -> str:
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)
