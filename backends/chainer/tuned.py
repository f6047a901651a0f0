"""Chainer at its best: an epoch in one update, a recorded step, and one flat parameter buffer."""

from collections.abc import Callable
from typing import Any

import numpy as np

import chainer
from harness.worker import Array, Epochs, Setup
from harness.worker.tuning import keep_freed_memory

from .layout import Variable, channels_first
from .losses import expand_targets, mean_loss
from .optimizers import build_optimizer, set_rate
from .replay import Recording, Step, is_replayable
from .tensors import decaying_parameters

# How many values the optimizer updates at once: few enough that its temporaries stay in the cache.
BLOCK = 2**15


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
        # Those that decay come first in the flat buffers, so that no block holds both kinds.
        decaying = decaying_parameters(model, setup.optimizer)
        decaying_ids = {id(parameter) for parameter in decaying}
        others = [parameter for parameter in model.params() if id(parameter) not in decaying_ids]
        self.parameters = [*decaying, *others]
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
        border = sum(parameter.size for parameter in decaying)
        self.decaying_blocks = _as_blocks(flat_values[:border], flat_gradient[:border])
        other_blocks = _as_blocks(flat_values[border:], flat_gradient[border:])
        self.blocks = chainer.ChainList(self.decaying_blocks, other_blocks)

    def updater(self, epochs: Epochs) -> chainer.training.Updater:
        """An updater with a fresh optimizer, which trains a whole epoch in each update."""
        spec = self.setup.optimizer
        optimizer = build_optimizer(spec, self.blocks, list(self.decaying_blocks.params()))
        is_clipped = bool(spec.clip_value or spec.clip_norm)
        blocks = list(self.blocks.params())

        def train_epoch() -> float:
            loss_sum = 0.0
            for step, rows in enumerate(epochs.batches()):
                loss, *gradients = self._loss_and_gradients(rows)
                for view, gradient in zip(self.gradient_views, gradients, strict=True):
                    view[...] = gradient
                if is_clipped:
                    optimizer.call_hooks()
                if spec.schedule:
                    set_rate(optimizer, spec, float(epochs.rates[step]))
                for block in blocks:
                    block.update_rule.update(block)
                loss_sum += float(loss) * len(rows)
            return loss_sum

        return EpochUpdater(train_epoch)

    def _loss_and_gradients(self, rows: Array) -> Any:
        x = channels_first(self.setup.x.take(rows, axis=0))
        y = expand_targets(self.setup, self.setup.y.take(rows, axis=0))
        if self.recordings is None:
            return self._differentiate(x, y)
        if len(rows) not in self.recordings:
            self.recordings[len(rows)] = Recording(self._differentiate, x, y)
        return self.recordings[len(rows)](x, y)

    def _differentiate(self, x: Array, y: Array) -> list[Array]:
        """The batch's mean loss, followed by each parameter's gradient."""
        loss = mean_loss(self.setup, self.model(x), y)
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
