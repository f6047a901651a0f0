"""Finds, for each cell of a base, the same work in the head."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import NamedTuple

from harness.analysis.rankings import Ranking, find_rankings, group
from harness.analysis.run_groups import RunGroup
from harness.errors import InputError, suggest
from harness.records.record import Record, differences


@dataclass(frozen=True)
class Match:
    """A cell's runs in the base and in the head. One of the two may be missing."""

    ranking: Ranking
    base: RunGroup | None
    head: RunGroup | None


@dataclass(frozen=True)
class _Entry:
    ranking: Ranking
    runs: RunGroup


class _Work(NamedTuple):
    work_id: str
    settings: str


def backend_name(records: Sequence[Record], given: str) -> str:
    """Return the records' name for a backend. They know a user's backend by the end of its path."""
    names = sorted({record.backend for record in records})
    path = "/" + PurePath(given.removesuffix(".py")).as_posix()
    candidates = [name for name in names if name == given or path.endswith(f"/{name}")]
    if not candidates:
        raise InputError(f"the results have no backend {given!r}. {suggest(given, names)}")
    return max(candidates, key=len)


def match(base: Sequence[Record], head: Sequence[Record], *, by_backend: bool) -> Iterator[Match]:
    """Pair the cells of the same task and mode, and with `by_backend` of the same backend too."""

    def cell(entry: _Entry) -> tuple[str, str, str]:
        backend = entry.runs.backend if by_backend else ""
        return entry.ranking.task, backend, entry.runs.mode

    base_cells = group(_entries(base), cell)
    head_cells = group(_entries(head), cell)
    for key in base_cells | head_cells:
        base_entries = _by_work(base_cells.get(key, []))
        head_entries = _by_work(head_cells.get(key, []))
        yield from _match_by_work(base_entries, head_entries)


def _match_by_work(base: dict[_Work, _Entry], head: dict[_Work, _Entry]) -> Iterator[Match]:
    unmatched = dict(head)
    for work, entry in base.items():
        partner_work = _closest_work(work, base, unmatched)
        if partner_work is None:
            yield Match(entry.ranking, entry.runs, None)
            continue
        partner = unmatched.pop(partner_work)
        if entry.runs.finished and partner.runs.finished:
            _refuse_unlike_work(entry.ranking, partner.ranking)
        yield Match(partner.ranking, entry.runs, partner.runs)
    for entry in unmatched.values():
        yield Match(entry.ranking, None, entry.runs)


def _closest_work(
    work: _Work, base: dict[_Work, _Entry], head: dict[_Work, _Entry]
) -> _Work | None:
    """The head's same work, or else one that nothing in the base matches.

    A cell that did not run knows too little of its work to be matched by it. Its settings are then
    the best guide.
    """
    if work in head:
        return work
    spare = [other for other in head if other not in base]
    for other in spare:
        if other.settings == work.settings:
            return other
    return spare[0] if spare else None


def _refuse_unlike_work(base: Ranking, head: Ranking) -> None:
    unlike = differences(base.first.work, head.first.work)
    if unlike:
        raise InputError(
            f"{base.task}: base and head are unlike work, and cannot be compared: {unlike}."
        )


def _entries(records: Sequence[Record]) -> list[_Entry]:
    return [_Entry(ranking, runs) for ranking in find_rankings(records) for runs in ranking.groups]


def _work_of(entry: _Entry) -> _Work:
    record = entry.ranking.first
    return _Work(record.work_id, json.dumps(record.settings))


def _by_work(entries: list[_Entry]) -> dict[_Work, _Entry]:
    by_work = {}
    for work, versions in group(entries, _work_of).items():
        entry = versions[0]
        if len(versions) > 1:
            raise InputError(
                f"{entry.ranking.title} was measured with several versions of "
                f"{entry.runs.backend} in one folder. Give each version a folder of its own."
            )
        by_work[work] = entry
    return by_work
