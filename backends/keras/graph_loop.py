"""Keras on TensorFlow at its best: a whole epoch in one graph, compiled by XLA where that pays."""

import keras
import numpy as np
import tensorflow as tf

from harness.worker import Epochs, Setup, walk
from harness.worker.folding import count_folds


def xla_pays(setup: Setup) -> bool:
    if setup.device == "cuda":
        return True
    # On a CPU, XLA's convolutions are several times slower inside a loop than outside. Folded ones are products.
    if sum(layer.type == "conv2d" for layer in walk(setup.layers)) > count_folds(setup.layers):
        return False
    tensors = sum(len(layer.tensors) for layer in walk(setup.layers))
    return setup.pays(costs=0.1 * tensors, saves=1e-3 if setup.has("conv2d") else 25e-6 * tensors)


class GraphLoop:
    def __init__(self, setup: Setup, model: keras.Model) -> None:
        self.setup, self.model, xla = setup, model, xla_pays(setup)
        self.techniques = ["compiled-epoch" if xla else "graph-epoch", "resident-data", "no-running-metrics"]
        self.data = tf.identity(setup.x), tf.identity(setup.y)
        self.steps = tf.function(self._steps, jit_compile=xla, autograph=False)
        # The short batch comes once in an epoch, which seldom earns a second compilation back.
        self.short_step = tf.function(self._step, jit_compile=xla and setup.tune_for == "step", autograph=False)

    def train(self, epochs: Epochs) -> None:
        size = self.setup.batch_size
        # Of one shape however long the order is, so that one compiled loop serves every epoch.
        batches = np.zeros((len(self.setup.x) // size, size), np.int32)
        for order in epochs:
            count, short = divmod(len(order), size)
            total = 0.0
            if count:
                batches[:count] = order[: count * size].reshape(count, size)
                total += float(self.steps(tf.constant(batches), tf.constant(count), *self.data)) * size
            if short:
                total += float(self.short_step(tf.constant(order[-short:]), *self.data)) * short
            epochs.end(total / len(order))

    def _steps(self, batches: tf.Tensor, count: tf.Tensor, x: tf.Tensor, y: tf.Tensor) -> tf.Tensor:
        def body(index: tf.Tensor, total: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            return index + 1, total + self._step(tf.gather(batches, index), x, y)

        return tf.while_loop(lambda index, total: index < count, body, (0, 0.0), parallel_iterations=1)[1]

    def _step(self, rows: tf.Tensor, x: tf.Tensor, y: tf.Tensor) -> tf.Tensor:
        model = self.model
        with tf.GradientTape() as tape:
            loss = model.loss(tf.gather(y, rows), model(tf.gather(x, rows), training=True))
        model.optimizer.apply(tape.gradient(loss, model.trainable_variables), model.trainable_variables)
        return loss
