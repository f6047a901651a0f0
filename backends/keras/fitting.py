"""The loop that Keras's tutorials teach: `fit`. Only the batches are the harness's."""

import math
from typing import Any

import numpy as np

import keras
from harness.worker import Array, Epochs, Setup

from .optimizers import feed_rates


class Batches(keras.utils.PyDataset):
    """The current epoch's batches, for the engines other than TensorFlow."""

    def __init__(self, setup: Setup, epochs: Epochs) -> None:
        super().__init__()
        self.setup = setup
        self.epochs = epochs

    def __len__(self) -> int:
        return math.ceil(len(self.epochs.order) / self.setup.batch_size)

    def __getitem__(self, index: int) -> tuple[Array, Array]:
        start = index * self.setup.batch_size
        rows = self.epochs.order[start : start + self.setup.batch_size]
        return self.setup.x[rows], self.setup.y[rows]


class FitLoop:
    """Trains a compiled model with `fit`."""

    def __init__(self, setup: Setup, model: keras.Model) -> None:
        self.setup = setup
        self.model = model
        self.techniques = ["no-running-metrics"] if setup.mode == "tuned" else []
        self.on_tensorflow = keras.backend.backend() == "tensorflow"
        if self.on_tensorflow:
            self.order, self.dataset = _gathering_dataset(setup)

    def train(self, epochs: Epochs) -> None:
        """Run the epochs in one call of `fit`, and in another whenever their length changes."""
        while len(epochs.history) < len(epochs):
            self._fit_equal_epochs(epochs)

    def _fit_equal_epochs(self, epochs: Epochs) -> None:
        batches = Batches(self.setup, epochs)
        steps = len(batches)

        def begin_epoch(epoch: int, logs: dict[str, Any]) -> None:
            feed_rates(self.setup, self.model.optimizer, epochs)
            if self.on_tensorflow:
                self.order.assign(epochs.order)

        def end_epoch(epoch: int, logs: dict[str, Any]) -> None:
            epochs.end(logs["loss"])
            self.model.stop_training = len(batches) != steps

        callback = keras.callbacks.LambdaCallback(
            on_epoch_begin=begin_epoch, on_epoch_end=end_epoch
        )
        data = _with_length(self.dataset, steps) if self.on_tensorflow else batches
        remaining = len(epochs) - len(epochs.history)
        self.model.fit(data, epochs=remaining, shuffle=False, verbose=0, callbacks=[callback])


def _with_length(dataset: Any, steps: int) -> Any:
    """Tell `fit` where an epoch ends.

    Otherwise Keras 3.12 and older start a step on the batch after the last, which advances Adam's
    count and decays the weights.
    """
    import tensorflow as tf

    return dataset.apply(tf.data.experimental.assert_cardinality(steps))


def _gathering_dataset(setup: Setup) -> tuple[Any, Any]:
    """A variable for the order of rows, and a dataset of batches that follows it.

    Apart from that variable, it is the pipeline that `fit` builds for arrays on TensorFlow.
    """
    import tensorflow as tf

    with tf.device("CPU"):
        order = tf.Variable(np.arange(len(setup.x)), shape=[None])
        x = tf.constant(setup.x)
        y = tf.constant(setup.y)
    # Inside flat_map, the variable is read again at the start of each pass over the dataset.
    batch_rows = tf.data.Dataset.range(1).flat_map(
        lambda _: tf.data.Dataset.from_tensor_slices(order).batch(setup.batch_size)
    )
    batches = batch_rows.map(
        lambda rows: (tf.gather(x, rows), tf.gather(y, rows)), num_parallel_calls=tf.data.AUTOTUNE
    )
    options = tf.data.Options()
    options.experimental_optimization.apply_default_optimizations = False
    return order, batches.with_options(options).prefetch(tf.data.AUTOTUNE)
