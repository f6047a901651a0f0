"""`report`: stored results as Markdown, CSV or JSON."""

import csv
import io
import json
from collections.abc import Sequence
from pathlib import Path

from harness.errors import InputError, suggest
from harness.records.record import Record
from harness.records.results import Results
from harness.records.store import load
from harness.render.table import markdown
from harness.render.text import spreadsheet_text

_TOO_LONG_FOR_A_CELL = ("history", "epoch_seconds", "resolved_task")


def report(results: str | Path | Results, format: str = "md") -> str:
    """Render a results folder, or the results of a call."""
    renderers = {"md": markdown, "csv": as_csv, "json": as_json}
    if format not in renderers:
        raise InputError(f"--format is {format!r}, which is not known. {suggest(format, renderers)}")
    return renderers[format](results if isinstance(results, Results) else load(results))


def as_json(records: Sequence[Record]) -> str:
    return "[" + ",\n".join(record.model_dump_json(by_alias=True) for record in records) + "]"


def as_csv(records: Sequence[Record]) -> str:
    text = io.StringIO()
    keys = [field.alias or name for name, field in Record.model_fields.items() if name not in _TOO_LONG_FOR_A_CELL]
    writer = csv.DictWriter(text, keys, lineterminator="\n")
    writer.writeheader()
    for record in records:
        row = record.model_dump(by_alias=True, exclude=set(_TOO_LONG_FOR_A_CELL))
        flat = {key: json.dumps(value) if isinstance(value, dict | list) else value for key, value in row.items()}
        writer.writerow({key: spreadsheet_text(value) for key, value in flat.items()})
    return text.getvalue().rstrip("\n")
