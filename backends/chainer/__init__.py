"""Chainer. Both modes train under its Trainer, whose Evaluator and LogReport give the rows."""

import tempfile
from typing import Any

import numpy as np

import chainer
from chainer import training
from chainer.training import extensions
from harness.worker import Array, Backend, Epochs, Setup, Weights
from harness.worker.folding import count_folds

from .model import build_model, channels_first, neutral_arrays
from .stock import StockLoop
from .tuned import TunedLoop

EACH_EPOCH = (1, "epoch")


class SharedEvaluator(extensions.Evaluator):
    """Scores with the harness's code. Chainer's own takes a mean of batch means, which overweights a short batch."""

    default_name = "scores"

    def __init__(self, epochs: Epochs) -> None:
        super().__init__({}, {})
        self.epochs = epochs

    def evaluate(self) -> dict[str, float]:
        return {f"scores/{name}": value for name, value in self.epochs.evaluate().items()}


class Chainer(Backend):
    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        np.random.seed(setup.seed)  # dropout draws from it
        chainer.global_config.dtype = np.dtype(np.float32)
        tuned = setup.mode == "tuned"
        self.model = build_model(setup.layers, fold=tuned)
        self.loop = (TunedLoop if tuned else StockLoop)(setup, self.model)
        self.techniques = self.loop.techniques + ["folded-pooling"] * (
            tuned and count_folds(setup.layers) > 0
        )

    def load(self, weights: Weights) -> None:
        for key, array in neutral_arrays(self.model).items():
            array[...] = weights[key]

    def train(self, epochs: Epochs) -> None:
        updater = self.loop.updater(epochs)
        updater.loss_sum = 0.0

        def stop_clock(trainer: training.Trainer) -> None:
            epochs.stop(updater.loss_sum / len(epochs.order))
            updater.loss_sum = 0.0

        def log_row(logged: dict[str, Any]) -> None:
            epochs.resume(
                {
                    key.removeprefix("scores/"): value
                    for key, value in logged.items()
                    if "scores/" in key
                }
            )

        with tempfile.TemporaryDirectory() as folder:
            trainer = training.Trainer(updater, (len(epochs), "epoch"), out=folder)
            trainer.extend(stop_clock, trigger=EACH_EPOCH, priority=training.PRIORITY_WRITER + 1)
            trainer.extend(SharedEvaluator(epochs), trigger=EACH_EPOCH)
            trainer.extend(
                extensions.LogReport(trigger=EACH_EPOCH, postprocess=log_row, filename=None)
            )
            trainer.run()

    def outputs(self, x: Array) -> Array:
        with chainer.using_config("train", False), chainer.no_backprop_mode():
            return self.model(channels_first(x)).array

    def weights(self) -> Weights:
        return neutral_arrays(self.model)

    def wait(self) -> None:
        """NumPy has finished when it returns."""
