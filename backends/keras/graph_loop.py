"""Keras on TensorFlow at its best: a whole epoch in one graph, compiled by XLA where that pays."""

from collections.abc import Callable

import tensorflow as tf

import keras
from harness.worker import Epochs, Setup, walk
from harness.worker.folding import count_folds
from harness.worker.tuning import stacked_batches

from .optimizers import feed_rates


def xla_pays(setup: Setup) -> bool:
    """Whether compiling the epoch with XLA is expected to save more time than it takes."""
    # On a GPU, Keras runs these on cuDNN's kernels, which XLA cannot compile. On a CPU, the
    # estimate below does not hold for a loop inside each step.
    if setup.has("lstm") or setup.has("gru"):
        return False
    if setup.device == "cuda":
        return True
    # On a CPU, XLA's convolutions are several times slower inside a loop than outside. Folded
    # convolutions are matrix products, which do not suffer from that.
    convolutions = sum(layer.type in ("conv1d", "conv2d") for layer in walk(setup.layers))
    if convolutions > count_folds(setup.layers):
        return False
    tensors = sum(len(layer.tensors) for layer in walk(setup.layers))
    compile_seconds = 0.1 * tensors
    seconds_saved_per_step = 1e-3 if convolutions else 15e-6 * tensors
    return setup.pays(costs=compile_seconds, saves=seconds_saved_per_step)


class GraphLoop:
    """Trains with one call of a TensorFlow function for each epoch."""

    def __init__(self, setup: Setup, model: keras.Model) -> None:
        self.setup = setup
        self.model = model
        use_xla = xla_pays(setup)
        epoch_technique = "compiled-epoch" if use_xla else "graph-epoch"
        self.techniques = [epoch_technique, "resident-data", "no-running-metrics"]
        self.x = tf.identity(setup.x)
        self.y = tf.identity(setup.y)
        self.epoch = tf.function(self._epoch, jit_compile=use_xla, autograph=False)
        # The traces of `epoch`, by the size of the short last batch. Letting tf.function look up
        # the trace at each call would cost as much as a small model's epoch.
        self.traces: dict[int, Callable[..., tf.Tensor]] = {}

    def train(self, epochs: Epochs) -> None:
        """Train on each epoch's order."""
        for order in epochs:
            feed_rates(self.setup, self.model.optimizer, epochs)
            stacks = stacked_batches(self.setup, order)
            short_size = stacks[1].batches.shape[1] if len(stacks) > 1 else 0
            inputs = [
                (tf.convert_to_tensor(stack.batches), tf.convert_to_tensor(stack.used))
                for stack in stacks
            ]
            if short_size not in self.traces:
                self.traces[short_size] = self.epoch.get_concrete_function(inputs, self.x, self.y)
            loss_sum = self.traces[short_size](inputs, self.x, self.y)
            epochs.end(loss_sum.numpy() / len(order))

    def _epoch(
        self, stacks: list[tuple[tf.Tensor, tf.Tensor]], x: tf.Tensor, y: tf.Tensor
    ) -> tf.Tensor:
        """Train on every stack of batches, and return the sum of the rows' losses."""
        return sum(self._run_stack(batches, used, x, y) for batches, used in stacks)

    def _run_stack(
        self, batches: tf.Tensor, used: tf.Tensor, x: tf.Tensor, y: tf.Tensor
    ) -> tf.Tensor:
        batch_size = batches.shape[1]

        def has_more(index: tf.Tensor, loss_sum: tf.Tensor) -> tf.Tensor:
            return index < used

        def step(index: tf.Tensor, loss_sum: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            loss = self._step(tf.gather(batches, index), x, y)
            return index + 1, loss_sum + loss * batch_size

        _, loss_sum = tf.while_loop(has_more, step, (0, 0.0), parallel_iterations=1)
        return loss_sum

    def _step(self, rows: tf.Tensor, x: tf.Tensor, y: tf.Tensor) -> tf.Tensor:
        model = self.model
        with tf.GradientTape() as tape:
            targets = tf.gather(y, rows)
            outputs = model(tf.gather(x, rows), training=True)
            loss = model.loss(targets, outputs)
        gradients = tape.gradient(loss, model.trainable_variables)
        model.optimizer.apply(gradients, model.trainable_variables)
        return loss
