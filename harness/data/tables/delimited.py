"""Reads CSV, TSV and the like."""

import codecs
import csv
import io
import itertools
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import charset_normalizer
import clevercsv
import pyarrow as pa
import pyarrow.csv

from harness.data.tables.layout import HEAD_ROWS, assemble, find_layout
from harness.data.tables.raw import RawTable
from harness.errors import InputError
from harness.task.schema import Data

ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
SNIFFED_CHARACTERS = 2**16
NEWLINE = b"\n"


def read_delimited(path: Path, data: Data, wanted: Sequence[str]) -> RawTable:
    content, notes = _as_utf8(path, data.encoding)
    lines = _first_lines(content, data)
    separator = data.separator or _find_separator(lines[data.skip_rows or 0 :])
    if separator == " ":  # columns aligned by runs of spaces
        content = re.sub(rb"(?m)^ | (?=\r?$)", b"", re.sub(rb"[ \t]+", b" ", content))
        lines = _first_lines(content, data)
    elif any(f'{separator} "' in line for line in lines):  # a quote counts only at the start of a value
        content = re.sub(rb'("[^"]*")|(' + re.escape(separator.encode()) + rb') +(?=")', rb"\1\2", content)
        lines = _first_lines(content, data)
    reader = csv.reader(lines, delimiter=separator)
    try:
        head, ends = zip(*((row, reader.line_num) for row in reader), strict=True) if lines else ((), ())
    except csv.Error as error:
        raise InputError(
            f"{path.name} is not a table: {error}. Check line {reader.line_num} for an unclosed quote."
        ) from None
    layout = find_layout(head, data, wanted, path.name)
    skipped = (0, *ends)[layout.start]
    body = pa.py_buffer(content).slice(len("".join(lines[:skipped]).encode()))
    columns, comments = _parse(body, separator, layout.width, path.name, content)
    notes += [f"left out {comments} comment line(s)"] * (comments > 0)
    return assemble(columns, replace(layout, notes=notes + layout.notes), path.name)


def _as_utf8(path: Path, encoding: str | None) -> tuple[bytes, list[str]]:
    raw = path.read_bytes()
    try:
        if encoding is None:
            match = charset_normalizer.from_bytes(
                raw, cp_isolation=ENCODINGS, threshold=1, preemptive_behaviour=False
            ).best()
            text, found = (str(match), match.encoding) if match is not None else ("\0", "")
        else:
            text, found = raw.decode(encoding), "utf_8"
    except (LookupError, UnicodeError) as error:
        raise InputError(f"{path.name} cannot be read as {encoding} ({error}). Check data.encoding.") from None
    if text[:1000].count("\0") > 2 or text == "\0":
        raise InputError(
            f"{path.name} is not text in UTF-8, UTF-16 or Windows-1252. Set data.encoding, or give the file "
            "its true ending: .parquet, .xlsx or .npz."
        )
    return text.encode().removeprefix(codecs.BOM_UTF8), [f"read as {found}"] * (found not in ("utf_8", "ascii"))


def _first_lines(content: bytes, data: Data) -> list[str]:
    stream = io.TextIOWrapper(io.BytesIO(content), "utf-8", newline="")
    return list(itertools.islice(stream, HEAD_ROWS + (data.skip_rows or 0)))


def _find_separator(lines: list[str]) -> str:
    sample = "".join(lines[-max(2, SNIFFED_CHARACTERS // max([1, *map(len, lines)])) :]).replace("\0", "")
    dialect = clevercsv.Detector().detect(sample, delimiters=list(",;\t|")) if sample.strip() else None
    if dialect and dialect.delimiter:
        return dialect.delimiter
    present = max(",;\t|", key=sample.count)
    widths = {len(line.split()) for line in lines[1:] if line.strip()}
    return " " if present not in sample and len(widths) == 1 and widths != {1} else present


def _parse(
    body: pa.Buffer, separator: str, width: int, place: str, content: bytes
) -> tuple[list[pa.ChunkedArray], int]:
    """Every value as text, so that one piece of code types the columns of every kind of file."""
    names, comments, ragged = list(map(str, range(width))), [], []

    def odd_row(row: pyarrow.csv.InvalidRow) -> str:
        if row.text.lstrip().startswith("#"):
            comments.append(row)
        elif row.text.strip(f" \t\xa0{separator}"):
            ragged.append(row)
            return "error"
        return "skip"

    if not body.size:
        return [pa.chunked_array([], pa.string())] * width, 0
    try:
        table = pyarrow.csv.read_csv(
            body,
            pyarrow.csv.ReadOptions(column_names=names, block_size=2**23),
            pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=True, invalid_row_handler=odd_row),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()), null_values=["", " "], strings_can_be_null=True
            ),
        )
    except pa.ArrowInvalid as error:
        if not ragged:
            raise InputError(f"{place} is not a table: {error}. Check it for an unclosed quote.") from None
        row = ragged[0]
        start = re.search(rb"(?m)^" + re.escape(row.text.encode()) + rb"\r?$", content)
        line = f"line {content.count(NEWLINE, 0, start.start()) + 1:,}" if start else "a row"
        raise InputError(
            f"{place} is ragged: {line} has {row.actual_columns} values, not {width}: {row.text[:60]!r}. "
            "Mend that row, or set data.separator."
        ) from None
    if content.count(b'"') % 2 and any("\n" in (column[-1].as_py() or "") for column in table.columns if len(column)):
        raise InputError(f"{place} has a quote that is never closed, and that swallows the rows after it. Close it.")
    return table.columns, len(comments)
