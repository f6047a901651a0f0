"""What a report says in words: each ranking's answer, and the command that measures it again."""

import shlex
from collections.abc import Iterable, Sequence

from harness.analysis.rankings import Ranking, group
from harness.records.record import Record
from harness.render.agreement import agreement
from harness.render.speed import one_time_costs_text, speed_text
from harness.render.text import toml_text
from harness.task.files import built_in_tasks


def answer(ranking: Ranking) -> str:
    """Say which backend is fastest, if that would last, and whether all computed the same thing."""
    parts = [speed_text(ranking), one_time_costs_text(ranking), agreement(ranking)]
    return " ".join(part for part in parts if part)


def commands(records: Sequence[Record]) -> list[str]:
    """Return a command for each run among the records, which measures it again.

    A user's own task and backend go by their names, since records keep no paths.
    """
    runs = group(records, lambda record: record.run_id)
    return list(dict.fromkeys(_command(run) for run in runs.values()))


def _command(records: list[Record]) -> str:
    first = records[0]
    timed = any(record.train_seconds is not None or record.status != "ok" for record in records)
    words = ["python", "-m", "harness", "matrix" if timed else "verify"]
    words += ["--task", _listed(_task_arguments(records))]
    words += ["--backend", _listed(record.backend for record in records)]
    words += ["--mode", _listed(record.mode for record in records)]
    words += ["--threads", _listed(str(record.threads) for record in records)]
    for key in first.settings:
        values = [record.settings.get(key) for record in records]
        texts = [toml_text(value) for value in values if value is not None]
        words += ["--set", f"{key}={_listed(texts)}"]

    seeds = {record.seed for record in records}
    for option, value, default in (
        ("--seed", min(seeds), 0),
        ("--repeats", len(seeds), 1),
        ("--epochs", first.given_epochs, None),
        ("--tune-for", first.tune_for, "total"),
        ("--device", first.device, "cpu"),
        ("--jobs", first.jobs, 1),
    ):
        if value != default:
            words += [option, str(value)]
    if first.quick:
        words.append("--quick")
    if any(record.is_unchecked for record in records):
        words.append("--no-verify")
    return shlex.join(words)


def _task_arguments(records: list[Record]) -> list[str]:
    built_in = built_in_tasks()
    names = [record.task for record in records]
    return [name if name in built_in else f"{name}.toml" for name in names]


def _listed(texts: Iterable[str]) -> str:
    """Each text once, with commas between them."""
    return ",".join(dict.fromkeys(texts))
