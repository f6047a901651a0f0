"""The loop that Keras's tutorials teach: `fit`. Only the batches are the harness's."""

import math
from typing import Any

import numpy as np

import keras
from harness.worker import Array, Epochs, Setup


class Batches(keras.utils.PyDataset):
    def __init__(self, setup: Setup, epochs: Epochs) -> None:
        super().__init__()
        self.setup, self.epochs = setup, epochs

    def __len__(self) -> int:
        return math.ceil(len(self.epochs.order) / self.setup.batch_size)

    def __getitem__(self, index: int) -> tuple[Array, Array]:
        rows = self.epochs.order[
            index * self.setup.batch_size : (index + 1) * self.setup.batch_size
        ]
        return self.setup.x[rows], self.setup.y[rows]


class FitLoop:
    def __init__(self, setup: Setup, model: keras.Model) -> None:
        self.setup, self.model = setup, model
        self.techniques = ["no-running-metrics"] if setup.mode == "tuned" else []
        self.on_tensorflow = keras.backend.backend() == "tensorflow"
        if self.on_tensorflow:
            self.order, self.dataset = _gathering_dataset(setup)

    def train(self, epochs: Epochs) -> None:
        callback = keras.callbacks.LambdaCallback(
            on_epoch_begin=lambda *_: self.on_tensorflow and self.order.assign(epochs.order),
            on_epoch_end=lambda epoch, logs: epochs.end(logs["loss"]),
        )
        batches = self.dataset if self.on_tensorflow else Batches(self.setup, epochs)
        self.model.fit(batches, epochs=len(epochs), shuffle=False, verbose=0, callbacks=[callback])


def _gathering_dataset(setup: Setup) -> tuple[Any, Any]:
    """The pipeline that `fit` builds for arrays on TensorFlow, with the order read from a variable."""
    import tensorflow as tf

    with tf.device("CPU"):
        order = tf.Variable(np.arange(len(setup.x)), shape=[None])
        x, y = tf.constant(setup.x), tf.constant(setup.y)
    rows = tf.data.Dataset.range(1).flat_map(
        lambda _: tf.data.Dataset.from_tensor_slices(order).batch(setup.batch_size)
    )
    options = tf.data.Options()
    options.experimental_optimization.apply_default_optimizations = False
    batches = rows.map(
        lambda rows: (tf.gather(x, rows), tf.gather(y, rows)), num_parallel_calls=tf.data.AUTOTUNE
    )
    return order, batches.with_options(options).prefetch(tf.data.AUTOTUNE)
