import os
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import harness
from harness.data.loading import load_examples
from harness.task.schema import Data
from tests.making import needs_data

HEADER = ["size", "price", "town", "label"]
ROWS = [
    [
        f"{index % 7}.25",
        str(900 + 37 * index),
        ["Zürich", "Oslo", "Bern"][index % 3],
        "no" if index % 4 else "yes",
    ]
    for index in range(30)
]


def text(rows=(HEADER, *ROWS), separator=",", end="\n"):
    """The rows as the text of a delimited file."""
    return "".join(separator.join(row) + end for row in rows)


def with_prices(write_price):
    """The header and the rows, with each price written by the given function of an integer."""
    rows = [HEADER]
    for size, price, town, label in ROWS:
        rows.append([size, write_price(int(price)), town, label])
    return rows


def quoted(row):
    """The row with every cell in quotes."""
    return [f'"{cell}"' for cell in row]


def in_german_style():
    """The table with semicolons, decimal commas and points for thousands."""
    content = text(with_prices(lambda price: f"{price:_}"), separator=";")
    return content.replace(".", ",").replace("_", ".")


def read(content, name="rows.csv", **keys):
    """Write the content to a file, unless it is None, and load that with these keys of [data]."""
    if content is not None:
        Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    keys = {"path": name, "target": "label", **keys}
    return load_examples(Data(**keys), Path(), offline=True)


def assert_is_the_table(examples):
    """Check that the examples hold exactly the values of ROWS."""
    assert examples.x.iloc[:, 0].tolist() == [index % 7 + 0.25 for index in range(30)]
    assert examples.x.iloc[:, 1].tolist() == [900 + 37 * index for index in range(30)]
    assert examples.x.iloc[:, 2].tolist() == [row[2] for row in ROWS]
    assert examples.y.iloc[:, 0].tolist() == [row[3] for row in ROWS]
    assert examples.x.shape == (30, 3)


SAVED_AS = {
    "clean": text(),
    "tabs": text(separator="\t"),
    "spaces": text(separator="   "),
    "spaces and a tab": text(separator="  ").replace("  no", '\t"no"').replace("  yes", '\t"yes"'),
    "semicolons and decimal commas": text(separator=";").replace(".", ","),
    "points for thousands": in_german_style(),
    "commas for thousands": text(with_prices(lambda price: f'"${price:,}"')),
    "a byte-order mark": text().encode("utf-8-sig"),
    "UTF-16": text().encode("utf-16"),
    "Windows-1252": text().encode("cp1252"),
    "CRLF": text(end="\r\n"),
    "a title": "Sales, by town\n\n" + text(),
    "a padded title": "Sales,,,\nMade,2026,,\n,,,\n" + text(),
    "a row of units": text([HEADER, ["m", "EUR", "", ""], *ROWS]),
    "empty rows": text([HEADER, *ROWS[:5], [""], [""] * 4, ["  "], *ROWS[5:], [""]]),
    "a total": text([HEADER, *ROWS, ["Total", "43095", "", ""]]),
    "trailing separators": text(end=",\n"),
    "spaces and quotes": text([quoted(row) for row in (HEADER, *ROWS)], separator=", "),
    "case in names": text([[" SIZE", "Price ", "town", " Label "], *ROWS]),
    "case in labels": text([HEADER, [*ROWS[0][:2], " ZÜRICH", "Yes "], *ROWS[1:]]),
}


@pytest.mark.parametrize("how", SAVED_AS)
def test_a_file_reads_the_same_however_it_was_saved(how):
    assert_is_the_table(read(SAVED_AS[how]))


def test_a_file_with_no_header_keeps_its_first_row():
    assert_is_the_table(read(text(ROWS), target=-1))


def test_parquet_and_excel_read_as_the_csv_does():
    frame = pd.DataFrame(ROWS, columns=HEADER).astype({"size": float, "price": int})
    frame.to_parquet("rows.parquet")
    with pd.ExcelWriter("rows.xlsx") as book:
        pd.DataFrame({"note": range(500)}).to_excel(book, sheet_name="notes")
        frame.to_excel(book, sheet_name="data", index=False, startrow=2, startcol=1)
    assert_is_the_table(read(None, "rows.parquet"))
    assert_is_the_table(read(None, "rows.xlsx"))


def test_markers_leave_a_column_of_numbers_and_other_text_is_reported():
    rows = [list(row) for row in ROWS]
    for index, size in enumerate(["", "NA", "?", "oops"]):
        rows[index][0] = size
    examples = read(text([HEADER, *rows]))
    assert np.isnan(examples.x["size"][:4]).all()
    assert examples.x["size"][4] == 4.25
    assert "1 value(s) such as 'oops' count as missing" in examples.notes[0]


def test_rows_without_a_target_are_left_out_and_counted():
    examples = read(text([HEADER, *ROWS, ["1", "2", "Oslo", ""], ["1", "2", "Oslo", "NA"]]))
    assert_is_the_table(examples)
    assert examples.notes == ("rows.csv: left out 2 row(s) with no value in the target",)


