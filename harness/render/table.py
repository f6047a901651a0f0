"""The table, and the lines that go with it."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from harness.analysis.noise import noise_warning
from harness.analysis.rankings import ONE_RUN_MARGIN, Ranking, group
from harness.render.columns import WORST_ERROR, Column, choose_columns
from harness.render.text import markdown_table, markdown_text


@dataclass(frozen=True)
class Table:
    machine: str
    headings: list[str]
    rows: list[list[str]]
    notes: list[str]

    def markdown(self) -> str:
        notes = "\n".join(f"- {markdown_text(note)}" for note in self.notes)
        parts = [
            f"Machine: {markdown_text(self.machine)}",
            markdown_table(self.headings, self.rows),
            notes,
        ]
        return "\n\n".join(filter(None, parts))


def build_table(rankings: Sequence[Ranking], columns: dict[str, Column] | None = None) -> Table:
    """A column with nothing to say is left out."""
    sides = [(ranking, side) for ranking in rankings for side in ranking.sides]
    columns = columns or choose_columns()
    if not any(side.time for _, side in sides):
        columns = columns | WORST_ERROR
    cells = {heading: [column(*entry) for entry in sides] for heading, column in columns.items()}
    shown = {heading: texts for heading, texts in cells.items() if any(texts)}
    machines = dict.fromkeys(_machine(ranking) for ranking in rankings)
    notes = [*_reading_notes(rankings), *_winner_changes(rankings), *_reasons(rankings)]
    if warning := noise_warning(rankings):
        notes.append(f"Warning: {warning}")
    return Table(
        "; ".join(machines),
        list(shown),
        [list(row) for row in zip(*shown.values(), strict=True)],
        notes,
    )


def winners_text(ranking: Ranking) -> str:
    one_mode = len({side.mode for side in ranking.ranked}) == 1
    return " and ".join(
        sorted(side.name if one_mode else f"{side.name} ({side.mode})" for side in ranking.winners)
    )


def _machine(ranking: Ranking) -> str:
    record = ranking.first
    return record.work["hardware"] + (
        "" if "threads" in ranking.variant else f", {record.threads} thread(s)"
    )


def _reading_notes(rankings: Sequence[Ranking]) -> Iterator[str]:
    sides = [side for ranking in rankings for side in ranking.sides]
    counts = {len(side.finished) for side in sides if side.time}
    if counts - {1}:
        yield "Figures are medians over the runs, with 95% intervals in brackets. Tied: no clear difference."
    if 1 in counts:
        yield f"One run has no interval, so times within {ONE_RUN_MARGIN - 1:.0%} count as tied. Add --repeats 5."
    if any(ranking.first.quick for ranking in rankings):
        yield "Quick: a small budget of rows and epochs. Its accuracies are not the full task's."
    if any(record.verified is None for side in sides for record in side.finished):
        yield "Not checked: --no-verify skipped the proof that the backend computed the task."


def _winner_changes(rankings: Sequence[Ranking]) -> Iterator[str]:
    for name, sweep in group(
        (ranking for ranking in rankings if ranking.ranked[1:]), lambda own: own.name
    ).items():
        spans = [
            (winners, [own.setting for own in run])
            for winners, run in itertools.groupby(sweep, winners_text)
        ]
        if spans[1:]:
            wins = "; ".join(
                f"{winners} at {' and '.join(settings)}" for winners, settings in spans
            )
            yield f"{name}: the winner changes: {wins}."
        elif sweep[1:]:
            yield f"{name}: the fastest at every setting: {spans[0][0]}."


def _reasons(rankings: Sequence[Ranking]) -> Iterator[str]:
    """Each reason once, however many cells it stopped."""
    for ranking in rankings:
        records = (record for side in ranking.sides for record in side.records if record.reason)
        for reason, own in group(records, lambda record: record.reason or "").items():
            backends, first = ", ".join(dict.fromkeys(record.backend for record in own)), own[0]
            modes = (
                f" ({first.mode})"
                if len({record.mode for record in own}) == 1 and first.status != "skipped"
                else ""
            )
            log = f" Log: {first.log}" if first.status == "failed" and first.log else ""
            what = "mismatch" if first.status == "ok" else first.status
            yield f"{ranking.title} on {backends}{modes}: {what}: {reason.rstrip('.')}.{log}"
