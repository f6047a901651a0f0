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
    """Render results folders, or the results of calls. `charts` is a folder for images that the Markdown links."""
    file = None if out is None else Path(out)
    format = format or (file.suffix[1:] if file and file.suffix[1:] in FORMATS else "md")
    if format not in FORMATS:
        raise InputError(f"--format is {format!r}, which is not known. {suggest(format, FORMATS)}")
    if charts is not None and format != "md":
        raise InputError("--charts is for Markdown. The HTML page holds its own charts.")
    chosen, loaded = (
        choose_columns(columns, target_accuracy),
        [own if isinstance(own, Results) else load(own) for own in results],
    )
    if format in ("csv", "json"):
        text = (as_csv if format == "csv" else as_json)(
            [record for own in loaded for record in own]
        )
    elif not any(loaded):
        raise InputError("there is no record to report.")
    elif format == "html":
        from harness.render.page import page

        text = page(_rankings(loaded), chosen)
    else:
        text = build_table(rankings := _rankings(loaded), chosen).markdown()
        if charts is not None:
            text += _linked_charts(rankings, Path(charts), file.parent if file else Path())
    if file:
        file.parent.mkdir(parents=True, exist_ok=True)
        write_whole(file, text + "\n")
    return text


def _rankings(loaded: list[Results]) -> list[Ranking]:
    """Folders are never pooled: they stand side by side, in the order given, as a trend."""
    if len(loaded) == 1:
        return find_rankings(loaded[0])
    names = [own.folder.resolve().name if own.folder else "" for own in loaded]
    labels = (
        names
        if len(set(names)) == len(names)
        else [f"{index}. {name}" for index, name in enumerate(names, 1)]
    )
    return [
        ranking
        for own, label in zip(loaded, labels, strict=True)
        for ranking in find_rankings(own, folder=label)
    ]


def _linked_charts(rankings: list[Ranking], folder: Path, beside: Path) -> str:
    def link(chart: Chart, name: str) -> str:
        file = folder / f"{re.sub(r'[^A-Za-z0-9_]+', '-', name)[:80]}.svg"
        save_image(chart.spec, file)
        caption = markdown_text(chart.caption)
        return f"{caption}\n\n![{caption}]({quote(Path(os.path.relpath(file, beside)).as_posix())})"

    charts = Charts(rankings)
    parts = [link(chart, f"sweep-{index}") for index, chart in enumerate(charts.sweeps(), 1)]
    for number, ranking in enumerate(rankings, 1):
        parts += [f"## {markdown_text(ranking.title)}", markdown_text(answer(ranking))]
        parts += [
            link(chart, f"{number}-{ranking.task[:60]}-{index}")
            for index, chart in enumerate(charts.of(ranking), 1)
        ]
    return "".join(f"\n\n{part}" for part in parts)


def as_json(records: Sequence[Record]) -> str:
    return "[" + ",\n".join(record.model_dump_json(by_alias=True) for record in records) + "]"


def as_csv(records: Sequence[Record]) -> str:
    text = io.StringIO()
    keys = [
        field.alias or name
        for name, field in Record.model_fields.items()
        if name not in _TOO_LONG_FOR_A_CELL
    ]
    writer = csv.DictWriter(text, keys, lineterminator="\n")
    writer.writeheader()
    for record in records:
        row = record.model_dump(by_alias=True, exclude=set(_TOO_LONG_FOR_A_CELL))
        flat = {
            key: json.dumps(value) if isinstance(value, dict | list) else value
            for key, value in row.items()
        }
        writer.writerow({key: spreadsheet_text(value) for key, value in flat.items()})
    return text.getvalue().rstrip("\n")
