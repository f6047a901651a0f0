"""Checks dropout, whose masks no two frameworks share, by a model whose updates give them away.

Rows of the model's own shape, in batches of its own size, pass through dropout into a dense layer
that starts at zero. A few watched rows are all ones, and each is the only row of its class. The
others are all zeros. A class's column of the kernel then moves just where its row was kept.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from harness.autodiff.arithmetic import Exact
from harness.autodiff.tape import Tape
from harness.layers.dense import Dense
from harness.layers.shapes import Flatten
from harness.proof.findings import Findings
from harness.proof.masks import check_masks
from harness.proof.optimizers import State, build_optimizer
from harness.proof.reference import LOSSES
from harness.proof.trials import MAX_EPOCHS, evaluate_briefly, run_trial
from harness.worker import (
    Array,
    Backend,
    Layer,
    Optimizer,
    Setup,
    Weights,
    tensor_specs,
    walk,
)
from harness.worker.graph import map_layers
from harness.worker.metrics import REGRESSION_LOSSES

WATCHED_EPOCHS = 4  # the first two and the last two
WANTED_VALUES = 2**14
WANTED_DROPS = 40  # in each watched epoch; fewer could not be told from none
MAX_VALUES = 2**20
MAX_WATCHED_ROWS = 512
MAX_TRIAL_VALUES = 2e8  # the epochs in between stop once they have masked about so many
# The steps are so small that the outputs stay at zero, and so each gradient is known in advance.
STEP_SIZE = 1e-18
HUGE_EPSILON = 1e8  # with it, Adam's update is proportional to the gradient, as SGD's is


def has_dropout(setup: Setup) -> bool:
    """Whether any layer drops values."""
    return any(layer.rate for layer in walk(setup.layers))


def without_dropout(layers: tuple[Layer, ...]) -> tuple[Layer, ...]:
    """The same layers, with every rate at 0."""
    return map_layers(layers, lambda layer: replace(layer, rate=0.0))


def check_dropout_acts(
    findings: Findings, backend: Backend, start: Weights, batch: Array, unmasked: Weights
) -> None:
    """The model itself must take another first step than its copy with the rates at 0 did."""
    run_trial(backend, start, [batch])
    masked = backend.weights()
    drawn = [
        spec.key for spec in tensor_specs(backend.setup.layers) if spec.is_matrix and spec.trained
    ]
    # Behind units that are all dead, dropout rightly has no effect.
    has_dead_part = any(np.array_equal(unmasked[key], start[key]) for key in drawn)
    if not has_dead_part and all(np.array_equal(masked[key], unmasked[key]) for key in start):
        findings.doubt("the model's first step is the same with its dropout as without")


def check_dropout(findings: Findings, backend_type: type[Backend], setup: Setup) -> None:
    """Check the masks for each rate and shape that the model has."""
    distinct = {(layer.rate, layer.input): layer for layer in walk(setup.layers) if layer.rate}
    for layer in distinct.values():
        findings.progress(f"proof: the masks of dropout layer {layer.name}")
        check_masks(findings, layer, _reveal_masks(backend_type, setup, layer))


@dataclass(frozen=True)
class _Schedule:
    """The trial's epochs. Watched rows are numbered from 0, and the next row is a blank one."""

    orders: list[Array]
    watched_shape: tuple[int, int, int]  # epochs, steps in each, rows in each step
    step_of_row: Array  # when each watched row is trained on

    @property
    def watched(self) -> int:
        return math.prod(self.watched_shape)


def _needed_values(rate: float) -> float:
    return min(MAX_VALUES, WATCHED_EPOCHS * WANTED_DROPS / min(rate, 1 - rate))


def _widened(layer: Layer) -> Layer:
    """A few small rows may be too few for an extreme rate. They then get more channels."""
    values = MAX_WATCHED_ROWS * math.prod(layer.input)
    channels = layer.input[-1] * math.ceil(_needed_values(layer.rate) / values)
    return replace(layer, input=(*layer.input[:-1], channels))


