"""`report`: results as Markdown, HTML, CSV or JSON."""

import csv
import io
import json
import os
import re
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

from harness.analysis.rankings import Ranking, find_rankings
from harness.errors import InputError, suggest
from harness.records.record import Record
from harness.records.results import Results
from harness.records.store import load, write_whole
from harness.render.answers import answer
from harness.render.charts import Chart, Charts
from harness.render.columns import choose_columns
from harness.render.drawing import save_image
from harness.render.table import build_table
from harness.render.text import markdown_text, spreadsheet_text

FORMATS = ("md", "html", "csv", "json")
_TOO_LONG_FOR_A_CELL = (
    "history",
    "epoch_seconds",
    "resolved_task",
    "classes",
    "confusion",
    "predictions",
)


def report(
    *results: str | Path | Results,
    format: str | None = None,
    columns: str | Sequence[str] = (),
    target_accuracy: float | None = None,
    charts: str | Path | None = None,
    out: str | Path | None = None,
) -> str:
    """Render results folders, or the results of calls.

    `charts` is a folder for images that the Markdown links. `out` is a file that gets the text too.
    """
    file = None if out is None else Path(out)
    format = format or _format_of(file)
    if format not in FORMATS:
        raise InputError(f"--format is {format!r}, which is not known. {suggest(format, FORMATS)}")
    if charts is not None and format != "md":
        raise InputError("--charts is for Markdown. The HTML page holds its own charts.")
    chosen_columns = choose_columns(columns, target_accuracy)
    loaded = [source if isinstance(source, Results) else load(source) for source in results]
    records = [record for source in loaded for record in source]

    if format == "csv":
        text = as_csv(records)
    elif format == "json":
        text = as_json(records)
    elif not records:
        raise InputError("there is no record to report.")
    elif format == "html":
        from harness.render.page import page

        text = page(_rankings(loaded), chosen_columns)
    else:
        rankings = _rankings(loaded)
        text = build_table(rankings, chosen_columns).markdown()
        if charts is not None:
            text += _linked_charts(rankings, Path(charts), file.parent if file else Path())
    if file:
        file.parent.mkdir(parents=True, exist_ok=True)
        write_whole(file, text + "\n")
    return text


def as_json(records: Sequence[Record]) -> str:
    """Return the records as one JSON array, with a line for each."""
    lines = [record.model_dump_json(by_alias=True) for record in records]
    return "[" + ",\n".join(lines) + "]"


def as_csv(records: Sequence[Record]) -> str:
    """Return the records as CSV, without the keys whose values are too long for a cell."""
    keys = [
        field.alias or name
        for name, field in Record.model_fields.items()
        if name not in _TOO_LONG_FOR_A_CELL
    ]
    text = io.StringIO()
    writer = csv.DictWriter(text, keys, lineterminator="\n")
    writer.writeheader()
    for record in records:
        row = record.model_dump(by_alias=True, exclude=set(_TOO_LONG_FOR_A_CELL))
        writer.writerow({key: _csv_cell(value) for key, value in row.items()})
    return text.getvalue().rstrip("\n")


def _csv_cell(value: object) -> object:
    if isinstance(value, dict | list):
        value = json.dumps(value)
    return spreadsheet_text(value)


def _format_of(file: Path | None) -> str:
    ending = file.suffix.removeprefix(".") if file else ""
    return ending if ending in FORMATS else "md"


def _rankings(loaded: list[Results]) -> list[Ranking]:
    """Folders are never pooled: they stand side by side, in the order given, as a trend."""
    if len(loaded) == 1:
        return find_rankings(loaded[0])
    labels = [results.folder.resolve().name if results.folder else "" for results in loaded]
    if len(set(labels)) < len(labels):
        labels = [f"{number}. {label}" for number, label in enumerate(labels, 1)]
    rankings = []
    for results, label in zip(loaded, labels, strict=True):
        rankings += find_rankings(results, folder=label)
    return rankings


def _linked_charts(rankings: list[Ranking], folder: Path, page_folder: Path) -> str:
    """Draw the charts into `folder`, and return the Markdown that shows them."""

    def draw_and_link(chart: Chart, name: str) -> str:
        stem = re.sub(r"[^A-Za-z0-9_]+", "-", name)[:80]
        file = folder / f"{stem}.svg"
        save_image(chart.spec, file)
        caption = markdown_text(chart.caption)
        relative_path = Path(os.path.relpath(file, page_folder)).as_posix()
        return f"{caption}\n\n![{caption}]({quote(relative_path)})"

    charts = Charts(rankings)
    parts = []
    for index, chart in enumerate(charts.sweeps(), 1):
        parts.append(draw_and_link(chart, f"sweep-{index}"))
    for number, ranking in enumerate(rankings, 1):
        parts.append(f"## {markdown_text(ranking.title)}")
        parts.append(markdown_text(answer(ranking)))
        for index, chart in enumerate(charts.of(ranking), 1):
            parts.append(draw_and_link(chart, f"{number}-{ranking.task[:60]}-{index}"))
    return "".join(f"\n\n{part}" for part in parts)
