"""A task made ready to train: its settings applied, its data read, and its model checked."""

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

QUICK_STEPS = 1_000  # --quick cuts a training to about this many steps
QUICK_MIN_EPOCHS = 3  # enough to tell the steady step from the first epoch's one-time costs

# A rough model of a training's duration, for `Workload.cost`.
STARTUP_SECONDS = 1
SECONDS_PER_STEP = 1e-4
FLOPS_PER_SECOND = 4e10


@dataclass(frozen=True, eq=False)
class Workload:
    """One task with one combination of --set values, and its data."""

    task: Task
    examples: Examples | None
    settings: dict[str, Any] = field(default_factory=dict)  # the --set values that made it
    missing: str | None = None  # why there are no examples
    cost: float = 0.0  # one training's estimated seconds, to order the work and show the time left

    @property
    def public_settings(self) -> dict[str, Any]:
        """The settings with the folders removed from their paths, since records get published."""
        data = self.task.without_folders().data.model_dump(exclude_unset=True)
        without_folders: dict[str, Any] = {"data": data}
        for key in PATH_KEYS:
            without_folders[f"data.{key}"] = data.get(key)
        return {key: without_folders.get(key, value) for key, value in self.settings.items()}

    def prepared(self, seed: int, *, quick: bool) -> Prepared:
        """Split and encode the examples with this seed."""
        assert self.examples is not None
        return prepare(self.task, self.examples, seed, quick=quick)


def task_workloads(options: Options) -> list[Workload]:
    """Return a workload for each task with each combination of --set values."""
    combinations = [
        dict(zip(options.set, values, strict=True))
        for values in itertools.product(*options.set.values())
    ]
    # Reading data is slow, so every task file is checked before any data is read.
    files = []
    for name in options.task or built_in_tasks():
        for settings in combinations:
            files.append((load_task(name, settings), settings))
    loaded: dict[str, Examples | Unavailable] = {}
    return [_load_workload(file, settings, options, loaded) for file, settings in files]


def probe_workloads(options: Options) -> list[Workload]:
    """Return the workloads that `verify` checks when it is given no task."""
    if options.set:
        raise InputError("--set changes a task, so it needs --task.")
    return [checked_workload(task, examples, options, {}) for task, examples in probes()]


def checked_workload(
    task: Task, examples: Examples, options: Options, settings: dict[str, Any]
) -> Workload:
    """Check that the model fits the data, settle the number of epochs, and estimate the cost."""
    # A sample is enough to show a model that does not fit its data, and is quick to prepare.
    sample = prepare(task, examples, options.seed, quick=True)
    rows = len(sample.x_train) if options.quick else len(examples.y)
    steps_per_epoch = math.ceil(rows / task.train.batch_size)

    train = task.train
    if "train.epochs" not in settings:  # --set wins over --epochs and --quick
        epochs = _epochs_to_train(task, options, steps_per_epoch)
        train = train.model_copy(update={"epochs": epochs})

    cost: float = STARTUP_SECONDS
    if options.timed:
        # The backward pass costs about twice as much as the forward pass.
        epoch_flops = 3 * rows * sum(layer.flops for layer in walk(sample.layers))
        epoch_seconds = steps_per_epoch * SECONDS_PER_STEP + epoch_flops / FLOPS_PER_SECOND
        cost += train.epochs * epoch_seconds
    return Workload(task.model_copy(update={"train": train}), examples, settings, cost=cost)


def _epochs_to_train(task: Task, options: Options, steps_per_epoch: int) -> int:
    if options.epochs is not None:
        return options.epochs
    if options.quick:
        quick_epochs = max(QUICK_MIN_EPOCHS, QUICK_STEPS // steps_per_epoch)
        return min(task.train.epochs, quick_epochs)
    return task.train.epochs


def _load_workload(
    file: TaskFile,
    settings: dict[str, Any],
    options: Options,
    loaded: dict[str, Examples | Unavailable],
) -> Workload:
    """Make a task file's workload. `loaded` caches the data, which a sweep's workloads share."""
    folder = file.path.parent
    key = f"{folder} {file.task.data!r}"
    with file.named_in_errors():
        if key not in loaded:
            try:
                loaded[key] = load_examples(file.task.data, folder, offline=options.offline)
            except Unavailable as missing:
                loaded[key] = missing
        examples = loaded[key]
        if isinstance(examples, Unavailable):
            return Workload(file.task, None, settings, missing=str(examples))
        return checked_workload(file.task, examples, options, settings)
