"""Expands the options into cells, in the order in which they run.

Bad input is refused here, before any framework starts.
"""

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
from harness.launch.checkouts import Checkout, find_checkout
from harness.launch.devices import require_device
from harness.launch.environments import ready_python
from harness.launch.manifests import Plugin, built_in_backends, find_backend
from harness.launch.processes import usable_cores
from harness.launch.workers import chosen_variables
from harness.measure.options import Options
from harness.measure.origins import Side
from harness.measure.workloads import Workload, probe_workloads, task_workloads
from harness.task.files import default_tasks

MAX_CELLS = 100_000


@dataclass(frozen=True)
class Cell:
    """One measurement to take: a workload on a backend, in one mode, thread count and repeat."""

    workload: Workload
    plugin: Plugin
    mode: str
    threads: int | None  # None: as many as its CellRunner has cores
    repeat: int

    def file_stem(self, run_id: str) -> str:
        """Name the cell's files: readable, safe in any file system, and the same on resuming."""
        parts = (self.workload.task.name, self.plugin.name, self.mode, str(self.repeat))
        identity = repr((run_id, parts, self.threads, self.workload.settings))
        digest = hashlib.sha256(identity.encode()).hexdigest()[:10]
        readable = "-".join(_safe_in_file_name(part) for part in parts)
        return f"{readable}-{digest}"


def _safe_in_file_name(text: str) -> str:
    safe = re.sub(r"[^A-Za-z0-9_@.]+", "_", text)
    return safe.lstrip(".")[:40]  # a leading dot would hide the file


@dataclass(frozen=True)
class Plan:
    """All that a run will measure."""

    options: Options
    workloads: list[Workload]
    plugins: list[Plugin]
    checkouts: dict[str, Checkout]  # by the backend's name
    sides: dict[str, Side] = field(default_factory=dict)  # a gate's, by the backend's name
    # Read here, so that a cluster's machines use these values and not their own.
    variables: dict[str, str] = field(default_factory=chosen_variables)
    run_id: str = field(default_factory=lambda: secrets.token_hex(4))
    # Unlike the run's id, this is new each time that the run is resumed.
    attempt_id: str = field(default_factory=lambda: secrets.token_hex(4))

    def cells(self) -> list[Cell]:
        """Return every cell, in running order."""
        return list(itertools.chain.from_iterable(self.rounds()))

    def rounds(self) -> list[list[Cell]]:
        """Return a round for each workload and repeat, with the cheapest task first."""
        rounds = []
        for workload in self.workloads:
            for repeat in range(self.options.repeats):
                rounds.append(self.round(workload, repeat))
        return rounds

    def round(self, workload: Workload, repeat: int) -> list[Cell]:
        """Return the cells that are compared with each other.

        They are one workload and seed, on every backend, in every mode and thread count.
        """
        thread_counts: list[int | None] = list(self.options.threads) or [None]
        variants = itertools.product(self.plugins, self.options.mode, thread_counts)
        cells = [
            Cell(workload, plugin, mode, threads, repeat) for plugin, mode, threads in variants
        ]
        if self.options.repeats > 1:
            # Shuffled, so that drift in the machine's speed favours no backend.
            order_seed = f"{workload.task.name} {workload.settings} {self.options.seed + repeat}"
            random.Random(order_seed).shuffle(cells)
        return cells


def make_plan(options: Options) -> Plan:
    """Find the backends, read the tasks and their data, and check that the run can be done."""
    if options.backend:
        plugins = _with_distinct_names([find_backend(name) for name in options.backend])
    else:
        plugins = _default_backends(options.device)
    _check_size(options, len(plugins))
    _check_machine(options)
    checkouts = {plugin.name: find_checkout(plugin) for plugin in plugins}
    if options.task or options.timed:
        workloads = task_workloads(options)
    else:
        workloads = probe_workloads(options)
    _check_task_names(workloads)
    return Plan(options, _cheapest_task_first(workloads), plugins, checkouts)


def _check_task_names(workloads: list[Workload]) -> None:
    counts = Counter((workload.task.name, repr(workload.settings)) for workload in workloads)
    for (name, _settings), count in counts.items():
        if count > 1:
            raise InputError(
                f"two tasks are named {name!r}, and their rows could not be told apart. Rename one."
            )


def _cheapest_task_first(workloads: list[Workload]) -> list[Workload]:
    """Sort by each task's total cost, which keeps the workloads of one sweep together."""
    milliseconds: Counter[str] = Counter()
    for workload in workloads:
        milliseconds[workload.task.name] += round(workload.cost * 1000)
    return sorted(workloads, key=lambda workload: milliseconds[workload.task.name])


def _default_backends(device: str) -> list[Plugin]:
    always = []
    installed = []
    for name in built_in_backends():
        plugin = find_backend(name)
        if plugin.manifest.in_matrix == "always":
            always.append(plugin)
        elif plugin.manifest.in_matrix == "installed" and ready_python(plugin, device):
            installed.append(plugin)
    return always + installed


def _with_distinct_names(plugins: list[Plugin]) -> list[Plugin]:
    """Drop backends that were given twice, and rename different ones that share a name."""
    distinct = {plugin.reference: plugin for plugin in plugins}.values()
    renamed = []
    for plugin in distinct:
        namesakes = [
            other for other in distinct if other.name == plugin.name and other is not plugin
        ]
        if namesakes:
            renamed.append(replace(plugin, name=_distinguishing_name(plugin, namesakes)))
        else:
            renamed.append(plugin)
    return renamed


def _distinguishing_name(plugin: Plugin, namesakes: list[Plugin]) -> str:
    """Return the shortest end of the backend's path that none of its namesakes has."""
    parts = Path(plugin.reference).parts
    other_paths = [Path(other.reference).parts for other in namesakes]
    depth = 1
    while any(parts[-depth:] == other[-depth:] for other in other_paths):
        depth += 1
    # The name goes into records, which get published, so the user's name is left out of it.
    user_name = Path.home().name
    return "/".join("own" if part == user_name else part for part in parts[-depth:])


def _check_machine(options: Options) -> None:
    if options.cluster and options.jobs > 1:
        raise InputError(
            "--jobs and --cluster do not go together: "
            "a cluster's machines each run one cell at a time."
        )
    if options.device == "cuda" and options.jobs > 1:
        raise InputError(
            "--jobs and --device cuda do not go together: "
            "the jobs would share one GPU, and slow each other. Leave out --jobs."
        )
    if not options.runs_here:
        return
    require_device(options.device)
    needed = options.jobs * max(options.threads, default=1)
    cores = len(usable_cores())
    if needed > cores:
        raise InputError(
            f"--threads and --jobs ask for {needed} cores, but this process may use only {cores}."
        )


def _check_size(options: Options, backends: int) -> None:
    for key, values in options.set.items():
        if not values:
            raise InputError(f"--set {key} has no value.")
    axes: list[Sized] = [
        options.task or default_tasks(),
        options.mode,
        options.threads,
        *options.set.values(),
    ]
    cells = backends * options.repeats * math.prod(max(1, len(axis)) for axis in axes)
    if cells > MAX_CELLS:
        raise InputError(
            f"this is {cells:,} measurements, and the limit is {MAX_CELLS:,}. Sweep fewer values."
        )
