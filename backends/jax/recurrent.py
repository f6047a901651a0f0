"""The recurrent layers, each a cell under `lax.scan`."""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
from harness.worker import Layer
from jax import lax

from .forward_pass import ForwardPass, Tensor

States = tuple[Tensor, ...]  # what a cell carries from one position to the next; first its output
# Takes the pass, the layer, the prefix of its tensors' parts, the states and the projected input.
Cell = Callable[[ForwardPass, Layer, str, States, Tensor], States]


def lstm(run: ForwardPass, layer: Layer, x: Tensor) -> Tensor:
    """Run an LSTM along the sequences."""
    return _run_directions(run, layer, x, _lstm_cell, state_count=2)


def gru(run: ForwardPass, layer: Layer, x: Tensor) -> Tensor:
    """Run a GRU along the sequences."""
    cell = _gru_cell if layer.settings["reset_after"] else _gru_cell_resetting_first
    return _run_directions(run, layer, x, cell, state_count=1)


def _lstm_cell(run: ForwardPass, layer: Layer, prefix: str, states: States, x: Tensor) -> States:
    state, memory = states
    gates = x + run.project(layer, state, f"{prefix}recurrent_")
    admit, forget, candidate, emit = jnp.split(gates, 4, axis=-1)
    memory = jax.nn.sigmoid(forget) * memory + jax.nn.sigmoid(admit) * jnp.tanh(candidate)
    return jax.nn.sigmoid(emit) * jnp.tanh(memory), memory


def _gru_cell(run: ForwardPass, layer: Layer, prefix: str, states: States, x: Tensor) -> States:
    (state,) = states
    recalled = run.project(layer, state, f"{prefix}recurrent_")
    x_update, x_reset, x_candidate = jnp.split(x, 3, axis=-1)
    h_update, h_reset, h_candidate = jnp.split(recalled, 3, axis=-1)
    update = jax.nn.sigmoid(x_update + h_update)
    reset = jax.nn.sigmoid(x_reset + h_reset)
    candidate = jnp.tanh(x_candidate + reset * h_candidate)
    return (update * state + (1 - update) * candidate,)


def _gru_cell_resetting_first(
    run: ForwardPass, layer: Layer, prefix: str, states: States, x: Tensor
) -> States:
    (state,) = states
    gate_columns = 2 * layer.settings["units"]
    kernel = run.tensor(layer, f"{prefix}recurrent_kernel")
    gates_kernel, candidate_kernel = jnp.split(kernel, [gate_columns], axis=-1)
    x_gates, x_candidate = jnp.split(x, [gate_columns], axis=-1)
    update, reset = jnp.split(jax.nn.sigmoid(x_gates + state @ gates_kernel), 2, axis=-1)
    candidate = jnp.tanh(x_candidate + (reset * state) @ candidate_kernel)
    return (update * state + (1 - update) * candidate,)


def _run_directions(
    run: ForwardPass, layer: Layer, x: Tensor, cell: Cell, state_count: int
) -> Tensor:
    keeps_all = layer.settings["output"] == "all"
    start = (jnp.zeros((len(x), layer.settings["units"])),) * state_count
    by_position = x.swapaxes(0, 1)

    def step(prefix: str, states: States, projected: Tensor) -> tuple[States, Tensor]:
        states = cell(run, layer, prefix, states, projected)
        return states, states[0] if keeps_all else None

    outputs = []
    for prefix in ("", "reverse_") if layer.settings["bidirectional"] else ("",):
        # The input's share of the gates needs no state, so one product serves every position.
        projected = run.project(layer, by_position, prefix)
        backwards = prefix == "reverse_"
        last, every = lax.scan(partial(step, prefix), start, projected, reverse=backwards)
        outputs.append(every.swapaxes(0, 1) if keeps_all else last[0])
    return jnp.concatenate(outputs, axis=-1)
