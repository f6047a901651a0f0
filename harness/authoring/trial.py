"""Tries a few dense models on the training rows, to see which learns best and when it overfits.

scikit-learn's MLP trains them as a backend would: from the task's kind of initial weights, with
its optimizer and its batch size. The work is limited by a count, never by the clock, so the same
data gives the same choice.
"""

import copy
import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.neural_network import MLPClassifier, MLPRegressor
from threadpoolctl import threadpool_limits

from harness.errors import InputError
from harness.proof.reference import infer
from harness.task.model import resolve_layers
from harness.task.schema import Model
from harness.task.weights import initial_weights
from harness.worker import Array, Layer
from harness.worker.metrics import row_losses

MAX_ROWS = 40_000
MAX_VALUES = 4_000_000  # rows times features
FOLDS = 5  # each fold holds out one row in this many
ENOUGH_HELD_OUT = 1_500  # with this many rows held out, no further fold is trained
# What one candidate may cost over all its folds, counted in the steps of a tiny model.
STEP_BUDGET = 4_000
FLOPS_PER_STEP = 2_000_000  # a batch's forward pass of this size costs about one more such step
# The epochs after which the held-out rows are scored.
CHECKPOINTS = (1, 2, 3, 4, 6, 8, 11, 15, 20, 27, 36, 48, 64, 85, 115, 150, 200)
PATIENCE = 3  # a candidate is stopped after this many checkpoints with no gain
MIN_STEPS = 100  # but not before it has had these steps to get going


def dense_layers(
    hidden_units: Sequence[int], activation: str, outputs: int
) -> list[dict[str, Any]]:
    """The layers of a plain dense network, as a task file gives them."""
    hidden = [{"type": "dense", "units": units, "activation": activation} for units in hidden_units]
    return [*hidden, {"type": "dense", "units": outputs}]


@dataclass(frozen=True)
class Candidate:
    """A dense model to try, and the learning rate for Adam."""

    hidden_units: tuple[int, ...]
    activation: str
    learning_rate: float

    def layers(self, outputs: int) -> list[dict[str, Any]]:
        """The layers, as a task file gives them."""
        return dense_layers(self.hidden_units, self.activation, outputs)


@dataclass(frozen=True)
class Outcome:
    """How a candidate did at its best checkpoint."""

    candidate: Candidate
    epochs: int
    losses: Array  # of each held-out row
    was_improving: bool  # it was still at its best when its budget ran out


