"""The table, and the lines that go with it."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from harness.analysis.curves import check_curves
from harness.analysis.noise import noise_warning
from harness.analysis.rankings import ONE_RUN_MARGIN, Ranking, group
from harness.records.record import Record
from harness.render.agreement import partings_text
from harness.render.columns import WORST_ERROR, Column, choose_columns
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
        *_winner_changes(rankings),
        *_reasons(rankings),
        *_curve_partings(rankings),
    ]
    warning = noise_warning(rankings)
    if warning:
        notes.append(f"Warning: {warning}")
    return Table("; ".join(machines), list(shown), rows, notes)


def winners_text(ranking: Ranking) -> str:
    """Name the fastest backends, with their modes if the ranking has more than one."""
    one_mode = len({runs.mode for runs in ranking.ranked}) == 1
    names = [runs.name if one_mode else runs.name_and_mode for runs in ranking.winners]
    return " and ".join(sorted(names))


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
            "Figures are medians over the runs, with 95% intervals in brackets. "
            "Tied: no clear difference."
        )
    if 1 in run_counts:
        yield (
            f"One run has no interval, so times within {ONE_RUN_MARGIN - 1:.0%} count as tied. "
            "Add --repeats 5."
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


def _winner_changes(rankings: Sequence[Ranking]) -> Iterator[str]:
    contested = [ranking for ranking in rankings if len(ranking.ranked) > 1]
    for name, sweep in group(contested, lambda ranking: ranking.name).items():
        wins = []
        for winners, stretch in itertools.groupby(sweep, winners_text):
            settings = " and ".join(ranking.setting for ranking in stretch)
            wins.append(f"{winners} at {settings}")
        if len(wins) > 1:
            yield f"{name}: the winner changes: {'; '.join(wins)}."
        elif len(sweep) > 1:
            yield f"{name}: the fastest at every setting: {winners_text(sweep[0])}."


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
