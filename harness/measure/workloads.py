"""A task made ready to train: its settings applied, its data read, and its model checked."""

import itertools
import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from harness.data.examples import Examples
from harness.data.loading import load_examples
from harness.data.preparation import Prepared, prepare
from harness.errors import InputError, Unavailable
from harness.measure.options import Options
from harness.measure.probes import probes
from harness.measure.quick import Budget, quick_budget
from harness.models.starting import GivenWeights, load_given_weights
from harness.task.files import TaskFile, default_tasks, load_task
from harness.task.schema import PATH_KEYS, Task
from harness.worker import walk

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
    budget: Budget | None = None  # what --quick allows, where there are examples
    weights: GivenWeights | None = None  # those of model.weights

    @cached_property
    def weights_fingerprint(self) -> str | None:
        """A hash of the initial weights, if a file gives them."""
        return self.weights.fingerprint() if self.weights else None

    @property
    def public_settings(self) -> dict[str, Any]:
        """The settings with the folders removed from their paths, since records get published."""
        task = self.task.without_folders()
        data = task.data.model_dump(exclude_unset=True)
        without_folders: dict[str, Any] = {"data": data}
        if task.model.weights:
            without_folders["model"] = task.model.model_dump(exclude_unset=True)
            without_folders["model.weights"] = task.model.weights
        for key in PATH_KEYS:
            without_folders[f"data.{key}"] = data.get(key)
        return {key: without_folders.get(key, value) for key, value in self.settings.items()}

    def prepared(self, seed: int, *, quick: bool) -> Prepared:
        """Split and encode the examples with this seed. With `quick`, keep to the budget."""
        assert self.examples is not None and self.budget is not None
        prepared = prepare(self.task, self.examples, seed, quick=quick)
        if self.weights is not None:
            self.weights.check_fit(prepared)  # another split may give other features
            prepared = replace(prepared, given_weights=self.weights.tensors)
        if not quick:
            return prepared
        # The cut comes after the encoding. A heavy model's few rows might lack a category, and an
        # encoding fitted on those would change the model's input.
        return prepared.cut_to(self.budget.train_rows, self.budget.test_rows, seed)


def task_workloads(options: Options) -> list[Workload]:
    """Return a workload for each task with each combination of --set values."""
    combinations = [
        dict(zip(options.set, values, strict=True))
        for values in itertools.product(*options.set.values())
    ]
    # Reading data is slow, so every task file is checked before any data is read.
    files = []
    for name in options.task or default_tasks():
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
    budget = quick_budget(sample.layers, min(task.train.batch_size, len(sample.x_train)))
    rows = min(len(sample.x_train), budget.train_rows) if options.quick else len(examples.y)
    steps_per_epoch = math.ceil(rows / task.train.batch_size)

    train = task.train
    if "train.epochs" not in settings:  # --set wins over --epochs and --quick
        epochs = _epochs_to_train(task, options, budget.epochs(steps_per_epoch))
        train = train.model_copy(update={"epochs": epochs})

    cost: float = STARTUP_SECONDS
    if options.timed:
        # The backward pass costs about twice as much as the forward pass.
        epoch_flops = 3 * rows * sum(layer.flops for layer in walk(sample.layers))
        epoch_seconds = steps_per_epoch * SECONDS_PER_STEP + epoch_flops / FLOPS_PER_SECOND
        cost += train.epochs * epoch_seconds
    settled_task = task.model_copy(update={"train": train})
    return Workload(settled_task, examples, settings, cost=cost, budget=budget)


def _epochs_to_train(task: Task, options: Options, quick_epochs: int) -> int:
    if options.epochs is not None:
        return options.epochs
    if options.quick:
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
        workload = checked_workload(file.task, examples, options, settings)
        workload = replace(workload, weights=load_given_weights(file.task.model, folder))
        if workload.weights is not None:
            # Weights that do not fit are refused now, before anything is measured.
            for repeat in range(options.repeats):
                workload.prepared(options.seed + repeat, quick=options.quick)
        return workload
