"""JAX, with optax. Stock jits one step and loops in Python; tuned jits the loop too."""

import contextlib
import os
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import optax

import jax
from harness.worker import Array, Backend, Epochs, Setup, Weights, tensor_specs, walk
from harness.worker.folding import count_folds, with_folds
from harness.worker.tuning import BatchStack, is_small, keep_freed_memory, stacked_batches
from jax import lax

from .activations import ACTIVATIONS
from .forward_pass import ForwardPass, Tensor, Tensors
from .losses import LOSSES
from .model import LAYERS, forward
from .optimizers import OPTIMIZERS, build_optimizer
from .windows import CONVOLUTION_LAYOUTS


class State(NamedTuple):
    """Everything that a training step changes."""

    parameters: Tensors
    statistics: Tensors  # batch norm's running means and variances, and frozen tensors
    optimizer: Any = None
    key: Tensor = None  # dropout's random key


class Jax(Backend):
    """The backend for JAX."""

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

    @classmethod
    def start_device(cls, setup: Setup) -> None:
        """Start CUDA."""
        if setup.device == "cuda":
            jax.device_put(0.0, jax.devices("cuda")[0]).block_until_ready()

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        on_cpu = setup.device == "cpu"
        tuned = setup.mode == "tuned"
        if tuned and is_small(setup):
            # JAX reads both settings when it is first asked for a device, so they come before that.
            os.environ["PJRT_NPROC"] = "1"
            with contextlib.suppress(AttributeError):  # not every version has this flag
                jax.config.update("jax_cpu_enable_async_dispatch", False)
            self.techniques.append("one-thread")
        self.device = jax.devices(setup.device)[0]  # raises where there is no such device

        folds = count_folds(setup.layers) if tuned and on_cpu else 0
        self.layers = with_folds(setup.layers, enabled=folds > 0)
        # On a CPU, XLA's convolutions are several times slower inside a loop than outside. So the
        # loop is compiled there only if folding has turned every one into a matrix product.
        convolutions = sum(layer.type in CONVOLUTION_LAYOUTS for layer in walk(setup.layers))
        self.loop = tuned and (not on_cpu or folds == convolutions)

        self.predict = jax.jit(self._predict)
        self.step = jax.jit(self._step, donate_argnums=(0,) if tuned else ())
        if tuned:
            self.techniques += [*keep_freed_memory(), "donated-buffers"]
        if folds:
            self.techniques.append("folded-pooling")
        if self.loop:
            self.techniques += ["compiled-epoch", "resident-data"]
            self.data = jax.device_put((setup.x, setup.y), self.device)
            self.epoch = jax.jit(self._epoch, donate_argnums=0)

    def load(self, weights: Weights) -> None:
        specs = tensor_specs(self.setup.layers)
        parameters = {spec.key: weights[spec.key] for spec in specs if spec.trained}
        statistics = {spec.key: weights[spec.key] for spec in specs if not spec.trained}
        self.state = jax.device_put(State(parameters, statistics), self.device)

    def train(self, epochs: Epochs) -> None:
        setup = self.setup
        # optax's states start at zero, and making them with NumPy compiles nothing.
        shapes = jax.eval_shape(build_optimizer(setup).init, self.state.parameters)
        zeros = jax.tree.map(lambda leaf: np.zeros(leaf.shape, leaf.dtype), shapes)
        key = jax.random.PRNGKey(setup.seed) if setup.has("dropout") else None
        optimizer, key = jax.device_put((zeros, key), self.device)
        self.state = self.state._replace(optimizer=optimizer, key=key)
        if self.loop:
            self._train_by_epoch(epochs)
        else:
            self._train_by_step(epochs)

    def _train_by_epoch(self, epochs: Epochs) -> None:
        for order in epochs:
            stacks = stacked_batches(self.setup, order)
            self.state, loss_sum = self.epoch(self.state, stacks, self._rates(epochs), *self.data)
            epochs.end(float(loss_sum) / len(order))

    def _train_by_step(self, epochs: Epochs) -> None:
        setup = self.setup
        for _ in epochs:
            state = self.state
            losses = []
            rates = self._rates(epochs)
            for index, rows in enumerate(epochs.batches()):
                rate = None if rates is None else rates[index]
                state, loss = self.step(state, setup.x[rows], setup.y[rows], rate)
                losses.append(loss)
            self.state = state
            epochs.end(losses)

    def _rates(self, epochs: Epochs) -> Array | None:
        """The rate of each batch, or None where the rate is a constant of the compiled step.

        Zeros fill up a short epoch, so that one compiled loop serves every epoch.
        """
        if self.setup.optimizer.schedule is None:
            return None
        missing = self.setup.steps_per_epoch - len(epochs.rates)
        return np.pad(epochs.rates, (0, missing)).astype(np.float32)

    def _epoch(
        self, state: State, stacks: list[BatchStack], rates: Tensor, x: Tensor, y: Tensor
    ) -> tuple[State, Tensor]:
        """The state after one epoch, and the sum of its rows' losses."""

        def step(
            batches: Tensor, steps_before: Tensor, index: Tensor, carry: tuple[State, Tensor]
        ) -> tuple[State, Tensor]:
            state, loss_sum = carry
            rows = batches[index]
            x_batch = x.take(rows, axis=0, mode="clip")
            y_batch = y.take(rows, axis=0, mode="clip")
            rate = None if rates is None else rates[steps_before + index]
            state, loss = self._step(state, x_batch, y_batch, rate)
            return state, loss_sum + loss * len(rows)

        carry = (state, np.float32(0))
        steps_done: Tensor = 0
        for stack in stacks:
            carry = lax.fori_loop(0, stack.used, partial(step, stack.batches, steps_done), carry)
            steps_done += stack.used
        return carry

    def _step(self, state: State, x: Tensor, y: Tensor, rate: Tensor) -> tuple[State, Tensor]:
        """The state after one batch, and the batch's mean loss."""

        def mean_loss(parameters: Tensors) -> tuple[Tensor, tuple[Tensors, Tensor]]:
            tensors = parameters | state.statistics
            run = ForwardPass(tensors, training=True, key=state.key)
            outputs = forward(self.layers, x, run)
            loss = LOSSES[self.setup.loss](self.setup, outputs, y).mean()
            return loss, (state.statistics | run.statistics, run.key)

        differentiate = jax.value_and_grad(mean_loss, has_aux=True)
        (loss, (statistics, key)), gradients = differentiate(state.parameters)
        update = build_optimizer(self.setup, rate).update
        updates, optimizer = update(gradients, state.optimizer, state.parameters)
        parameters = optax.apply_updates(state.parameters, updates)
        return State(parameters, statistics, optimizer, key), loss

    def _predict(self, tensors: Tensors, x: Tensor) -> Tensor:
        run = ForwardPass(tensors, training=False)
        return forward(self.layers, x, run)

    def outputs(self, x: Array) -> Array:
        tensors = self.state.parameters | self.state.statistics
        return np.asarray(self.predict(tensors, x))

    def weights(self) -> Weights:
        return jax.device_get(self.state.parameters | self.state.statistics)

    def wait(self) -> None:
        """Wait for any one parameter, since all the results of a call become ready together."""
        parameter = next(iter(self.state.parameters.values()))
        jax.block_until_ready(parameter)

    def device_facts(self) -> dict[str, Any]:
        """The GPU's name and peak memory, or nothing on a CPU."""
        if self.setup.device == "cpu":
            return {}
        peak = self.device.memory_stats()["peak_bytes_in_use"]
        return {"device_name": self.device.device_kind, "device_memory_mb": peak / 2**20}