def _plan(setup: Setup, row_values: int, rate: float) -> _Schedule:
    size = setup.batch_size
    wanted_values = max(WANTED_VALUES, _needed_values(rate))
    wanted_rows = min(MAX_WATCHED_ROWS, math.ceil(wanted_values / row_values))
    rows = min(size, max(2, wanted_rows // (2 * WATCHED_EPOCHS)))
    steps = max(2, math.ceil(wanted_rows / (rows * WATCHED_EPOCHS)))
    blank = WATCHED_EPOCHS * steps * rows

    batches = np.full((WATCHED_EPOCHS, steps, size), blank)
    places = np.linspace(0, size - 1, rows).round().astype(int)
    batches[:, :, places] = np.arange(blank).reshape(WATCHED_EPOCHS, steps, rows)
    orders = list(batches.reshape(WATCHED_EPOCHS, -1))

    affordable = int(MAX_TRIAL_VALUES / (size * row_values))
    between = max(0, min(setup.epochs, MAX_EPOCHS, affordable) - WATCHED_EPOCHS)
    middle = WATCHED_EPOCHS // 2
    orders[middle:middle] = [np.full(size, blank)] * between
    step_of_row = np.arange(blank) // rows
    step_of_row[blank // 2 :] += between
    return _Schedule(orders, (WATCHED_EPOCHS, steps, rows), step_of_row)


def _reveal_masks(backend_type: type[Backend], setup: Setup, layer: Layer) -> Array:
    """What dropout multiplied the watched rows by: (epoch, step, row, *the row's shape)."""
    layer = _widened(layer)
    schedule = _plan(setup, math.prod(layer.input), layer.rate)
    trial = _trial_setup(setup, layer, schedule)
    backend = backend_type(trial)
    zeros = {spec.key: np.zeros(spec.shape, np.float32) for spec in tensor_specs(trial.layers)}
    run_trial(backend, zeros, schedule.orders, lambda epoch: evaluate_briefly(backend))

    kernel = backend.weights()[trial.layers[-1].key("kernel")].astype(np.float64)
    # The last class has no row, so its column holds only what every row adds to every column.
    moved = (kernel[:, :-1] - kernel[:, -1:]).T
    step_count = sum(map(len, schedule.orders)) // setup.batch_size
    responses = _impulse_responses(trial.optimizer, step_count)[schedule.step_of_row]
    factors = moved / (_pull_of_label(trial) * responses[:, None])
    return factors.reshape(*schedule.watched_shape, *layer.input)


def _trial_setup(setup: Setup, layer: Layer, schedule: _Schedule) -> Setup:
    """It keeps the task's loss and kind of optimizer, as a backend may know no other."""
    shape = layer.input
    classes = schedule.watched + 1
    layers = [Layer("dropout", "0", shape, shape, rate=layer.rate)]
    if len(shape) > 1:
        layers.append(Flatten().resolve(Layer("flatten", "1", shape, shape)))
    flat = layers[-1].output
    layers.append(Dense(classes).resolve(Layer("dense", str(len(layers)), flat, flat)))

    rows = max(classes, len(schedule.orders[0]))
    rows += -rows % setup.batch_size  # a short batch would only be compiled for nothing
    x = np.zeros((rows, *shape), np.float32)
    x[: schedule.watched] = 1
    optimizer = linear_optimizer(setup.optimizer, STEP_SIZE)
    # As many steps as the timed run, so that the backend chooses the same loop.
    epochs = math.ceil(setup.epochs * setup.steps_per_epoch * setup.batch_size / rows)
    y = targets_for(setup, rows, classes)
    return replace(setup, layers=tuple(layers), optimizer=optimizer, x=x, y=y, epochs=epochs)


def linear_optimizer(settings: Optimizer, step_size: float) -> Optimizer:
    """The same kind of optimizer, set so that its updates are proportional to the gradients."""
    settings = replace(settings, schedule=None, clip_value=None, clip_norm=None)
    settings = replace(settings, l2=0.0, weight_decay=0.0, epsilon=HUGE_EPSILON)
    updates, _ = build_optimizer(settings)({"weight": np.ones(1)}, State(), {})
    first_step = abs(updates["weight"].item())
    return replace(settings, learning_rate=settings.learning_rate * step_size / first_step)


def targets_for(setup: Setup, rows: int, classes: int) -> Array:
    """Targets for the task's loss, which give the rows each class in turn."""
    labels = np.arange(rows, dtype=np.int32) % classes
    if setup.loss == "cross_entropy":
        return labels
    # A regression's targets stay clear of the outputs, at zero, where its loss may have a kink.
    other = -1 if setup.loss in REGRESSION_LOSSES else 0
    return np.where(labels[:, None] == np.arange(classes), 1, other).astype(np.float32)


def _pull_of_label(trial: Setup) -> float:
    """How far a row's label lowers the gradient of its own output below that of another."""
    tape = Tape(Exact(), np.ones(1, int))
    outputs = tape.variable("outputs", np.zeros((1, *trial.layers[-1].output)))
    gradient = tape.gradients(LOSSES[trial.loss](trial, outputs, trial.y[:1]))["outputs"][0]
    return float(gradient[0] - gradient[-1]) / trial.batch_size


def _impulse_responses(settings: Optimizer, step_count: int) -> Array:
    """For each step, how far a gradient of 1 in that step alone has moved a weight by the end."""
    optimizer = build_optimizer(settings)
    state = State()
    moved = np.zeros(step_count)
    for impulse in np.eye(step_count):
        updates, state = optimizer({"weight": impulse}, state, {"weight": moved})
        moved = moved + updates["weight"]
    return moved
