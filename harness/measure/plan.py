"""Expands the options into cells, in the order in which they will run. Bad input stops here, before any framework starts."""

import hashlib
import itertools
import math
import random
import re
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

from harness.errors import InputError
from harness.launch.devices import require_device
from harness.launch.environments import ready_python
from harness.launch.manifests import Plugin, built_in_backends, find_backend
from harness.launch.processes import usable_cores
from harness.measure.options import Options
from harness.measure.workloads import Workload, probe_workloads, task_workloads

MAX_CELLS = 100_000


@dataclass(frozen=True)
class Cell:
    workload: Workload
    plugin: Plugin
    mode: str
    threads: int
    repeat: int

    def file_stem(self, run_id: str) -> str:
        """Readable, safe in any file system, and the same again when a run is resumed."""
        parts = (self.workload.task.name, self.plugin.name, self.mode, str(self.repeat))
        unique = hashlib.sha256(repr((run_id, parts, self.threads, self.workload.settings)).encode()).hexdigest()[:10]
        return "-".join([*(re.sub(r"[^A-Za-z0-9_@.]+", "_", part).lstrip(".")[:40] for part in parts), unique])


@dataclass(frozen=True)
class Plan:
    options: Options
    workloads: list[Workload]
    plugins: list[Plugin]

    @property
    def threads(self) -> list[int]:
        return self.options.threads or [len(usable_cores())]

    def rounds(self) -> list[list[Cell]]:
        """Cheapest task first. A round holds the cells that are compared: one task and seed on every backend and mode."""
        return [self.round(workload, repeat) for workload in self.workloads for repeat in range(self.options.repeats)]

    def round(self, workload: Workload, repeat: int) -> list[Cell]:
        sides = itertools.product(self.plugins, self.options.mode, self.threads)
        cells = [Cell(workload, plugin, mode, threads, repeat) for plugin, mode, threads in sides]
        if self.options.repeats > 1:  # so that the machine's drift hits all alike
            random.Random(f"{workload.task.name} {workload.settings} {self.options.seed + repeat}").shuffle(cells)
        return cells


def make_plan(options: Options, workloads: list[Workload] | None = None) -> Plan:
    plugins = _with_distinct_names([find_backend(name) for name in options.backend]) or _default_backends()
    _check_size(options, len(plugins))
    require_device(options.device)
    if workloads is None and (options.task or options.timed):
        workloads = task_workloads(options)
    elif workloads is None:
        workloads = probe_workloads(options)
    names = Counter((workload.task.name, repr(workload.settings)) for workload in workloads)
    if twice := [name for (name, _), count in names.items() if count > 1]:
        raise InputError(f"two tasks are named {twice[0]!r}, and their rows could not be told apart. Rename one.")
    cost: Counter[str] = Counter()
    for workload in workloads:
        cost[workload.task.name] += round(workload.cost * 1000)
    return Plan(options, sorted(workloads, key=lambda workload: cost[workload.task.name]), plugins)


def _default_backends() -> list[Plugin]:
    plugins = [find_backend(name) for name in built_in_backends()]
    always = [plugin for plugin in plugins if plugin.manifest.in_matrix == "always"]
    return always + [plugin for plugin in plugins if plugin.manifest.in_matrix == "installed" and ready_python(plugin)]


def _with_distinct_names(plugins: list[Plugin]) -> list[Plugin]:
    """Two checkouts of one backend go by the first folder in which their paths differ."""
    plugins = list({plugin.reference: plugin for plugin in plugins}.values())

    def renamed(plugin: Plugin) -> Plugin:
        others = [Path(other.reference).parts for other in plugins if other.name == plugin.name and other is not plugin]
        own = Path(plugin.reference).parts
        depth = next(depth for depth in itertools.count(1) if all(own[-depth:] != other[-depth:] for other in others))
        return replace(plugin, name="/".join(own[-depth:])) if others else plugin

    return [renamed(plugin) for plugin in plugins]


def _check_size(options: Options, backends: int) -> None:
    if max(options.threads, default=1) > len(usable_cores()):
        raise InputError(
            f"--threads is {max(options.threads)}, but this process may use only {len(usable_cores())} core(s)."
        )
    if empty := [key for key, values in options.set.items() if not values]:
        raise InputError(f"--set {empty[0]} has no value.")
    axes = [options.task, options.mode, options.threads, *options.set.values()]
    cells = backends * options.repeats * math.prod(max(1, len(axis)) for axis in axes)
    if cells > MAX_CELLS:
        raise InputError(f"this is {cells:,} measurements, and the limit is {MAX_CELLS:,}. Sweep fewer values.")
