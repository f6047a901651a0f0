"""What a report says in words: each ranking's answer, and the command that measures it again."""

import shlex
from collections.abc import Iterable, Sequence

from harness.analysis.rankings import Ranking, group
from harness.records.record import Record
from harness.render.agreement import agreement
from harness.render.table import winners_text
from harness.render.text import figure, toml_text
from harness.task.files import built_in_tasks


def answer(ranking: Ranking) -> str:
    """Say which backend is fastest, and whether all computed the same thing."""
    return f"{_speed(ranking)} {agreement(ranking)}".strip()


def commands(records: Sequence[Record]) -> list[str]:
    """Return a command for each run among the records, which measures it again.

    A user's own task and backend go by their names, since records keep no paths.
    """
    runs = group(records, lambda record: record.run_id)
    return list(dict.fromkeys(_command(run) for run in runs.values()))


def _speed(ranking: Ranking) -> str:
    if not ranking.ranked:
        return "Nothing could be ranked."
    fastest = ranking.ranked[0]
    assert fastest.time is not None
    seconds = f"{figure(fastest.time.value)} s"
    if len(ranking.ranked) == 1:
        return f"Only {fastest.name_and_mode} has a time: {seconds}."
    if len(ranking.winners) > 1:
        lead = f"{winners_text(ranking)} are tied for fastest"
    else:
        lead = f"{fastest.name_and_mode} is fastest"

    slower = [runs for runs in ranking.ranked if runs not in ranking.winners]
    if not slower and len(fastest.finished) == 1:
        return f"{lead}, at about {seconds}, in one run."
    if not slower:
        return f"{lead}, at about {seconds}."
    runner_up = slower[0]
    ratio = ranking.ratios[runner_up]
    if ratio.is_bounded:
        certainty = f"95% interval {figure(ratio.low)} to {figure(ratio.high)}"
    else:
        certainty = "one run, no interval"
    return (
        f"{lead}, at {seconds}; "
        f"{runner_up.name_and_mode} takes {figure(ratio.value)} times as long ({certainty})."
    )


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
