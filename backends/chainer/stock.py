"""The updater that Chainer's tutorials teach: Classifier, SerialIterator and StandardUpdater."""

import numpy as np

import chainer
import chainer.functions as F
import chainer.links as L
from harness.worker import Array, Epochs, Setup

from .model import channels_first
from .optimizers import build_optimizer

LOSSES = {
    "cross_entropy": (F.softmax_cross_entropy, F.accuracy),
    "binary_cross_entropy": (F.sigmoid_cross_entropy, F.binary_accuracy),
    "mse": (F.mean_squared_error, None),
}


class EpochIterator(chainer.dataset.Iterator):
    """SerialIterator would fill an epoch's last batch from the next epoch."""

    def __init__(self, dataset: chainer.datasets.TupleDataset, epochs: Epochs) -> None:
        self.dataset, self.epochs = dataset, epochs
        self.epoch, self.epoch_detail, self.previous_epoch_detail = 0, 0.0, 0.0
        self.waiting: list[Array] = []

    def __next__(self) -> list[tuple[Array, Array]]:
        self.waiting = self.waiting or self.epochs.batches()[::-1]
        self.rows = self.waiting.pop()
        self.epoch += not self.waiting
        self.previous_epoch_detail, self.epoch_detail = (
            self.epoch_detail,
            self.epoch + 0.5 * bool(self.waiting),
        )
        return [self.dataset[row] for row in self.rows]


class StockUpdater(chainer.training.StandardUpdater):
    def update_core(self) -> None:
        # Not through the base class, which would tell the optimizer of each new epoch for nothing.
        iterator, optimizer = self.get_iterator("main"), self.get_optimizer("main")
        optimizer.update(optimizer.target, *self.converter(iterator.next()))
        # LogReport's means are unweighted, so the short batch would count as a full one.
        self.loss_sum += float(optimizer.target.loss.array) * len(iterator.rows)


class StockLoop:
    def __init__(self, setup: Setup, model: chainer.Link) -> None:
        self.setup, self.classifier = setup, L.Classifier(model, *LOSSES[setup.loss])
        self.classifier.compute_accuracy = setup.loss != "mse"
        y = setup.y if setup.loss == "mse" else setup.y.astype(np.int32)
        self.dataset = chainer.datasets.TupleDataset(
            np.ascontiguousarray(channels_first(setup.x)), y
        )
        self.techniques: list[str] = []

    def updater(self, epochs: Epochs) -> chainer.training.Updater:
        optimizer = build_optimizer(self.setup.optimizer).setup(self.classifier)
        return StockUpdater(EpochIterator(self.dataset, epochs), optimizer)
