"""The updater that Chainer's tutorials teach: Classifier, SerialIterator and StandardUpdater."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import chainer
import chainer.functions as F
import chainer.links as L
from harness.worker import Array, Epochs, Optimizer, Setup

from .layout import Variable, channels_first
from .losses import expand_targets, mean_loss
from .optimizers import build_optimizer, set_rate
from .tensors import decaying_parameters

# Each loss function, the accuracy function that Classifier takes beside it, and the targets' type.
LOSSES: dict[str, tuple[Any, Any, Any]] = {
    "cross_entropy": (F.softmax_cross_entropy, F.accuracy, np.int32),
    "binary_cross_entropy": (F.sigmoid_cross_entropy, F.binary_accuracy, np.int32),
    "mse": (F.mean_squared_error, None, np.float32),
    "mae": (F.mean_absolute_error, None, np.float32),
    "huber": (None, None, np.float32),  # Chainer's huber_loss takes no mean
}


class EpochIterator(chainer.dataset.Iterator):
    """Gives the harness's batches.

    Chainer's SerialIterator would fill up an epoch's last batch with rows from the next epoch.
    """

    def __init__(self, dataset: chainer.datasets.TupleDataset, epochs: Epochs) -> None:
        self.dataset = dataset
        self.epochs = epochs
        self.remaining: list[Array] = []  # this epoch's batches, with the next one last
        # The Trainer's triggers read these three to see when an epoch has ended.
        self.epoch = 0
        self.epoch_detail = 0.0
        self.previous_epoch_detail = 0.0

    def __next__(self) -> list[tuple[Array, Array]]:
        if not self.remaining:
            self.remaining = self.epochs.batches()[::-1]
        self.rows = self.remaining.pop()
        self.previous_epoch_detail = self.epoch_detail
        if self.remaining:
            self.epoch_detail = self.epoch + 0.5  # any fraction says that the epoch is under way
        else:
            self.epoch += 1
            self.epoch_detail = float(self.epoch)
        return [self.dataset[row] for row in self.rows]

    @property
    def rate(self) -> float:
        """The learning rate of the batch that was given last."""
        return float(self.epochs.rates[-1 - len(self.remaining)])


class StockUpdater(chainer.training.StandardUpdater):
    """A StandardUpdater that also follows the schedule, and sums the loss over the rows."""

    def __init__(
        self, iterator: EpochIterator, optimizer: chainer.Optimizer, spec: Optimizer
    ) -> None:
        super().__init__(iterator, optimizer)
        self.spec = spec

    def update_core(self) -> None:
        """Train on the next batch."""
        # The base class's method would also tell the optimizer of each new epoch, needlessly.
        iterator = self.get_iterator("main")
        optimizer = self.get_optimizer("main")
        x, y = self.converter(iterator.next())
        if self.spec.schedule:
            set_rate(optimizer, self.spec, iterator.rate)
        optimizer.update(optimizer.target, x, y)
        # LogReport's means are unweighted, so the short batch would count as a full one.
        self.loss_sum += float(optimizer.target.loss.array) * len(iterator.rows)


class StockLoop:
    """Stock mode's model and data: a Classifier and a TupleDataset."""

    def __init__(self, setup: Setup, model: chainer.Link) -> None:
        self.setup = setup
        loss_function, accuracy_function, target_type = LOSSES[setup.loss]
        if setup.label_smoothing or loss_function is None:
            loss_function = partial(_written_out_loss, setup)
        if setup.loss == "cross_entropy" and setup.y.ndim > 1:
            loss_function = partial(_on_positions, loss_function)
            accuracy_function = partial(_on_positions, accuracy_function)
        self.classifier = L.Classifier(model, loss_function, accuracy_function)
        self.classifier.compute_accuracy = accuracy_function is not None
        x = np.ascontiguousarray(channels_first(setup.x))
        y = setup.y.astype(target_type, copy=False)
        self.dataset = chainer.datasets.TupleDataset(x, y)
        self.techniques: list[str] = []

    def updater(self, epochs: Epochs) -> chainer.training.Updater:
        """An updater with a fresh optimizer, which trains on one batch in each update."""
        spec = self.setup.optimizer
        decaying = decaying_parameters(self.classifier, spec)
        optimizer = build_optimizer(spec, self.classifier, decaying)
        return StockUpdater(EpochIterator(self.dataset, epochs), optimizer, spec)


def _written_out_loss(setup: Setup, outputs: Variable, y: Array) -> Variable:
    return mean_loss(setup, outputs, expand_targets(setup, y))


def _on_positions(function: Callable[..., Variable], logits: Variable, labels: Array) -> Variable:
    """Call a loss or an accuracy with each position of a sequence as a row of its own."""
    return function(F.reshape(logits, (labels.size, -1)), labels.ravel())
