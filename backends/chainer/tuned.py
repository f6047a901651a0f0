"""Chainer at its best: an epoch in one update, a recorded step, and one flat parameter buffer."""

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

# How many values the optimizer updates at once: few enough that its temporaries stay in the cache.
BLOCK = 2**15

# Sums over the batch, written with functions that can be replayed. For cross_entropy, `y` is
# one-hot and negated: -1 at the label and 0 elsewhere.
LOSSES: dict[str, Callable[[Variable, Array], Variable]] = {
    "cross_entropy": lambda z, y: F.sum(F.log_softmax(z) * y),
    "binary_cross_entropy": lambda z, y: F.sum(F.softplus(z) - z * y),
    "mse": lambda z, y: F.sum(F.squared_difference(z, y)),
}


class EpochUpdater(chainer.training.Updater):
    """Trains a whole epoch in each update.

    The Trainer's own work for each update costs more than a small model's step.
    """

    def __init__(self, train_epoch: Callable[[], float]) -> None:
        self.train_epoch = train_epoch
        # The Trainer's triggers read these counters.
        self.iteration = 0
        self.epoch = 0
        self.epoch_detail = 0
        self.previous_epoch_detail = 0

    def update(self) -> None:
        """Train for one epoch, and advance the counters."""
        self.loss_sum = self.train_epoch()
        self.previous_epoch_detail = self.epoch
        self.epoch += 1
        self.epoch_detail = self.epoch
        self.iteration = self.epoch

    def get_all_optimizers(self) -> dict[str, Any]:
        """None for the Trainer to observe: `train_epoch` calls the update rules itself."""
        return {}

    def finalize(self) -> None:
        """There is no iterator to close."""


class TunedLoop:
    """Tuned mode's training step, and the flat buffers that it works on."""

    def __init__(self, setup: Setup, model: chainer.Link) -> None:
        self.setup = setup
        self.model = model
        self.parameters = list(model.params())
        # A recorded step for each size of batch, or None if the model cannot be replayed.
        self.recordings: dict[int, Step] | None = {} if is_replayable(setup) else None
        self.techniques = [*keep_freed_memory(), "no-type-checks"]
        self.techniques += ["epoch-updater", "flat-parameters"]
        if is_replayable(setup):
            self.techniques.append("traced-step")
        chainer.global_config.type_check = False

        size = sum(parameter.size for parameter in self.parameters)
        flat_values = np.zeros(size, np.float32)
        flat_gradient = np.zeros(size, np.float32)
        value_views = _views_like(self.parameters, flat_values)
        for parameter, view in zip(self.parameters, value_views, strict=True):
            parameter.cleargrad()
            parameter.array = view
        self.gradient_views = _views_like(self.parameters, flat_gradient)
        self.blocks = _as_blocks(flat_values, flat_gradient)

    def updater(self, epochs: Epochs) -> chainer.training.Updater:
        """An updater with a fresh optimizer, which trains a whole epoch in each update."""
        build_optimizer(self.setup.optimizer).setup(self.blocks)
        blocks = list(self.blocks.params())

        def train_epoch() -> float:
            loss_sum = 0.0
            for rows in epochs.batches():
                loss, *gradients = self._loss_and_gradients(rows)
                for view, gradient in zip(self.gradient_views, gradients, strict=True):
                    view[...] = gradient
                for block in blocks:
                    block.update_rule.update(block)
                loss_sum += float(loss) * len(rows)
            return loss_sum

        return EpochUpdater(train_epoch)

    def _loss_and_gradients(self, rows: Array) -> Any:
        x = channels_first(self.setup.x.take(rows, axis=0))
        y = self.setup.y.take(rows, axis=0)
        if self.setup.loss == "cross_entropy":
            negated_one_hot = np.zeros((len(rows), *self.setup.layers[-1].output), np.float32)
            negated_one_hot[np.arange(len(rows)), y] = -1
            y = negated_one_hot
        if self.recordings is None:
            return self._differentiate(x, y)
        if len(rows) not in self.recordings:
            self.recordings[len(rows)] = Recording(self._differentiate, x, y)
        return self.recordings[len(rows)](x, y)

    def _differentiate(self, x: Array, y: Array) -> list[Array]:
        """The batch's mean loss, followed by each parameter's gradient."""
        terms = len(y) if self.setup.loss == "cross_entropy" else y.size
        loss = LOSSES[self.setup.loss](self.model(x), y) * (1 / terms)
        gradients = chainer.grad([loss], self.parameters)
        return [variable.array for variable in (loss, *gradients)]


def _views_like(parameters: list[Variable], buffer: Array) -> list[Array]:
    """Cut a flat buffer into consecutive views, each in the shape of one parameter."""
    views = []
    start = 0
    for parameter in parameters:
        views.append(buffer[start : start + parameter.size].reshape(parameter.shape))
        start += parameter.size
    return views


def _as_blocks(values: Array, gradient: Array) -> chainer.Link:
    """A link for the optimizer, whose parameters are consecutive blocks of the flat buffers."""
    link = chainer.Link()
    for start in range(0, len(values), BLOCK):
        name = f"from{start}"
        block_values = values[start : start + BLOCK]
        link.add_param(name, len(block_values))
        block = getattr(link, name)
        block.array = block_values
        block.grad = gradient[start : start + BLOCK]
    return link
