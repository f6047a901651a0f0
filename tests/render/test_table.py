import csv
import io
import re
from pathlib import Path

import pytest

import harness
from benchmarks import publish
from harness import Results
from tests.making import ROOT, record, rows_of, store


def table(records, **options):
    return harness.report(Results(records), **options)


def test_ratios_are_paired_and_close_backends_are_tied():
    drift = [1, 1.5, 2, 1.2, 1.7]
    factors = {"a": [1] * 5, "b": [1.02, 0.99, 1.01, 0.98, 1.03], "c": [1.1] * 5}
    records = []
    for backend, by_repeat in factors.items():
        for repeat, factor in enumerate(by_repeat):
            records.append(record(backend, drift[repeat] * factor, repeat))
    rows = rows_of(table(records))
    assert [row["× fastest"].endswith("tied") for row in rows] == [True, True, False]
    assert rows[0]["train (s)"].startswith("1.50 (")


@pytest.mark.parametrize(
    ("seconds", "ratios"),
    [
        (1, ["1.00 too few runs", "1.00 too few runs"]),
        (1.2, ["1.00 too few runs", "1.20 too few runs"]),
        (2, ["1.00 fastest in one run", "2.00"]),
    ],
)
def test_one_run_is_labelled_and_names_no_winner_by_a_small_margin(seconds, ratios):
    text = table([record("a"), record("b", seconds)])
    assert [row["× fastest"] for row in rows_of(text)] == ratios
    assert "One run has no interval" in text


def test_the_columns_on_request():
    history = [
        {"epoch": epoch + 1, "test_accuracy": value}
        for epoch, value in enumerate([0.5, 0.8, 0.9, 0.9])
    ]
    tuned = record(epoch_seconds=[1.1, 0.1, 0.1, 0.1], compile_seconds=1.0, history=history)
    stock = record(seconds=4.4, mode="stock", history=history[:1])
    stock_row, row = rows_of(table([stock, tuned], columns="all", target_accuracy=0.8))
    assert row["gain on stock"] == "3.14"
    assert row["samples/s"] == "1,000"
    assert row["to 0.8 (s)"] == "1.20"
    assert stock_row["to 0.8 (s)"] == "never"
    assert row["gain in a step"] == "11.0"
    assert row["pays after (steps)"] == "10"  # a second, at 0.1 s saved in each step


def test_a_sweep_says_where_the_winner_changes():
    times = {("a", 8): 1, ("b", 8): 2, ("a", 64): 2, ("b", 64): 1}
    text = table(
        record(name, seconds, settings={"n": size}) for (name, size), seconds in times.items()
    )
    assert "the winner changes: a at n=8; b at n=64." in text


def test_unlike_work_and_other_versions_are_never_pooled():
    records = [
        record(backend_version="1"),
        record(seconds=9, backend_version="2"),
        record(seconds=0.1, threads=1),
    ]
    rows = rows_of(table(records))
    assert [(row["setting"], row["backend"], row["× fastest"]) for row in rows] == [
        ("threads=1", "a", "1.00"),
        ("threads=2", "a 1", "1.00 fastest in one run"),
        ("threads=2", "a 2", "9.00"),
    ]


def test_noise_gets_one_warning():
    assert "Warning" not in table(record(repeat=k, other_load=0.1) for k in range(3))
    assert table(record(name, other_load=1.5) for name in "ab").count("the machine was busy") == 1
    assert table(record(name, 1 + k, k) for name in "ab" for k in range(3)).count("spread by") == 1


def test_users_text_stays_text():
    (row,) = rows_of(table([record(task="a|b <script>\x1b[0m")]))
    assert row["task"] == r"a\|b &lt;script> \[0m"
    (row,) = csv.DictReader(io.StringIO(table([record(task="=1+1")], format="csv")))
    assert row["task"] == "'=1+1"


def test_markdown_links_its_charts():
    text = harness.report(store("in", [record()]), out="report/README.md", charts="report/charts")
    (link,) = re.findall(r"!\[.*\]\((.*)\)", text)
    assert Path("report", link).read_text().startswith("<svg")


def test_the_published_tables_match_their_records():
    results = harness.load(publish.RESULTS / "records")
    page = (publish.RESULTS / "README.md").read_text("utf-8")
    assert harness.report(results, columns=publish.COLUMNS) in page
    assert all((publish.RESULTS / link).is_file() for link in re.findall(r"!\[.*\]\((.*)\)", page))
    # Four backends and two modes; three tasks with five repeats, and one with one.
    assert len(results) == 4 * 2 * (3 * 5 + 1)
    assert all(result.verified for result in results)
    fashion = [result for result in results if result.task == "fashion_mnist"]
    assert min(result.test_accuracy for result in fashion) >= 0.895
    published = {
        (row["task"], row["backend"], row["mode"]): row
        for row in rows_of(page.split("## The table")[1])
    }
    for row in rows_of((ROOT / "README.md").read_text("utf-8")):
        assert row.items() <= published[row["task"], row["backend"], row["mode"]].items()
