"""A task as it will be trained: its settings applied, its data read, its model checked against the data."""

import itertools
import math
from dataclasses import dataclass, field
from typing import Any

from harness.data.examples import Examples
from harness.data.loading import load_examples
from harness.data.preparation import Prepared, prepare
from harness.errors import InputError, Unavailable
from harness.measure.options import Options
from harness.proof.probes import probes
from harness.task.files import TaskFile, built_in_tasks, load_task
from harness.task.schema import PATH_KEYS, Task
from harness.worker import walk

QUICK_STEPS = 1_000
QUICK_MIN_EPOCHS = 3  # enough to tell the steady step from the first epoch's one-time costs


@dataclass(frozen=True, eq=False)
class Workload:
    task: Task
    examples: Examples | None
    settings: dict[str, Any] = field(default_factory=dict)  # the --set values that made it
    missing: str | None = None  # why there are no examples
    cost: float = (
        0.0  # a guess at one training's seconds, to order the work and to tell the time left
    )

    @property
    def public_settings(self) -> dict[str, Any]:
        """As the task now has them, which is without any folder."""
        data = self.task.without_folders().data.model_dump(exclude_unset=True)
        public = {"data": data, **{f"data.{key}": data.get(key) for key in PATH_KEYS}}
        return {key: public.get(key, value) for key, value in self.settings.items()}

    def prepared(self, seed: int, *, quick: bool) -> Prepared:
        assert self.examples is not None
        return prepare(self.task, self.examples, seed, quick=quick)


def task_workloads(options: Options) -> list[Workload]:
    """Each task with each combination of settings. All the files are checked before any data is read."""
    sweeps = [
        dict(zip(options.set, values, strict=True))
        for values in itertools.product(*options.set.values())
    ]
    files = [
        (load_task(name, sweep), sweep)
        for name in options.task or built_in_tasks()
        for sweep in sweeps
    ]
    read: dict[str, Examples | Unavailable] = {}
    return [_workload(file, sweep, options, read) for file, sweep in files]


def probe_workloads(options: Options) -> list[Workload]:
    if options.set:
        raise InputError("--set changes a task, so it needs --task.")
    return [checked_workload(task, examples, options, {}) for task, examples in probes()]


def checked_workload(
    task: Task, examples: Examples, options: Options, settings: dict[str, Any]
) -> Workload:
    prepared = prepare(
        task, examples, options.seed, quick=True
    )  # a sample shows any misfit, and costs little
    rows, train = len(prepared.x_train if options.quick else examples.y), task.train
    steps = math.ceil(rows / train.batch_size)
    if "train.epochs" not in settings:
        budget = (
            min(train.epochs, max(QUICK_MIN_EPOCHS, QUICK_STEPS // steps))
            if options.quick
            else train.epochs
        )
        train = train.model_copy(
            update={"epochs": budget if options.epochs is None else options.epochs}
        )
    flops = 3 * rows * sum(layer.flops for layer in walk(prepared.layers))
    cost = 1 + options.timed * train.epochs * (steps * 1e-4 + flops / 4e10)
    return Workload(task.model_copy(update={"train": train}), examples, settings, cost=cost)


def _workload(
    file: TaskFile,
    settings: dict[str, Any],
    options: Options,
    read: dict[str, Examples | Unavailable],
) -> Workload:
    key = f"{file.path.parent} {file.task.data!r}"
    with file.named_in_errors():
        if key not in read:
            try:
                read[key] = load_examples(file.task.data, file.path.parent, offline=options.offline)
            except Unavailable as missing:
                read[key] = missing
        found = read[key]
        if isinstance(found, Unavailable):
            return Workload(file.task, None, settings, missing=str(found))
        return checked_workload(file.task, found, options, settings)
