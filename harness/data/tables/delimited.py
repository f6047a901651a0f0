"""Reads CSV, TSV and the like."""

import codecs
import csv
import io
import itertools
import re
from dataclasses import replace

import charset_normalizer
import clevercsv
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from harness.data.tables.layout import HEAD_ROWS, assemble, find_layout
from harness.data.tables.numbers import is_missing_marker, is_number
from harness.data.tables.raw import RawTable, Wanted
from harness.errors import InputError
from harness.task.schema import Data

# The first of these that fits the file is taken. Going by which text looks the most natural would
# sometimes read UTF-8 as Windows-1252.
ENCODINGS = ["utf_8", "utf_32", "utf_16", "cp1252"]
SEPARATORS = [",", ";", "\t", "|"]
SNIFFED_CHARACTERS = 2**16  # about this much text is searched for the separator
# Where more of the rows than this start with "#", it is part of their text, as in #ff0000.
MAX_COMMENT_SHARE = 0.1


def read_delimited(raw: bytes, data: Data, wanted: Wanted, place: str) -> RawTable:
    """Read a text file, working out its encoding, separator and layout unless `data` sets them."""
    encoding = data.encoding or _detect_encoding(raw)
    content = _as_utf8(raw, encoding, place)
    notes = [] if encoding in (data.encoding, "utf_8") else [f"read as {encoding}"]
    lines = _first_lines(content, data)
    separator = data.separator or _detect_separator(lines[data.skip_rows or 0 :])
    is_quoted = separator != "\t" or _has_quoted_tab_values(content)
    if not is_quoted:
        notes.append("its quotes do not pair up, so they are read as text")
    elif separator == " ":
        content = _collapse_spaces(content)
    elif any(f'{separator} "' in line for line in lines):
        content = _drop_spaces_before_quotes(content, separator)

    lines = _first_lines(content, data)
    head, start_lines = _parse_head(lines, separator, is_quoted, place)
    layout = find_layout(head, data, wanted, place)
    text_above_data = "".join(lines[: start_lines[layout.start]])
    body = pa.py_buffer(content).slice(len(text_above_data.encode()))
    table, comment_count = _parse_body(body, separator, is_quoted, layout.width, place, content)
    if not wanted.every_row:
        rows = _without_full_width_comments(table, content, separator)
        comment_count += len(table) - len(rows)
        table = rows
    if comment_count:
        notes.append(f"left out {comment_count} comment line(s)")
    layout = replace(layout, notes=notes + layout.notes)
    return replace(assemble(table.columns, layout, place), separator=separator)


def _detect_encoding(raw: bytes) -> str:
    matches = charset_normalizer.from_bytes(raw, cp_isolation=ENCODINGS, threshold=100)
    return min((match.encoding for match in matches), key=ENCODINGS.index, default="utf_8")


def _as_utf8(raw: bytes, encoding: str, place: str) -> bytes:
    try:
        text = raw.decode(encoding)
        if text[:1000].count("\0") > 2:  # text may hold a stray NUL or two
            raise UnicodeError("it has NUL characters")
    except (LookupError, UnicodeError) as error:
        raise InputError(
            f"{place} is not text in {encoding} ({error}). Set data.encoding, "
            "or give the file its true ending, such as .parquet, .xlsx, .npz or .gz."
        ) from None
    return text.encode().removeprefix(codecs.BOM_UTF8)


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


def _detect_separator(lines: list[str]) -> str:
    # Sample the last of the lines, since the first may be a title.
    longest_line = max((len(line) for line in lines), default=1)
    line_count = max(2, SNIFFED_CHARACTERS // longest_line)
    sample = "".join(lines[-line_count:]).replace("\0", "")
    dialect = clevercsv.Detector().detect(sample, delimiters=SEPARATORS)
    separator = (dialect and dialect.delimiter) or ","  # a single column has none
    if separator != "\t" and separator in sample:
        return separator
    # The detector cannot tell spaces between columns from those in a name or a date.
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


def _parse_head(
    lines: list[str], separator: str, is_quoted: bool, place: str
) -> tuple[list[list[str]], list[int]]:
    """Return the rows, and the index of the line at which each starts, followed by the end.

    Rows and lines differ where a quoted value holds a line break.
    """
    reader = csv.reader(lines, delimiter=separator, quotechar='"' if is_quoted else None)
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
    body: pa.Buffer, separator: str, is_quoted: bool, width: int, place: str, content: bytes
) -> tuple[pa.Table, int]:
    """Return the rows, and the number of comment lines that were left out.

    Every value stays text, so that one piece of code types the columns of every kind of file.
    `content` is the whole file, in which an error's line is looked up.
    """
    names = [str(position) for position in range(width)]
    if not body.size:
        return pa.table({name: pa.array([], pa.string()) for name in names}), 0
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
        delimiter=separator,
        quote_char='"' if is_quoted else False,
        newlines_in_values=True,
        invalid_row_handler=on_row_of_wrong_width,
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
    # A value of several lines may really be rows that a stray quote swallowed, which Arrow allows.
    if b'"' in content and any(_has_line_break(column) for column in table.columns):
        line = _find_stray_quote(content, separator)
        if line is not None:
            raise InputError(
                f"{place} has a stray quote in line {line:,}, which may swallow rows. Mend it."
            )
    return table, len(comments)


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


def _has_quoted_tab_values(content: bytes) -> bool:
    """Tell whether quotes enclose values. Many programs write tab-separated text without any."""
    if re.search(rb'\t"[^"\n]*\n', content):
        # The quote runs past its line's end, which it cannot if every line is a whole row.
        tab_counts = {line.count(b"\t") for line in content.splitlines() if line}
        if len(tab_counts) == 1:
            return False
    return _find_stray_quote(content, "\t") is None


def _find_stray_quote(content: bytes, separator: str) -> int | None:
    """Parse the file strictly, and return the number of the line at which that fails, if any."""
    if b'"' not in content:
        return None
    stream = io.StringIO(content.decode(), newline="")
    reader = csv.reader(stream, delimiter=separator, skipinitialspace=True, strict=True)
    last_good_line = 0
    try:
        for _ in reader:
            last_good_line = reader.line_num
    except csv.Error:
        return last_good_line + 1
    return None


def _without_full_width_comments(table: pa.Table, content: bytes, separator: str) -> pa.Table:
    """Leave out the comment lines that parse as rows, such as a row that was commented out."""
    first_column = table.column(0)
    if not pc.any(pc.match_substring_regex(first_column, r"^\s*#")).as_py():
        return table
    # The table no longer shows quotes, and a quoted "#" starts no comment. Nor does #N/A.
    line_start = rf"(?:^|[\r\n])( *#[^\r\n{re.escape(separator)}]*)"
    cells = [
        cell for cell in re.findall(line_start, content.decode()) if not is_missing_marker(cell)
    ]
    is_comment = pc.is_in(first_column, pa.array(cells, pa.string()))
    rows = table.filter(pc.invert(is_comment))
    are_few = len(table) - len(rows) <= max(1, MAX_COMMENT_SHARE * len(table))
    other_cells = rows.column(0).drop_null()[:HEAD_ROWS].to_pylist()
    are_among_numbers = sum(map(is_number, other_cells)) > len(other_cells) / 2
    return rows if are_few or are_among_numbers else table
