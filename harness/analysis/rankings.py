"""Sorts records into rankings, each of like work, and ranks the backends and modes in each."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

from harness.analysis.intervals import Estimate
from harness.analysis.ratios import Finding, finding
from harness.analysis.run_groups import RunGroup
from harness.records.record import Record

T = TypeVar("T")
Key = TypeVar("Key", bound=Hashable)
VARYING_KEYS_SHOWN = 4


@dataclass(frozen=True, eq=False)
class Ranking:
    """The runs of every backend and mode on one piece of work, whose times can be compared."""

    task: str
    variant: dict[str, Any]  # what tells it from the task's other rankings
    groups: list[RunGroup]

    @property
    def first(self) -> Record:
        """One of its records, for the facts that all of them share."""
        return self.groups[0].records[0]

    @property
    def records(self) -> list[Record]:
        """The records of all its groups."""
        return [record for runs in self.groups for record in runs.records]

    @property
    def name(self) -> str:
        """The task, marked if its times are not those of a full run with the machine to itself."""
        marks = []
        if self.first.quick:
            marks.append("quick")
        if self.first.jobs > 1:
            marks.append(f"{self.first.jobs} jobs at once")
        if not marks:
            return self.task
        return f"{self.task} ({', '.join(marks)})"

    @property
    def setting(self) -> str:
        """The variant as text, such as `train.batch_size=32`."""
        return ", ".join(f"{key}={value}" for key, value in self.variant.items())

    @property
    def title(self) -> str:
        """The name, with the setting if there is one."""
        return f"{self.name}, {self.setting}" if self.variant else self.name

    @cached_property
    def ranked(self) -> list[RunGroup]:
        """The groups that have a time and no mismatch, the fastest first."""
        times = {}
        for runs in self.groups:
            if runs.time and not runs.has_mismatch:
                times[runs] = runs.time.value
        by_median = sorted(times, key=lambda runs: times[runs])
        # On a drifting machine, the lowest median may belong to a group that lost round by round.
        for runs in by_median:
            others = [other for other in by_median if other is not runs]
            if all(finding(runs.ratio_to(other)) != "slower" for other in others):
                return [runs, *others]
        return by_median

    @cached_property
    def ratios(self) -> dict[RunGroup, Estimate]:
        """Each slower group's time over the fastest's."""
        return {runs: runs.ratio_to(self.ranked[0]) for runs in self.ranked[1:]}

    @cached_property
    def findings(self) -> dict[RunGroup, Finding]:
        """What each of `ratios` shows."""
        return {runs: finding(ratio) for runs, ratio in self.ratios.items()}

    @property
    def slower(self) -> list[RunGroup]:
        """The groups that are clearly slower than the first."""
        return [runs for runs, found in self.findings.items() if found == "slower"]

    @property
    def contenders(self) -> list[RunGroup]:
        """The first group, and those that are tied with it or have too few runs to tell."""
        return [runs for runs in self.ranked if self.findings.get(runs) != "slower"]

    @property
    def is_undecided(self) -> bool:
        """Whether there are too few runs to tell which group is fastest."""
        return any(found not in ("slower", "tied") for found in self.findings.values())

    @property
    def rests_on_one_run(self) -> bool:
        """Whether any of `ratios` has no interval."""
        return not all(ratio.is_bounded for ratio in self.ratios.values())

    def stock_beside(self, tuned: RunGroup) -> RunGroup | None:
        """Return the stock runs of the same backend as a tuned group, if both are ranked."""
        if tuned.mode != "tuned" or tuned not in self.ranked:
            return None
        for runs in self.ranked:
            if runs.label == tuned.label and runs.mode == "stock":
                return runs
        return None


class _Build(NamedTuple):
    """What the records of one run group share."""

    label: str
    mode: str
    code_and_packages: str


def find_rankings(records: Sequence[Record], **variant: str) -> list[Ranking]:
    """Make a ranking for each task and piece of work. `variant` is added to each one's own."""
    rankings = []
    for task, task_records in group(records, lambda record: record.task).items():
        by_work = group(task_records, lambda record: (json.dumps(record.settings), record.work_id))
        varying = _varying_keys([like_work[0] for like_work in by_work.values()])
        task_rankings = [
            Ranking(task, variant | _variant(like_work[0], varying), _run_groups(like_work))
            for like_work in by_work.values()
        ]
        rankings += sorted(task_rankings, key=_sweep_order)
    return rankings


def group(items: Iterable[T], key: Callable[[T], Key]) -> dict[Key, list[T]]:
    """Collect the items by their keys, in the order in which they come."""
    groups: dict[Key, list[T]] = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def _run_groups(records: list[Record]) -> list[RunGroup]:
    builds = _by_build(records)
    builds_of_label = Counter((build.label, build.mode) for build in builds)
    builds_of_backend = Counter((runs[0].backend, build.mode) for build, runs in builds.items())
    numbered: Counter[tuple[str, str]] = Counter()
    groups = []
    for build, runs in builds.items():
        label = build.label
        if builds_of_label[label, build.mode] > 1:
            numbered[label, build.mode] += 1
            label += f" (build {numbered[label, build.mode]})"
        backend = runs[0].backend
        name = label if builds_of_backend[backend, build.mode] > 1 else backend
        # A record that `verify` left in the same folder has no time, and must not count as a
        # repeat. If it failed or mismatched, that does count.
        timed = [run for run in runs if run.train_seconds is not None or not run.is_sound]
        groups.append(RunGroup(name, label, timed or runs))
    return sorted(groups, key=lambda runs: (runs.label, runs.mode))


def _by_build(records: list[Record]) -> dict[_Build, list[Record]]:
    """Two versions of a framework, or of a backend's code, are never pooled."""
    # A failed record knows no versions, so it borrows those of a record of the same code.
    with_versions = {
        (record.backend, record.backend_digest): record for record in records if record.versions
    }

    def build_of(record: Record) -> _Build:
        same_code = with_versions.get((record.backend, record.backend_digest), record)
        version = record.backend_version or same_code.backend_version
        packages = record.versions or same_code.versions
        label = record.backend
        if version and "@" not in record.backend:
            label += f" {version}"
        return _Build(label, record.mode, repr((record.backend_digest, packages)))

    return group(records, build_of)


def _varying_keys(records: list[Record]) -> list[str]:
    """The keys of the work that differ even between records with the same --set values."""

    def varies(key: str, among: list[Record]) -> bool:
        return len({repr(record.work.get(key)) for record in among}) > 1

    same_settings = group(records, lambda record: (json.dumps(record.settings), record.quick))
    varying = []
    for key in dict.fromkeys(key for record in records for key in record.work):
        if key in ("quick", "jobs"):  # a ranking's name shows these
            continue
        if any(varies(key, among) for among in same_settings.values()):
            varying.append(key)
    return varying


def _variant(record: Record, varying: list[str]) -> dict[str, Any]:
    variant: dict[str, Any] = dict(record.settings)
    for key in varying[:VARYING_KEYS_SHOWN]:
        if key in record.work:
            variant[key] = record.work[key]
    return variant


def _sweep_order(ranking: Ranking) -> list[tuple[float, str]]:
    """Numbers sort by size, and other values as text."""
    return [
        (value, "") if isinstance(value, int | float) else (0, str(value))
        for value in ranking.variant.values()
    ]
