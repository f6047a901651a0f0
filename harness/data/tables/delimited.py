"""Reads CSV, TSV and the like."""

import codecs
import csv
import io
import itertools
import re
from dataclasses import replace
from pathlib import Path

import charset_normalizer
import clevercsv
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from harness.data.tables.layout import HEAD_ROWS, assemble, find_layout
from harness.data.tables.numbers import is_number
from harness.data.tables.raw import RawTable, Wanted
from harness.errors import InputError
from harness.task.schema import Data

ENCODINGS = [
    "utf_8",
    "utf_32",
    "utf_16",
    "cp1252",
]  # the first that fits: judged by its look, UTF-8 can lose to cp1252
SNIFFED_CHARACTERS = 2**16
NEWLINE = b"\n"


def read_delimited(path: Path, data: Data, wanted: Wanted) -> RawTable:
    content, notes = _as_utf8(path, data.encoding)
    lines = _first_lines(content, data)
    separator = data.separator or _find_separator(lines[data.skip_rows or 0 :])
    if separator == " ":  # columns aligned by runs of spaces
        content = re.sub(rb"(?m)^ | (?=\r?$)", b"", re.sub(rb"[ \t]+", b" ", content))
        lines = _first_lines(content, data)
    elif any(
        f'{separator} "' in line for line in lines
    ):  # a quote counts only at the start of a value
        content = re.sub(
            rb'("[^"]*")|(' + re.escape(separator.encode()) + rb') +(?=")', rb"\1\2", content
        )
        lines = _first_lines(content, data)
    reader = csv.reader(lines, delimiter=separator)
    try:
        head, ends = (
            zip(*((row, reader.line_num) for row in reader), strict=True) if lines else ((), ())
        )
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
            fits = charset_normalizer.from_bytes(
                raw, cp_isolation=ENCODINGS, threshold=100, enable_fallback=False
            )
            match = min(fits, key=lambda fit: ENCODINGS.index(fit.encoding), default=None)
            text, found = (str(match), match.encoding) if match is not None else ("\0", "")
        else:
            text, found = raw.decode(encoding), "utf_8"
    except (LookupError, UnicodeError) as error:
        raise InputError(
            f"{path.name} cannot be read as {encoding} ({error}). Check data.encoding."
        ) from None
    if text[:1000].count("\0") > 2 or text == "\0":
        raise InputError(
            f"{path.name} is not text in UTF-8, UTF-16 or Windows-1252. Set data.encoding, or give the file "
            "its true ending: .parquet, .xlsx or .npz."
        )
    return text.encode().removeprefix(codecs.BOM_UTF8), [f"read as {found}"] * (found != "utf_8")


def _first_lines(content: bytes, data: Data) -> list[str]:
    stream = io.TextIOWrapper(io.BytesIO(content), "utf-8", newline="")
    return list(itertools.islice(stream, HEAD_ROWS + (data.skip_rows or 0)))


def _find_separator(lines: list[str]) -> str:
    sample = "".join(lines[-max(2, SNIFFED_CHARACTERS // max([1, *map(len, lines)])) :]).replace(
        "\0", ""
    )
    dialect = (
        clevercsv.Detector().detect(sample, delimiters=list(",;\t|")) if sample.strip() else None
    )
    found = dialect.delimiter if dialect and dialect.delimiter else max(",;\t|", key=sample.count)
    if found != "\t" and found in sample:
        return found
    # Columns aligned by spaces, perhaps with a tab among them, give more numbers when split at both.
    filled = [line for line in sample.splitlines()[1:] if line.strip()]
    spaced, plain = (
        [next(csv.reader([" ".join(line.split())], delimiter=" ")) for line in filled],
        [line.split(found) for line in filled],
    )
    gain = sum(map(is_number, itertools.chain(*spaced))) - sum(
        map(is_number, itertools.chain(*plain))
    )
    is_aligned = (
        gain >= len(filled)
        and len(set(map(len, spaced))) == 1
        and (found not in sample or "  " in sample)
    )
    return " " if is_aligned else found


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
            pyarrow.csv.ParseOptions(
                delimiter=separator, newlines_in_values=True, invalid_row_handler=odd_row
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                null_values=["", " "],
                strings_can_be_null=True,
            ),
        )
    except pa.ArrowInvalid as error:
        if not ragged:
            raise InputError(
                f"{place} is not a table: {error}. Check it for an unclosed quote."
            ) from None
        row = ragged[0]
        start = re.search(rb"(?m)^" + re.escape(row.text.encode()) + rb"\r?$", content)
        line = f"line {content.count(NEWLINE, 0, start.start()) + 1:,}" if start else "a row"
        raise InputError(
            f"{place} is ragged: {line} has {row.actual_columns} values, not {width}: {row.text[:60]!r}. "
            "Mend that row, or set data.separator."
        ) from None
    if b'"' in content and any(
        pc.any(pc.match_substring(column, "\n")).as_py() for column in table.columns
    ):
        _refuse_stray_quotes(content, separator, place)
    return table.columns, len(comments)


def _refuse_stray_quotes(content: bytes, separator: str, place: str) -> None:
    """A value of several lines may be rows that a stray quote swallowed, which Arrow lets pass."""
    reader, line = (
        csv.reader(io.StringIO(content.decode(), newline=""), delimiter=separator, strict=True),
        0,
    )
    try:
        for _ in reader:
            line = reader.line_num
    except csv.Error:
        raise InputError(
            f"{place} has a stray quote in line {line + 1:,}, which may swallow rows. Mend it."
        ) from None
