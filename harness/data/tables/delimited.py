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

# The first of these that fits the file is taken. Going by which text looks the most natural would
# sometimes read UTF-8 as Windows-1252.
ENCODINGS = ["utf_8", "utf_32", "utf_16", "cp1252"]
SEPARATORS = [",", ";", "\t", "|"]
SNIFFED_CHARACTERS = 2**16  # about this much text is searched for the separator


def read_delimited(path: Path, data: Data, wanted: Wanted) -> RawTable:
    """Read a text file, working out its encoding, separator and layout unless `data` sets them."""
    content, notes = _as_utf8(path, data.encoding)
    lines = _first_lines(content, data)
    separator = data.separator or _find_separator(lines[data.skip_rows or 0 :])
    if separator == " ":
        content = _collapse_spaces(content)
        lines = _first_lines(content, data)
    elif any(f'{separator} "' in line for line in lines):
        content = _drop_spaces_before_quotes(content, separator)
        lines = _first_lines(content, data)

    head, start_lines = _parse_head(lines, separator, path.name)
    layout = find_layout(head, data, wanted, path.name)
    text_above_data = "".join(lines[: start_lines[layout.start]])
    body = pa.py_buffer(content).slice(len(text_above_data.encode()))
    columns, comment_count = _parse_body(body, separator, layout.width, path.name, content)
    if comment_count:
        notes.append(f"left out {comment_count} comment line(s)")
    return assemble(columns, replace(layout, notes=notes + layout.notes), path.name)


def _as_utf8(path: Path, encoding: str | None) -> tuple[bytes, list[str]]:
    """Return the file's text as UTF-8, and a note if it was found to be in another encoding."""
    raw = path.read_bytes()
    notes = []
    text = None
    try:
        if encoding is not None:
            text = raw.decode(encoding)
        else:
            match = _detect_encoding(raw)
            if match is not None:
                text = str(match)
                if match.encoding != "utf_8":
                    notes.append(f"read as {match.encoding}")
    except (LookupError, UnicodeError) as error:
        raise InputError(
            f"{path.name} cannot be read as {encoding} ({error}). Check data.encoding."
        ) from None
    if text is None or _looks_binary(text):
        raise InputError(
            f"{path.name} is not text in UTF-8, UTF-16 or Windows-1252. Set data.encoding, "
            "or give the file its true ending: .parquet, .xlsx or .npz."
        )
    return text.encode().removeprefix(codecs.BOM_UTF8), notes


def _detect_encoding(raw: bytes) -> charset_normalizer.CharsetMatch | None:
    matches = charset_normalizer.from_bytes(
        raw, cp_isolation=ENCODINGS, threshold=100, enable_fallback=False
    )
    return min(matches, key=lambda match: ENCODINGS.index(match.encoding), default=None)


def _looks_binary(text: str) -> bool:
    """Text may hold a stray NUL or two, but not many, and not nothing else."""
    return text[:1000].count("\0") > 2 or text == "\0"


def _first_lines(content: bytes, data: Data) -> list[str]:
    stream = io.TextIOWrapper(io.BytesIO(content), "utf-8", newline="")
    return list(itertools.islice(stream, HEAD_ROWS + (data.skip_rows or 0)))


def _collapse_spaces(content: bytes) -> bytes:
    """Leave one space between columns that runs of spaces align, and none at a line's ends."""
    single_spaced = re.sub(rb"[ \t]+", b" ", content)
    return re.sub(rb"(?m)^ | (?=\r?$)", b"", single_spaced)


def _drop_spaces_before_quotes(content: bytes, separator: str) -> bytes:
    """Turn `a, "b"` into `a,"b"`: a parser sees a quote only at the very start of a value."""
    quoted_value = rb'("[^"]*")'  # matched too, so that what is inside quotes stays as it is
    spaces_before_quote = rb"(" + re.escape(separator.encode()) + rb') +(?=")'
    return re.sub(quoted_value + b"|" + spaces_before_quote, rb"\1\2", content)