def test_a_test_file_matches_by_name():
    Path("test.csv").write_text(text([row[::-1] for row in (HEADER, *ROWS[20:])], ";"))
    examples = read(text([HEADER, *ROWS[:20]]), test_path="test.csv")
    assert_is_the_table(examples)
    assert examples.test_rows == 10


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "rows.csv is empty"),
        (text([HEADER]), "a header but no rows"),
        (text().replace("label", "lable"), "Did you mean 'lable'?"),
        (text([HEADER, *ROWS[:9], ["1", "2"], *ROWS[9:]]), "line 11 has 2 values, not 4"),
        (text([HEADER, ["1", "2", "x", "no", "5"], *ROWS]), "line 2 has 5 values, not 4"),
        (
            text([HEADER, *ROWS, ["inf", "1", "Oslo", "no"]]),
            "'size' has an infinity, or a number beyond float32, in row 31",
        ),
        (text([HEADER, *ROWS, ["1", "1", "Oslo", '"no'], *ROWS]), "quote"),
        (
            text([HEADER, ["1", "1", '"big', "no"], *ROWS[:3], ["1", "1", '5" disk', "no"], *ROWS]),
            "quote in line 2",
        ),
        (text([["400", "410", "where", "kind"], *ROWS]), "may be names or data"),
        ('n,label\n"1,234",a\n"2,345",b\n', "Set data.decimal"),
        (text(ROWS), "set data.header = true"),
        (bytes(range(256)) * 4, "is not text"),
    ],
    ids=lambda value: repr(value)[-20:],
)
def test_a_bad_or_ambiguous_file_says_why(content, message):
    with pytest.raises(harness.InputError, match=re.escape(message)):
        read(content)


@pytest.mark.parametrize(("decimal", "value"), [(".", 1234), (",", 1.234)])
def test_the_named_key_settles_the_doubt(decimal, value):
    assert read('n,label\n"1,234",a\n"2,345",b\n', decimal=decimal).x["n"][0] == value


@pytest.mark.parametrize("first", [["?", "?", "Oslo", "no"], ["1", "2", "Oslo", "no"]])
def test_a_first_row_whose_categories_recur_is_data(first):
    assert len(read(text([first, *ROWS]), target=-1).y) == 31


def test_classes_that_look_like_amounts_keep_their_names():
    assert read("n,label\n1,3G\n2,4G\n3,3G\n").y["label"].tolist() == ["3G", "4G", "3G"]


def test_utf8_is_never_taken_for_windows_1252():
    rows = [[f"−{index}.5", "ab"[index % 2]] for index in range(60)]  # a Unicode minus sign
    examples = read(text([["n", "label"], *rows]))
    assert examples.x["n"][:2].tolist() == [-0.5, -1.5]


@pytest.mark.parametrize("position", [0, 1, 12, 31])
@pytest.mark.parametrize("comment", ["#1,2,Oslo,no", "# checked, twice, by hand, today", "# ok"])
def test_a_comment_line_is_left_out_whatever_its_width(comment, position):
    rows = [HEADER, *ROWS]
    rows.insert(position, [comment])
    examples = read(text(rows))
    assert_is_the_table(examples)
    assert "left out" in examples.notes[0]


@pytest.mark.parametrize(
    "cells", [["#ff0000", "#00ff00", "red"] * 10, ['"#1"', *"ab" * 10], ["#N/A", *"12" * 10]]
)
def test_a_value_may_start_with_a_hash(cells):
    examples = read(text([["first", "label"], *[[cell, "x"] for cell in cells]]))
    assert len(examples.y) == len(cells)


@pytest.mark.parametrize(
    "messages",
    [
        ['"Soon" she said', "ok", '"never closed', "fine", 'a 5" disk', "ok"],
        ["ok", '"opened here', "fine", 'closed here"', "ok"],
    ],
)
def test_tab_separated_text_need_not_be_quoted(messages):
    content = text([["label", "message"], *[["ham", message] for message in messages]], "\t")
    assert read(content).x["message"].tolist() == messages


@needs_data
def test_the_sms_collection_keeps_every_message():
    file = Path(os.environ["HARNESS_DATA"], "sms.tsv")
    if not file.exists():
        pytest.skip("HARNESS_DATA has no sms.tsv")
    assert len(read(None, str(file), target=0).y) == 5574


def test_tab_separated_text_may_be_quoted():
    content = 'label\tmessage\nham\t"two\nlines"\nham\t"a ""b"""\nspam\tc\n'
    assert read(content).x["message"].tolist() == ["two lines", 'a "b"', "c"]


def test_a_missing_target_says_how_many_columns_it_does_not_list():
    content = text([[f"c{index}" for index in range(21)], ["1"] * 21])
    with pytest.raises(harness.InputError, match=re.escape("c19, and 1 more (the last is c20)")):
        read(content, target=None)
