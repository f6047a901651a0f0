"""Finds, for each cell of a base, the same work in the head."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePath

from harness.analysis.rankings import Ranking, find_rankings, group
from harness.analysis.run_groups import RunGroup
from harness.errors import InputError, suggest
from harness.records.record import Record, differences


@dataclass(frozen=True)
class Match:
    ranking: Ranking
    base: RunGroup | None
    head: RunGroup | None


@dataclass(frozen=True)
class _Entry:
    ranking: Ranking
    side: RunGroup


def backend_name(records: Sequence[Record], given: str) -> str:
    """Records know a user's backend by the end of its path."""
    names = sorted({record.backend for record in records})
    path = PurePath(given.removesuffix(".py")).as_posix()
    if found := [name for name in names if name == given or f"/{path}".endswith(f"/{name}")]:
        return max(found, key=len)
    raise InputError(f"the results have no backend {given!r}. {suggest(given, names)}")


def match(base: Sequence[Record], head: Sequence[Record], *, by_backend: bool) -> Iterator[Match]:
    def cell(entry: _Entry) -> tuple[str, str, str]:
        return entry.ranking.task, entry.side.backend if by_backend else "", entry.side.mode

    olds, news = (group(_entries(records), cell) for records in (base, head))
    for key in olds | news:
        old, new = _by_work(olds.get(key, [])), _by_work(news.get(key, []))
        for work, entry in old.items():
            # A cell that did not run knows too little of its work to match by it.
            spare = sorted(
                (own for own in new if own not in old), key=lambda own: own[1] != work[1]
            )
            partner = new.pop(work if work in new else spare[0]) if work in new or spare else None
            both_ran = partner and entry.side.finished and partner.side.finished
            if (
                partner
                and both_ran
                and (unlike := differences(entry.ranking.first.work, partner.ranking.first.work))
            ):
                raise InputError(
                    f"{key[0]}: base and head are unlike work, and cannot be compared: {unlike}."
                )
            yield Match((partner or entry).ranking, entry.side, partner.side if partner else None)
        yield from (Match(entry.ranking, None, entry.side) for entry in new.values())


def _entries(records: Sequence[Record]) -> list[_Entry]:
    return [_Entry(ranking, side) for ranking in find_rankings(records) for side in ranking.sides]


def _by_work(entries: list[_Entry]) -> dict[tuple[str, str], _Entry]:
    works = group(
        entries,
        lambda entry: (entry.ranking.first.work_id, json.dumps(entry.ranking.first.settings)),
    )
    if mixed := next((own[0] for own in works.values() if own[1:]), None):
        raise InputError(
            f"{mixed.ranking.title} was measured with several versions of {mixed.side.backend} in one folder. "
            "Give each version a folder of its own."
        )
    return {work: own[0] for work, own in works.items()}