def _find_separator(lines: list[str]) -> str:
    # Sample the last of the lines, since the first may be a title.
    longest_line = max((len(line) for line in lines), default=1)
    line_count = max(2, SNIFFED_CHARACTERS // longest_line)
    sample = "".join(lines[-line_count:]).replace("\0", "")

    separator = max(SEPARATORS, key=sample.count)
    if sample.strip():
        dialect = clevercsv.Detector().detect(sample, delimiters=SEPARATORS)
        if dialect and dialect.delimiter:
            separator = dialect.delimiter
    if separator != "\t" and separator in sample:
        return separator
    return " " if _is_aligned_by_spaces(sample, separator) else separator


def _is_aligned_by_spaces(sample: str, separator: str) -> bool:
    """Tell whether spaces part the columns, perhaps with a tab among them.

    If they do, splitting at all white space gives rows of one length, and on average at least
    one more number in each row than splitting at the separator does.
    """
    lines = [line for line in sample.splitlines()[1:] if line.strip()]
    split_at_spaces = []
    for line in lines:
        single_spaced = " ".join(line.split())
        split_at_spaces.append(next(csv.reader([single_spaced], delimiter=" ")))
    split_at_separator = [line.split(separator) for line in lines]

    extra_numbers = _count_numbers(split_at_spaces) - _count_numbers(split_at_separator)
    row_lengths = {len(row) for row in split_at_spaces}
    return (
        extra_numbers >= len(lines)
        and len(row_lengths) == 1
        and (separator not in sample or "  " in sample)
    )


def _count_numbers(rows: list[list[str]]) -> int:
    return sum(is_number(cell) for cell in itertools.chain.from_iterable(rows))


def _parse_head(lines: list[str], separator: str, place: str) -> tuple[list[list[str]], list[int]]:
    """Return the rows, and the index of the line at which each starts, followed by the end.

    Rows and lines differ where a quoted value holds a line break.
    """
    reader = csv.reader(lines, delimiter=separator)
    rows = []
    start_lines = [0]
    try:
        for row in reader:
            rows.append(row)
            start_lines.append(reader.line_num)
    except csv.Error as error:
        raise InputError(
            f"{place} is not a table: {error}. Check line {reader.line_num} for an unclosed quote."
        ) from None
    return rows, start_lines


def _parse_body(
    body: pa.Buffer, separator: str, width: int, place: str, content: bytes
) -> tuple[list[pa.ChunkedArray], int]:
    """Return the columns, and the number of comment lines that were left out.

    Every value stays text, so that one piece of code types the columns of every kind of file.
    `content` is the whole file, in which an error's line is looked up.
    """
    if not body.size:
        return [pa.chunked_array([], pa.string()) for _ in range(width)], 0
    names = [str(position) for position in range(width)]
    comments = []
    ragged_rows = []

    def on_row_of_wrong_width(row: pyarrow.csv.InvalidRow) -> str:
        if row.text.lstrip().startswith("#"):
            comments.append(row)
            return "skip"
        is_blank = not row.text.strip(f" \t\xa0{separator}")
        if is_blank:
            return "skip"
        ragged_rows.append(row)
        return "error"

    read_options = pyarrow.csv.ReadOptions(column_names=names, block_size=2**23)
    parse_options = pyarrow.csv.ParseOptions(
        delimiter=separator, newlines_in_values=True, invalid_row_handler=on_row_of_wrong_width
    )
    convert_options = pyarrow.csv.ConvertOptions(
        column_types=dict.fromkeys(names, pa.string()),
        null_values=["", " "],
        strings_can_be_null=True,
    )
    try:
        table = pyarrow.csv.read_csv(body, read_options, parse_options, convert_options)
    except pa.ArrowInvalid as error:
        if ragged_rows:
            raise _ragged_row_error(ragged_rows[0], width, place, content) from None
        raise InputError(
            f"{place} is not a table: {error}. Check it for an unclosed quote."
        ) from None
    if b'"' in content and any(_has_line_break(column) for column in table.columns):
        _refuse_stray_quotes(content, separator, place)
    return table.columns, len(comments)


def _ragged_row_error(
    row: pyarrow.csv.InvalidRow, width: int, place: str, content: bytes
) -> InputError:
    # Arrow gives no line number when it reads on several threads, so search for the row's text.
    match = re.search(rb"(?m)^" + re.escape(row.text.encode()) + rb"\r?$", content)
    where = "a row"
    if match:
        line_number = content.count(b"\n", 0, match.start()) + 1
        where = f"line {line_number:,}"
    return InputError(
        f"{place} is ragged: {where} has {row.actual_columns} values, not {width}: "
        f"{row.text[:60]!r}. Mend that row, or set data.separator."
    )


def _has_line_break(column: pa.ChunkedArray) -> bool:
    return bool(pc.any(pc.match_substring(column, "\n")).as_py())


def _refuse_stray_quotes(content: bytes, separator: str, place: str) -> None:
    """Parse the file again, strictly.

    A value of several lines may really be rows that a stray quote swallowed, which Arrow allows.
    """
    stream = io.StringIO(content.decode(), newline="")
    reader = csv.reader(stream, delimiter=separator, strict=True)
    last_good_line = 0
    try:
        for _ in reader:
            last_good_line = reader.line_num
    except csv.Error:
        raise InputError(
            f"{place} has a stray quote in line {last_good_line + 1:,}, "
            "which may swallow rows. Mend it."
        ) from None
