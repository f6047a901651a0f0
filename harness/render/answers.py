"""What a report says in words: each ranking's answer, and the command that measures it again."""

import shlex
from collections.abc import Sequence

from harness.analysis.rankings import Ranking, group
from harness.analysis.run_groups import RunGroup
from harness.records.record import Record
from harness.render.table import winners_text
from harness.render.text import figure, toml_text
from harness.task.files import built_in_tasks


def answer(ranking: Ranking) -> str:
    return f"{_speed(ranking)} {_agreement(ranking)}".strip()


def commands(records: Sequence[Record]) -> list[str]:
    """One for each run. A user's own task and backend go by their names, since records keep no paths."""
    return list(
        dict.fromkeys(
            _command(own) for own in group(records, lambda record: record.run_id).values()
        )
    )


def _speed(ranking: Ranking) -> str:
    def name(side: RunGroup) -> str:
        return f"{side.name} ({side.mode})"

    if not ranking.ranked:
        return "Nothing could be ranked."
    fastest, rest = (
        ranking.ranked[0],
        [side for side in ranking.ranked if side not in ranking.winners],
    )
    assert fastest.time is not None
    seconds = f"{figure(fastest.time.value)} s"
    if len(ranking.ranked) == 1:
        return f"Only {name(fastest)} has a time: {seconds}."
    lead = (
        f"{winners_text(ranking)} are tied for fastest"
        if ranking.winners[1:]
        else f"{name(fastest)} is fastest"
    )
    if not rest:
        return f"{lead}, at about {seconds}" + (
            ", in one run." if len(fastest.finished) == 1 else "."
        )
    ratio = ranking.ratios[rest[0]]
    sure = (
        f"95% interval {figure(ratio.low)} to {figure(ratio.high)}"
        if ratio.is_bounded
        else "one run, no interval"
    )
    return (
        f"{lead}, at {seconds}; {name(rest[0])} takes {figure(ratio.value)} times as long ({sure})."
    )


def _agreement(ranking: Ranking) -> str:
    finished = [record for side in ranking.sides for record in side.finished]
    if wrong := dict.fromkeys(side.name for side in ranking.sides if side.has_mismatch):
        return f"Not all computed the same thing: {', '.join(wrong)} did not match the reference."
    if not finished:
        return ""
    if not all(record.verified for record in finished):
        return "Whether all computed the same thing was not checked."
    return (
        "All computed the same thing."
        if all(side.finished for side in ranking.sides)
        else "All that finished computed the same thing."
    )


def _command(records: list[Record]) -> str:
    def listed(key: str) -> str:
        return ",".join(dict.fromkeys(str(getattr(record, key)) for record in records))

    first, seeds = records[0], {record.seed for record in records}
    built_in = built_in_tasks()
    tasks = dict.fromkeys(
        record.task + ".toml" * (record.task not in built_in) for record in records
    )
    timed = any(record.train_seconds is not None or record.status != "ok" for record in records)
    words = ["python", "-m", "harness", "matrix" if timed else "verify", "--task", ",".join(tasks)]
    words += [
        "--backend",
        listed("backend"),
        "--mode",
        listed("mode"),
        "--threads",
        listed("threads"),
    ]
    for key in first.settings:
        values = dict.fromkeys(
            toml_text(value) for own in records if (value := own.settings.get(key)) is not None
        )
        words += ["--set", f"{key}={','.join(values)}"]
    options = {
        "--seed": (min(seeds), 0),
        "--repeats": (len(seeds), 1),
        "--epochs": (first.given_epochs, None),
        "--tune-for": (first.tune_for, "total"),
        "--device": (first.device, "cpu"),
        "--jobs": (first.jobs, 1),
    }
    words += [
        word
        for option, (value, usual) in options.items()
        if value != usual
        for word in (option, str(value))
    ]
    unchecked = any(record.status == "ok" and record.verified is None for record in records)
    return shlex.join(words + ["--quick"] * first.quick + ["--no-verify"] * unchecked)
