"""The Markdown table."""

import statistics
from collections import defaultdict
from collections.abc import Sequence

from harness.records.record import Record
from harness.render.text import figure, markdown_table, markdown_text


def markdown(records: Sequence[Record]) -> str:
    groups: dict[tuple[str, str], dict[tuple[str, str], list[Record]]] = defaultdict(lambda: defaultdict(list))
    for record in records:
        groups[record.task, record.work_id][record.backend, record.mode].append(record)
    rows, notes = [], []
    for sides in groups.values():
        times = [_median(side, "train_seconds") for side in sides.values() if all(record.is_sound for record in side)]
        fastest = min(filter(None, times), default=None)
        for _, side in sorted(sides.items()):
            rows.append(_row(side, fastest))
            notes += [f"- {r.task}, {r.backend}, {r.mode}: {markdown_text(r.reason)}" for r in side if r.reason]
    headers = ["task", "backend", "mode", "accuracy", "loss", "train s", "µs/step", "× fastest", "verified"]
    machines = "; ".join(dict.fromkeys(str(record.machine) for record in records))
    return "\n\n".join(filter(None, [f"Machine: {machines}", markdown_table(headers, rows), "\n".join(notes)]))


def _row(side: list[Record], fastest: float | None) -> list[str]:
    first, seconds = side[0], _median(side, "train_seconds")
    values = [_median(side, key) for key in ("test_accuracy", "test_loss", "train_seconds", "step_us")]
    ranked = seconds and fastest and all(record.is_sound for record in side)
    verdicts = {record.status if record.status != "ok" else str(record.verified) for record in side}
    return [
        first.task + (" (quick)" if first.quick else ""),
        f"{first.backend} {first.backend_version or ''}",
        first.mode,
        *("" if value is None else figure(value) for value in values),
        f"{seconds / fastest:.2f}" if ranked and seconds and fastest else "",
        ", ".join(sorted(verdicts)),
    ]


def _median(side: list[Record], key: str) -> float | None:
    values = [value for record in side if (value := getattr(record, key)) is not None]
    return statistics.median(values) if values else None
