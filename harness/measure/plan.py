"""Expands the options into cells, in their running order. Bad input stops here, before any framework starts."""

import hashlib
import itertools
import math
import random
import re
import secrets
from collections import Counter
from collections.abc import Sized
from dataclasses import dataclass, field, replace
from pathlib import Path

from harness.errors import InputError
from harness.launch.devices import require_device
from harness.launch.environments import ready_python
from harness.launch.manifests import Plugin, built_in_backends, find_backend
from harness.launch.processes import usable_cores
from harness.measure.options import Options
from harness.measure.workloads import Workload, probe_workloads, task_workloads
from harness.task.files import built_in_tasks

MAX_CELLS = 100_000


@dataclass(frozen=True)
class Cell:
    workload: Workload
    plugin: Plugin
    mode: str
    threads: int | None  # None: all the cores of the bench that it runs on
    repeat: int

    def file_stem(self, run_id: str) -> str:
        """Readable, safe in any file system, and the same again when a run is resumed."""
        parts = (self.workload.task.name, self.plugin.name, self.mode, str(self.repeat))
        unique = hashlib.sha256(
            repr((run_id, parts, self.threads, self.workload.settings)).encode()
        ).hexdigest()[:10]
        return "-".join(
            [*(re.sub(r"[^A-Za-z0-9_@.]+", "_", part).lstrip(".")[:40] for part in parts), unique]
        )


@dataclass(frozen=True)
class Plan:
    options: Options
    workloads: list[Workload]
    plugins: list[Plugin]
    run_id: str = field(default_factory=lambda: secrets.token_hex(4))
    attempt_id: str = field(default_factory=lambda: secrets.token_hex(4))

    def cells(self) -> list[Cell]:
        return [cell for cells in self.rounds() for cell in cells]

    def rounds(self) -> list[list[Cell]]:
        """Cheapest task first. A round holds the cells that are compared: one task and seed on every side."""
        return [
            self.round(workload, repeat)
            for workload in self.workloads
            for repeat in range(self.options.repeats)
        ]

    def round(self, workload: Workload, repeat: int) -> list[Cell]:
        counts: list[int | None] = [*self.options.threads] or [None]
        sides = itertools.product(self.plugins, self.options.mode, counts)
        cells = [Cell(workload, plugin, mode, threads, repeat) for plugin, mode, threads in sides]
        if self.options.repeats > 1:  # so that the machine's drift hits all alike
            random.Random(
                f"{workload.task.name} {workload.settings} {self.options.seed + repeat}"
            ).shuffle(cells)
        return cells


def make_plan(options: Options) -> Plan:
    plugins = (
        _with_distinct_names([find_backend(name) for name in options.backend])
        or _default_backends()
    )
    _check_size(options, len(plugins))
    _check_machine(options)
    workloads = (
        task_workloads(options) if options.task or options.timed else probe_workloads(options)
    )
    names = Counter((workload.task.name, repr(workload.settings)) for workload in workloads)
    if twice := [name for (name, _), count in names.items() if count > 1]:
        raise InputError(
            f"two tasks are named {twice[0]!r}, and their rows could not be told apart. Rename one."
        )
    cost: Counter[str] = Counter()
    for workload in workloads:
        cost[workload.task.name] += round(workload.cost * 1000)
    return Plan(options, sorted(workloads, key=lambda workload: cost[workload.task.name]), plugins)


def _default_backends() -> list[Plugin]:
    plugins = [find_backend(name) for name in built_in_backends()]
    always = [plugin for plugin in plugins if plugin.manifest.in_matrix == "always"]
    return always + [
        plugin
        for plugin in plugins
        if plugin.manifest.in_matrix == "installed" and ready_python(plugin)
    ]


def _with_distinct_names(plugins: list[Plugin]) -> list[Plugin]:
    """Two checkouts of one backend go by the first folder in which their paths differ."""
    plugins = list({plugin.reference: plugin for plugin in plugins}.values())

    def renamed(plugin: Plugin) -> Plugin:
        others = [
            Path(other.reference).parts
            for other in plugins
            if other.name == plugin.name and other is not plugin
        ]
        own = Path(plugin.reference).parts
        depth = next(
            depth
            for depth in itertools.count(1)
            if all(own[-depth:] != other[-depth:] for other in others)
        )
        parts = ["own" if part == Path.home().name else part for part in own[-depth:]]
        return replace(plugin, name="/".join(parts)) if others else plugin

    return [renamed(plugin) for plugin in plugins]


def _check_machine(options: Options) -> None:
    if options.cluster and options.jobs > 1:
        raise InputError(
            "--jobs and --cluster do not go together: a cluster's machines each run one cell at a time."
        )
    if not options.runs_here:
        return
    require_device(options.device)
    if (needed := options.jobs * max(options.threads, default=1)) > (cores := len(usable_cores())):
        raise InputError(
            f"--threads and --jobs ask for {needed} cores, but this process may use only {cores}."
        )


def _check_size(options: Options, backends: int) -> None:
    if empty := [key for key, values in options.set.items() if not values]:
        raise InputError(f"--set {empty[0]} has no value.")
    axes: list[Sized] = [
        options.task or built_in_tasks(),
        options.mode,
        options.threads,
        *options.set.values(),
    ]
    cells = backends * options.repeats * math.prod(max(1, len(axis)) for axis in axes)
    if cells > MAX_CELLS:
        raise InputError(
            f"this is {cells:,} measurements, and the limit is {MAX_CELLS:,}. Sweep fewer values."
        )
