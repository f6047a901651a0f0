"""Keras on TensorFlow at its best: a whole epoch in one graph, compiled by XLA where that pays."""

from collections.abc import Callable

import tensorflow as tf

import keras
from harness.worker import Epochs, Setup, walk
from harness.worker.folding import count_folds
from harness.worker.tuning import stacked_batches


def xla_pays(setup: Setup) -> bool:
    if setup.device == "cuda":
        return True
    # On a CPU, XLA's convolutions are several times slower inside a loop than outside. Folded ones are products.
    if sum(layer.type == "conv2d" for layer in walk(setup.layers)) > count_folds(setup.layers):
        return False
    tensors = sum(len(layer.tensors) for layer in walk(setup.layers))
    return setup.pays(costs=0.1 * tensors, saves=1e-3 if setup.has("conv2d") else 15e-6 * tensors)


class GraphLoop:
    def __init__(self, setup: Setup, model: keras.Model) -> None:
        self.setup, self.model, xla = setup, model, xla_pays(setup)
        self.techniques = [
            "compiled-epoch" if xla else "graph-epoch",
            "resident-data",
            "no-running-metrics",
        ]
        self.data = tf.identity(setup.x), tf.identity(setup.y)
        self.epoch = tf.function(self._epoch, jit_compile=xla, autograph=False)
        self.traces: dict[int, Callable[..., tf.Tensor]] = {}  # by the short batch's size

    def train(self, epochs: Epochs) -> None:
        for order in epochs:
            stacks = [
                tuple(map(tf.convert_to_tensor, stack))
                for stack in stacked_batches(self.setup, order)
            ]
            # Finding the trace anew at each call would cost as much as a small model's epoch.
            if (short := stacks[-1][0].shape[1] * len(stacks[1:])) not in self.traces:
                self.traces[short] = self.epoch.get_concrete_function(stacks, *self.data)
            epochs.end(self.traces[short](stacks, *self.data).numpy() / len(order))

    def _epoch(
        self, stacks: list[tuple[tf.Tensor, tf.Tensor]], x: tf.Tensor, y: tf.Tensor
    ) -> tf.Tensor:
        def run(batches: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
            def step(index: tf.Tensor, total: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
                return index + 1, total + self._step(
                    tf.gather(batches, index), x, y
                ) * batches.shape[1]

            return tf.while_loop(
                lambda index, total: index < count, step, (0, 0.0), parallel_iterations=1
            )[1]

        return sum(run(*stack) for stack in stacks)

    def _step(self, rows: tf.Tensor, x: tf.Tensor, y: tf.Tensor) -> tf.Tensor:
        model = self.model
        with tf.GradientTape() as tape:
            loss = model.loss(tf.gather(y, rows), model(tf.gather(x, rows), training=True))
        model.optimizer.apply(
            tape.gradient(loss, model.trainable_variables), model.trainable_variables
        )
        return loss
