"""Chainer at its best: an epoch in one update, a recorded step, and the parameters in one flat buffer."""

from collections.abc import Callable
from typing import Any

import numpy as np

import chainer
import chainer.functions as F
from harness.worker import Array, Epochs, Setup
from harness.worker.tuning import keep_freed_memory

from .model import Variable, channels_first
from .optimizers import build_optimizer
from .replay import Recording, Step, is_replayable

BLOCK = (
    2**15
)  # values that the optimizer updates at once, so that its temporaries stay in the cache

# Sums over the batch, written with functions that can be replayed. Labels come one-hot, and negated.
LOSSES: dict[str, Callable[[Variable, Array], Variable]] = {
    "cross_entropy": lambda z, y: F.sum(F.log_softmax(z) * y),
    "binary_cross_entropy": lambda z, y: F.sum(F.softplus(z) - z * y),
    "mse": lambda z, y: F.sum(F.squared_difference(z, y)),
}


class EpochUpdater(chainer.training.Updater):
    """The Trainer's own work for each update costs more than a small model's step."""

    def __init__(self, train_epoch: Callable[[], float]) -> None:
        self.train_epoch = train_epoch
        self.iteration = self.epoch = self.epoch_detail = self.previous_epoch_detail = 0

    def update(self) -> None:
        self.loss_sum = self.train_epoch()
        self.previous_epoch_detail = self.epoch
        self.iteration = self.epoch = self.epoch_detail = self.epoch + 1

    def get_all_optimizers(self) -> dict[str, Any]:
        return {}

    def finalize(self) -> None:
        """There is no iterator to close."""


class TunedLoop:
    def __init__(self, setup: Setup, model: chainer.Link) -> None:
        self.setup, self.model, self.parameters = setup, model, list(model.params())
        self.recordings: dict[int, Step] | None = {} if is_replayable(setup) else None
        self.techniques = [
            *keep_freed_memory(),
            "no-type-checks",
            "epoch-updater",
            "flat-parameters",
        ]
        self.techniques += ["traced-step"] * is_replayable(setup)
        chainer.global_config.type_check = False

        edges = np.cumsum([parameter.size for parameter in self.parameters])
        values, self.gradient = np.zeros(edges[-1], np.float32), np.zeros(edges[-1], np.float32)
        self.gradients = []
        for parameter, end in zip(self.parameters, edges, strict=True):
            parameter.cleargrad()
            parameter.array = values[end - parameter.size : end].reshape(parameter.shape)
            self.gradients.append(
                self.gradient[end - parameter.size : end].reshape(parameter.shape)
            )
        self.blocks = chainer.Link()
        for start in range(0, len(values), BLOCK):
            self.blocks.add_param(f"from{start}", len(values[start : start + BLOCK]))
            block = getattr(self.blocks, f"from{start}")
            block.array, block.grad = (
                values[start : start + BLOCK],
                self.gradient[start : start + BLOCK],
            )

    def updater(self, epochs: Epochs) -> chainer.training.Updater:
        build_optimizer(self.setup.optimizer).setup(self.blocks)
        blocks = list(self.blocks.params())

        def train_epoch() -> float:
            total = 0.0
            for rows in epochs.batches():
                loss, *gradients = self._step(rows)
                for held, gradient in zip(self.gradients, gradients, strict=True):
                    held[...] = gradient
                for block in blocks:
                    block.update_rule.update(block)
                total += float(loss) * len(rows)
            return total

        return EpochUpdater(train_epoch)

    def _step(self, rows: Array) -> Any:
        x, y = channels_first(self.setup.x.take(rows, axis=0)), self.setup.y.take(rows, axis=0)
        if self.setup.loss == "cross_entropy":
            y, labels = np.zeros((len(rows), *self.setup.layers[-1].output), np.float32), y
            y[np.arange(len(rows)), labels] = -1
        if self.recordings is None:
            return self._differentiate(x, y)
        if len(rows) not in self.recordings:
            self.recordings[len(rows)] = Recording(self._differentiate, x, y)
        return self.recordings[len(rows)](x, y)

    def _differentiate(self, x: Array, y: Array) -> list[Array]:
        terms = len(y) if self.setup.loss == "cross_entropy" else y.size
        loss = LOSSES[self.setup.loss](self.model(x), y) * (1 / terms)
        return [loss.array, *(gradient.array for gradient in chainer.grad([loss], self.parameters))]