class Trial:
    """Cross-validation on encoded training rows, or on a sample if there are many."""

    def __init__(self, x: Array, y: Array, loss: str, outputs: int, batch_size: int) -> None:
        self.x = x
        self.y = y
        self.loss = loss
        self.outputs = outputs
        self.batch_size = batch_size
        self.rows = min(len(x), MAX_ROWS, max(1_000, MAX_VALUES // x.shape[1]))
        sample = np.random.RandomState(0).permutation(len(x))[: self.rows]
        parts = np.array_split(sample, min(FOLDS, self.rows))
        self.held_out = parts[: math.ceil(ENOUGH_HELD_OUT / len(parts[0]))]
        self.trained_on = [np.setdiff1d(sample, part) for part in self.held_out]

    def with_first_features(self, count: int) -> Self:
        """The same trial, with the same folds, on fewer features."""
        narrower = copy.copy(self)
        narrower.x = self.x[:, :count]
        return narrower

    def guessing_losses(self) -> Array:
        """Each held-out row's loss if the answer is always the mean, or the classes' shares."""
        losses = []
        for train, held_out in zip(self.trained_on, self.held_out, strict=True):
            guess = _best_constant(self.y[train], self.loss, self.outputs)
            outputs = np.tile(guess, (len(held_out), 1))
            losses.append(row_losses(self.loss, outputs, self.y[held_out]))
        return np.concatenate(losses)

    def run(self, candidate: Candidate) -> Outcome:
        """Train the candidate on each fold, until it overfits or has used its budget."""
        model = Model.model_validate({"layers": candidate.layers(self.outputs)})
        layers = resolve_layers(model, self.x.shape[1:])
        folds = [
            _Fold(self, index, candidate, layers, model.init) for index in range(len(self.held_out))
        ]
        steps_per_epoch = math.ceil(len(self.trained_on[0]) / self.batch_size)
        checkpoints = self._affordable_checkpoints(layers, steps_per_epoch)

        curve = []
        best = 0
        with threadpool_limits(1):  # threads slow such small products, and may change their sums
            for index, epochs in enumerate(checkpoints):
                curve.append(np.concatenate([fold.losses_after(epochs) for fold in folds]))
                if curve[index].mean() < curve[best].mean():
                    best = index
                if index - best >= PATIENCE and epochs * steps_per_epoch >= MIN_STEPS:
                    break
        was_improving = best == len(checkpoints) - 1
        return Outcome(candidate, checkpoints[best], curve[best], was_improving)

    def _affordable_checkpoints(self, layers: Sequence[Layer], steps_per_epoch: int) -> list[int]:
        flops = self.batch_size * sum(layer.flops for layer in layers)
        epoch_cost = len(self.held_out) * steps_per_epoch * (1 + flops / FLOPS_PER_STEP)
        most_epochs = max(2, STEP_BUDGET / epoch_cost)
        return [epochs for epochs in CHECKPOINTS if epochs <= most_epochs]


class _Fold:
    """One candidate in training on one fold."""

    def __init__(
        self, trial: Trial, index: int, candidate: Candidate, layers: Sequence[Layer], init: str
    ) -> None:
        self.trial = trial
        self.trained_on = trial.trained_on[index]
        self.held_out = trial.held_out[index]
        self.layers = layers
        self.weights = initial_weights(layers, init, seed=index)
        self.random = np.random.RandomState(index)
        self.epochs = 0
        estimator = MLPRegressor if trial.loss == "mse" else MLPClassifier
        self.estimator = estimator(
            hidden_layer_sizes=candidate.hidden_units,
            activation=candidate.activation.replace("sigmoid", "logistic"),
            alpha=0.0,
            batch_size=min(trial.batch_size, len(self.trained_on)),
            learning_rate_init=candidate.learning_rate,
            shuffle=False,
        )
        # There is no public way to start from given weights, so replace the method that draws each
        # layer's. The estimator then trains these very arrays, in place.
        pairs = (
            (self.weights[layer.key("kernel")], self.weights[layer.key("bias")]) for layer in layers
        )
        self.estimator._init_coef = lambda *shape: next(pairs)

    def losses_after(self, epochs: int) -> Array:
        """Train on until this many epochs are done, and return each held-out row's loss."""
        trial = self.trial
        # The epochs go in as one, because a call costs more than a small table's epoch.
        orders = [self.random.permutation(self.trained_on) for _ in range(epochs - self.epochs)]
        order = np.concatenate(orders)
        y = trial.y[order, 0] if trial.outputs == 1 else trial.y[order]
        options = {} if trial.loss == "mse" else {"classes": np.arange(max(2, trial.outputs))}
        self._fit(trial.x[order], y, options)
        self.epochs = epochs

        outputs = infer(self.layers, self.weights, trial.x[self.held_out])
        return row_losses(trial.loss, outputs, trial.y[self.held_out])

    def _fit(self, x: Array, y: Array, options: dict[str, Any]) -> None:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            try:
                self.estimator.partial_fit(x, y, **options)
            except ValueError:
                if all(np.isfinite(values).all() for values in self.weights.values()):
                    raise
                raise InputError(
                    "a trial of training overflowed, because the data's numbers are too large. "
                    'Leave data.scale and data.scale_target at "standard".'
                ) from None
        # scikit-learn turns Ctrl-C into a warning, and would go on with a half-trained model.
        if any("interrupted" in str(warning.message) for warning in caught):
            raise KeyboardInterrupt


def _best_constant(y: Array, loss: str, outputs: int) -> Array:
    """The outputs that fit these targets best with no features. Each class counts one more row."""
    if loss == "mse":
        return y.mean(axis=0)
    if loss == "cross_entropy":
        return np.log(np.bincount(y, minlength=outputs) + 1)
    positives = y.sum(axis=0)
    return np.log((positives + 1) / (len(y) - positives + 1))
