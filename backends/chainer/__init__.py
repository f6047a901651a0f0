"""Chainer. Both modes train under its Trainer, whose Evaluator and LogReport give the rows."""

import tempfile
from typing import Any

import numpy as np

import chainer
from chainer import training
from chainer.training import extensions
from harness.worker import Array, Backend, Epochs, Setup, Weights
from harness.worker.folding import count_folds

from .activations import ACTIVATIONS
from .layout import channels_first
from .model import LAYERS, build_model
from .optimizers import OPTIMIZERS
from .stock import LOSSES, StockLoop
from .tensors import read_weights, write_weights
from .tuned import TunedLoop

EACH_EPOCH = (1, "epoch")
SCORES_PREFIX = "scores/"


class SharedEvaluator(extensions.Evaluator):
    """Scores with the harness's code.

    Chainer's own Evaluator takes a mean of batch means, which gives a short batch too much weight.
    """

    default_name = "scores"

    def __init__(self, epochs: Epochs) -> None:
        super().__init__({}, {})
        self.epochs = epochs

    def evaluate(self) -> dict[str, float]:
        """The epoch's scores, with the prefix under which Chainer reports an extension's values."""
        return {SCORES_PREFIX + name: value for name, value in self.epochs.evaluate().items()}


class Chainer(Backend):
    """The backend for Chainer, on the CPU."""

    features = frozenset(
        {
            *LAYERS,
            *ACTIVATIONS,
            *LOSSES,
            *OPTIMIZERS,
            *("inputs", "sequences", "dense_on_last_axis", "shortcut", "tied_to", "frozen"),
            *("oblong", "padding", "dilation", "groups", "bias", "count_padding"),
            *("unbiased", "slope", "label_smoothing", "sequence_loss"),
            *("schedule", "clip_value", "clip_norm", "l2", "decay_matrices_only"),
            *("rate_in_velocity", "epsilon_after_correction", "epsilon_outside_root"),
        }
    )

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        np.random.seed(setup.seed)  # dropout draws from it
        chainer.global_config.dtype = np.dtype(np.float32)
        tuned = setup.mode == "tuned"
        self.model = build_model(setup.layers, fold=tuned)
        loop_type = TunedLoop if tuned else StockLoop
        self.loop = loop_type(setup, self.model)
        self.techniques = list(self.loop.techniques)
        if tuned and count_folds(setup.layers) > 0:
            self.techniques.append("folded-pooling")

    def load(self, weights: Weights) -> None:
        write_weights(self.model, weights)

    def train(self, epochs: Epochs) -> None:
        updater = self.loop.updater(epochs)
        updater.loss_sum = 0.0

        def stop_clock(trainer: training.Trainer) -> None:
            epochs.stop(updater.loss_sum / len(epochs.order))
            updater.loss_sum = 0.0

        def log_row(logged: dict[str, Any]) -> None:
            scores = {}
            for key, value in logged.items():
                if key.startswith(SCORES_PREFIX):
                    scores[key.removeprefix(SCORES_PREFIX)] = value
            epochs.resume(scores)

        log_report = extensions.LogReport(trigger=EACH_EPOCH, postprocess=log_row, filename=None)
        with tempfile.TemporaryDirectory() as folder:
            trainer = training.Trainer(updater, (len(epochs), "epoch"), out=folder)
            # Extensions run from the highest priority down, so the clock stops before the scoring.
            trainer.extend(stop_clock, trigger=EACH_EPOCH, priority=training.PRIORITY_WRITER + 1)
            trainer.extend(SharedEvaluator(epochs), trigger=EACH_EPOCH)
            trainer.extend(log_report)
            trainer.run()

    def outputs(self, x: Array) -> Array:
        with chainer.using_config("train", False), chainer.no_backprop_mode():
            return self.model(channels_first(x)).array

    def weights(self) -> Weights:
        return read_weights(self.model)

    def wait(self) -> None:
        """There is nothing to wait for: Chainer computes with NumPy, which is synchronous."""
