"""JAX, with optax. Stock jits one step and loops in Python; tuned jits the loop too."""

import os
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import optax

import jax
from harness.worker import Array, Backend, Epochs, Setup, Weights, walk
from harness.worker.contract import is_trained
from harness.worker.folding import count_folds
from harness.worker.tuning import is_small, keep_freed_memory, stacked_batches
from jax import lax

from .model import LOSSES, TUNED_LOSSES, Pass, Tensor, forward
from .optimizers import build_optimizer


class State(NamedTuple):
    parameters: dict[str, Tensor]
    statistics: dict[str, Tensor]
    optimizer: Any = None
    key: Tensor = None


class Jax(Backend):
    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        on_cpu, tuned = setup.device == "cpu", setup.mode == "tuned"
        if tuned and is_small(setup):  # both are read when the first device is asked for
            os.environ["PJRT_NPROC"] = "1"
            jax.config.update("jax_cpu_enable_async_dispatch", False)
            self.techniques.append("one-thread")
        self.device = jax.devices(setup.device)[0]  # raises where there is no such device
        self.optimizer = build_optimizer(setup.optimizer)
        self.loss = (TUNED_LOSSES if tuned else LOSSES)[setup.loss]
        folds = count_folds(setup.layers) if tuned and on_cpu else 0
        self.fold = folds > 0
        # On a CPU, XLA's convolutions are several times slower inside a loop than outside.
        self.loop = tuned and (
            not on_cpu or folds == sum(layer.type == "conv2d" for layer in walk(setup.layers))
        )
        self.predict = jax.jit(
            lambda tensors, x: forward(setup.layers, x, Pass(tensors, False, self.fold))
        )
        self.step = jax.jit(self._step, donate_argnums=(0,) if tuned else ())
        if tuned:
            self.techniques += [*keep_freed_memory(), "donated-buffers"] + [
                "folded-pooling"
            ] * self.fold
        if self.loop:
            self.techniques += ["compiled-epoch", "resident-data"]
            self.data = jax.device_put((setup.x, setup.y), self.device)
            self.epoch = jax.jit(self._epoch, donate_argnums=0)

    def load(self, weights: Weights) -> None:
        parameters = {key: value for key, value in weights.items() if is_trained(key)}
        self.state = State(
            parameters, {key: weights[key] for key in weights.keys() - parameters.keys()}
        )

    def train(self, epochs: Epochs) -> None:
        setup = self.setup
        # optax's states start at zero, and making them with NumPy compiles nothing.
        shapes = jax.eval_shape(self.optimizer.init, self.state.parameters)
        zeros = jax.tree.map(lambda leaf: np.zeros(leaf.shape, leaf.dtype), shapes)
        key = jax.random.PRNGKey(setup.seed) if setup.has("dropout") else None
        self.state = jax.device_put(self.state._replace(optimizer=zeros, key=key), self.device)
        for order in epochs:
            if self.loop:
                self.state, total = self.epoch(
                    self.state, stacked_batches(setup, order), *self.data
                )
                epochs.end(float(total) / len(order))
                continue
            state, losses = self.state, []
            for rows in epochs.batches():
                state, loss = self.step(state, setup.x[rows], setup.y[rows])
                losses.append(loss)
            self.state = state
            epochs.end(losses)

    def _epoch(
        self, state: State, stacks: list[tuple[Tensor, Tensor]], x: Tensor, y: Tensor
    ) -> tuple[State, Tensor]:
        def step(
            batches: Tensor, index: Tensor, carried: tuple[State, Tensor]
        ) -> tuple[State, Tensor]:
            rows = batches[index]
            state, loss = self._step(
                carried[0], x.take(rows, axis=0, mode="clip"), y.take(rows, axis=0, mode="clip")
            )
            return state, carried[1] + loss * len(rows)

        carried = state, np.float32(0)
        for batches, count in stacks:
            carried = lax.fori_loop(0, count, partial(step, batches), carried)
        return carried

    def _step(self, state: State, x: Tensor, y: Tensor) -> tuple[State, Tensor]:
        def mean_loss(
            parameters: dict[str, Tensor],
        ) -> tuple[Tensor, tuple[dict[str, Tensor], Tensor]]:
            run = Pass(parameters | state.statistics, True, self.fold, state.key)
            return self.loss(forward(self.setup.layers, x, run), y).mean(), (
                run.statistics,
                run.key,
            )

        (loss, (statistics, key)), gradients = jax.value_and_grad(mean_loss, has_aux=True)(
            state.parameters
        )
        updates, optimizer = self.optimizer.update(gradients, state.optimizer, state.parameters)
        return State(
            optax.apply_updates(state.parameters, updates), statistics, optimizer, key
        ), loss

    def outputs(self, x: Array) -> Array:
        return np.asarray(
            self.predict(
                jax.device_put(self.state.parameters | self.state.statistics, self.device), x
            )
        )

    def weights(self) -> Weights:
        return jax.device_get(self.state.parameters | self.state.statistics)

    def wait(self) -> None:
        jax.block_until_ready(
            next(iter(self.state.parameters.values()))
        )  # one call's results are ready together

    def device_facts(self) -> dict[str, Any]:
        if self.setup.device == "cpu":
            return {}
        peak = self.device.memory_stats()["peak_bytes_in_use"]
        return {"device_name": self.device.device_kind, "device_memory_mb": peak / 2**20}
