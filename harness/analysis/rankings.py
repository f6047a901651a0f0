"""Sorts records into rankings, each of like work, and ranks the sides of each."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

from harness.analysis.intervals import Estimate
from harness.analysis.run_groups import RunGroup
from harness.records.record import Record

T = TypeVar("T")
Key = TypeVar("Key", bound=Hashable)
ONE_RUN_MARGIN = 1.25  # a single timing moves by about this much


@dataclass(frozen=True, eq=False)
class Ranking:
    task: str
    variant: dict[str, Any]  # what tells it from the task's other rankings
    sides: list[RunGroup]

    @property
    def first(self) -> Record:
        return self.sides[0].records[0]

    @property
    def name(self) -> str:
        """The task, with whatever makes its times other than a full, solo run's."""
        marks = ["quick"] * self.first.quick + [f"{self.first.jobs} jobs at once"] * (
            self.first.jobs > 1
        )
        return self.task + (f" ({', '.join(marks)})" if marks else "")

    @property
    def setting(self) -> str:
        return ", ".join(f"{key}={value}" for key, value in self.variant.items())

    @property
    def title(self) -> str:
        return f"{self.name}, {self.setting}" if self.variant else self.name

    @cached_property
    def ranked(self) -> list[RunGroup]:
        """Fastest first. A side that computed something else is never among them."""
        times = {
            side: side.time.value for side in self.sides if side.time and not side.has_mismatch
        }
        return sorted(times, key=times.__getitem__)

    @cached_property
    def ratios(self) -> dict[RunGroup, Estimate]:
        """Each ranked side's time over the fastest's."""
        return {side: side.ratio_to(self.ranked[0]) for side in self.ranked[1:]}

    @cached_property
    def winners(self) -> list[RunGroup]:
        """The fastest, and those that cannot be told from it."""
        return self.ranked[:1] + [
            side for side, ratio in self.ratios.items() if not is_clearly_above_one(ratio)
        ]

    def stock_beside(self, side: RunGroup) -> RunGroup | None:
        if side.mode != "tuned" or side not in self.ranked:
            return None
        return next(
            (other for other in self.ranked if (other.label, other.mode) == (side.label, "stock")),
            None,
        )


def is_clearly_above_one(ratio: Estimate) -> bool:
    return ratio.low > 1 if ratio.is_bounded else ratio.value > ONE_RUN_MARGIN


def find_rankings(records: Sequence[Record], **variant: str) -> list[Ranking]:
    rankings = []
    for task, own in group(records, lambda record: record.task).items():
        works = list(
            group(own, lambda record: (json.dumps(record.settings), record.work_id)).values()
        )
        varying = _varying_keys([work[0] for work in works])
        found = [
            Ranking(task, variant | _variant(work[0], varying), _sides(work)) for work in works
        ]
        rankings += sorted(
            found, key=lambda ranking: [_sort_key(value) for value in ranking.variant.values()]
        )
    return rankings


def group(items: Iterable[T], key: Callable[[T], Key]) -> dict[Key, list[T]]:
    groups: dict[Key, list[T]] = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def _sides(records: list[Record]) -> list[RunGroup]:
    """Two versions of a framework, or of a backend's code, are never pooled."""
    versions = {
        (record.backend, record.backend_digest): record.versions
        for record in records
        if record.versions
    }
    labels = {
        (record.backend, record.backend_digest): record.backend_version
        for record in records
        if record.versions
    }

    def identity(record: Record) -> tuple[str, str, str]:
        code = record.backend, record.backend_digest  # a failed record knows no version
        version = record.backend_version or labels.get(code)
        label = (
            f"{record.backend} {version}"
            if version and "@" not in record.backend
            else record.backend
        )
        return (
            label,
            record.mode,
            repr((record.backend_digest, record.versions or versions.get(code))),
        )

    groups = group(records, identity)
    totals, seen, sides = Counter(key[:2] for key in groups), Counter[tuple[str, str]](), []
    rivals = Counter((own[0].backend, mode) for (_, mode, _), own in groups.items())
    for (label, mode, _), own in groups.items():
        seen[label, mode] += 1
        label += f" (build {seen[label, mode]})" * (totals[label, mode] > 1)
        # What `verify` left in the same folder is no run of a timing, though its mismatch counts.
        timed = [
            record for record in own if record.train_seconds is not None or not record.is_sound
        ]
        sides.append(
            RunGroup(
                label if rivals[own[0].backend, mode] > 1 else own[0].backend, label, timed or own
            )
        )
    return sorted(sides, key=lambda side: (side.label, side.mode))


def _varying_keys(records: list[Record]) -> list[str]:
    """Of the task's own keys, only those that the --set values do not account for."""

    def varies(key: str, among: list[Record]) -> bool:
        return len({repr(record.work.get(key)) for record in among}) > 1

    keys = dict.fromkeys(key for record in records for key in record.work)
    peers = group(records, lambda record: (json.dumps(record.settings), record.quick)).values()
    return [
        key
        for key in keys
        if key != "quick" and key != "jobs" and any(varies(key, among) for among in peers)
    ]


def _variant(record: Record, varying: list[str]) -> dict[str, Any]:
    return record.settings | {key: record.work[key] for key in varying[:4] if key in record.work}


def _sort_key(value: Any) -> tuple[float, str]:
    return (value, "") if isinstance(value, int | float) else (0, str(value))
