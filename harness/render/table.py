"""The table, and the lines that go with it."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from harness.analysis.curves import check_curves
from harness.analysis.noise import noise_warning
from harness.analysis.packages import other_changes
from harness.analysis.rankings import Ranking, group
from harness.analysis.ratios import ONE_RUN_MARGIN, TIE_MARGIN
from harness.analysis.run_groups import RunGroup
from harness.records.record import Record
from harness.render.agreement import partings_text
from harness.render.columns import WORST_ERROR, Column, choose_columns
from harness.render.guessing import guessing_notes
from harness.render.speed import one_time_costs_text, sweep_notes
from harness.render.text import markdown_table, markdown_text


@dataclass(frozen=True)
class Table:
    """The results as plain text, ready for any format."""

    machine: str
    headings: list[str]
    rows: list[list[str]]
    notes: list[str]

    def markdown(self) -> str:
        """Return the machine, the table and the notes as Markdown."""
        notes = "\n".join(f"- {markdown_text(note)}" for note in self.notes)
        parts = [
            f"Machine: {markdown_text(self.machine)}",
            markdown_table(self.headings, self.rows),
            notes,
        ]
        return "\n\n".join(part for part in parts if part)


def build_table(rankings: Sequence[Ranking], columns: dict[str, Column] | None = None) -> Table:
    """Make a row for each backend and mode of each ranking. An empty column is left out."""
    entries = [(ranking, runs) for ranking in rankings for runs in ranking.groups]
    columns = columns or choose_columns()
    if not any(runs.time for _, runs in entries):  # as after `verify`
        columns = columns | WORST_ERROR
    shown = {}
    for heading, column in columns.items():
        texts = [column(ranking, runs) for ranking, runs in entries]
        if any(texts):
            shown[heading] = texts
    rows = [list(row) for row in zip(*shown.values(), strict=True)]
    machines = dict.fromkeys(_machine(ranking) for ranking in rankings)
    notes = [
        *_reading_notes(rankings),
        *_proof_notes(rankings),
        *guessing_notes(rankings),
        *sweep_notes(rankings),
        *_one_time_cost_notes(rankings),
        *dict.fromkeys(_package_notes(rankings)),
        *_reasons(rankings),
        *_curve_partings(rankings),
    ]
    warning = noise_warning(rankings)
    if warning:
        notes.append(f"Warning: {warning}")
    return Table("; ".join(machines), list(shown), rows, notes)


def _machine(ranking: Ranking) -> str:
    hardware = ranking.first.work["hardware"]
    if "threads" in ranking.variant:  # the table's rows show them
        return hardware
    return f"{hardware}, {ranking.first.threads} thread(s)"


def _reading_notes(rankings: Sequence[Ranking]) -> Iterator[str]:
    groups = [runs for ranking in rankings for runs in ranking.groups]
    run_counts = [len(runs.finished) for runs in groups if runs.time]
    if any(count > 1 for count in run_counts):
        yield (
            "Times and scores are medians over the runs. Ratios are trimmed geometric means, "
            "so they can differ from the ratio of two times. Brackets hold 95% intervals."
        )
        if any(len(ranking.ranked) > 1 for ranking in rankings):
            yield (
                f"Tied: the ratio's interval rules out a difference of {TIE_MARGIN - 1:.0%}. "
                "Too few runs to tell: it shows neither a difference nor a tie. Raise --repeats."
            )
    if 1 in run_counts:
        yield (
            "One run has no interval, and its order may not repeat. For times within "
            f"{ONE_RUN_MARGIN - 1:.0%}, that is too few runs to tell. Add --repeats 5."
        )
    if any(ranking.first.quick for ranking in rankings):
        yield "Quick: a small budget of rows and epochs. Its accuracies are not the full task's."


def _proof_notes(rankings: Sequence[Ranking]) -> Iterator[str]:
    records = [record for ranking in rankings for record in ranking.records]
    if any(record.is_unchecked for record in records):
        yield "Not checked: --no-verify skipped the proof that the backend computed the task."
    if any(record.is_inconclusive for record in records):
        yield "Inconclusive: the proof reached no verdict. The result may be right or wrong."
    if any(record.is_narrowly_verified for record in records):
        yield (
            "Narrow: verified by the first release's narrower check, "
            "of five steps, which did not reach the timed run."
        )


def _one_time_cost_notes(rankings: Sequence[Ranking]) -> Iterator[str]:
    for ranking in rankings:
        text = one_time_costs_text(ranking)
        if text:
            yield f"{ranking.title}: {text}"
    contested = [ranking for ranking in rankings if len(ranking.ranked) > 1]
    if any(len(record.epoch_seconds) == 1 for ranking in contested for record in ranking.records):
        yield (
            "With one epoch, one-time costs such as compiling cannot be told from the steps, "
            "and may have decided the order."
        )


def _package_notes(rankings: Sequence[Ranking]) -> Iterator[str]:
    """Say what else differs between one backend's versions, in a ranking or across folders."""
    entries = [(ranking, runs) for ranking in rankings for runs in ranking.ranked]
    for same_backend in group(entries, _task_and_backend).values():
        by_versions = group(same_backend, lambda entry: repr(entry[1].versions))
        builds = [same_versions[0] for same_versions in by_versions.values()]
        for (ranking, runs), (next_ranking, next_runs) in itertools.pairwise(builds):
            changes = other_changes(runs, next_runs)
            if changes:
                yield (
                    f"{_placed_label(ranking, runs)} and {_placed_label(next_ranking, next_runs)} "
                    f"also differ in {changes}. A difference between them may come from those."
                )


def _task_and_backend(entry: tuple[Ranking, RunGroup]) -> tuple[str, str]:
    ranking, runs = entry
    without_version = runs.backend.split("@")[0]
    return ranking.task, without_version


def _placed_label(ranking: Ranking, runs: RunGroup) -> str:
    folder = ranking.variant.get("folder")
    return f"{runs.label} in {folder}" if folder else runs.label


def _curve_partings(rankings: Sequence[Ranking]) -> Iterator[str]:
    for ranking in rankings:
        partings = check_curves(ranking).partings
        if partings:
            yield f"{ranking.title}: {partings_text(partings)}"


def _reasons(rankings: Sequence[Ranking]) -> Iterator[str]:
    """Each reason once, however many cells it stopped."""
    for ranking in rankings:
        for reason, records in group(ranking.records, lambda record: record.reason).items():
            if reason:
                yield _reason_note(ranking, reason, records)


def _reason_note(ranking: Ranking, reason: str, records: list[Record]) -> str:
    first = records[0]
    backends = ", ".join(dict.fromkeys(record.backend for record in records))
    one_mode = len({record.mode for record in records}) == 1
    if one_mode and first.status != "skipped":
        backends += f" ({first.mode})"
    outcome: str = first.status
    if first.verified is False:
        outcome = "mismatch"
    elif first.is_inconclusive:
        outcome = "inconclusive"
    note = f"{ranking.title} on {backends}: {outcome}: {reason.rstrip('.')}."
    if first.status == "failed" and first.log:
        note += f" Log: {first.log}"
    return note
