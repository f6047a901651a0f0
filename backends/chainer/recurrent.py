"""The recurrent layers. A cell takes a batch for each position, and gives the state after each."""

from collections.abc import Sequence

import numpy as np

import chainer
import chainer.functions as F
import chainer.links as L
from harness.worker import Layer

from .layout import Variable
from .tensors import Place


class Recurrent(chainer.ChainList):
    """A cell that runs along a sequence, and perhaps a second that runs backwards."""

    def __init__(self, layer: Layer) -> None:
        cell_type = LstmCell if layer.type == "lstm" else GruCell
        directions = 2 if layer.settings["bidirectional"] else 1
        super().__init__(*(cell_type(layer) for _ in range(directions)))
        self.units = layer.settings["units"]
        self.keeps_all = layer.settings["output"] == "all"

    def forward(self, x: Variable) -> Variable:
        """The last states, or those at every position."""
        steps = F.separate(x, axis=1)
        zeros = chainer.as_variable(np.zeros((len(x), self.units), np.float32))
        states = self[0](zeros, steps)
        forwards = F.stack(states, axis=1) if self.keeps_all else states[-1]
        if len(self) == 1:
            return forwards
        states = self[1](zeros, steps[::-1])
        backwards = F.stack(states[::-1], axis=1) if self.keeps_all else states[-1]
        return F.concat([forwards, backwards], axis=-1)

    def place(self, part: str) -> Place:
        """Where a tensor such as "reverse_recurrent_kernel" is kept."""
        cell = self[1] if part.startswith("reverse_") else self[0]
        linear = cell.lateral if "recurrent_" in part else cell.upward
        return Place(linear.W if part.endswith("kernel") else linear.b, cell.columns)


class LstmCell(L.StatelessLSTM):
    """Chainer's LSTM, with a second bias if the layer has one."""

    # Chainer keeps each unit's four columns together, with the candidate's first.
    columns = tuple(slice(start, None, 4) for start in (1, 2, 0, 3))

    def __init__(self, layer: Layer) -> None:
        units = layer.settings["units"]
        super().__init__(layer.input[-1], units, lateral_init=0, upward_init=0)
        if layer.settings["two_biases"]:
            with self.lateral.init_scope():
                self.lateral.b = chainer.Parameter(0, 4 * units)

    def forward(self, state: Variable, steps: Sequence[Variable]) -> Sequence[Variable]:
        """The state after each step."""
        memory = None
        states = []
        for x in steps:
            memory, state = super().forward(memory, state, x)
            states.append(state)
        return states


class GruCell(chainer.Chain):
    """A GRU, whose tensors have the harness's order of gates."""

    columns = (slice(None),)

    def __init__(self, layer: Layer) -> None:
        super().__init__()
        units = layer.settings["units"]
        self.reset_after = layer.settings["reset_after"]
        with self.init_scope():
            self.upward = L.Linear(layer.input[-1], 3 * units, initialW=0)
            self.lateral = L.Linear(units, 3 * units, nobias=not self.reset_after, initialW=0)

    def forward(self, state: Variable, steps: Sequence[Variable]) -> Sequence[Variable]:
        """The state after each step."""
        if not self.reset_after:
            return self._reset_before(state, steps)
        kernels = [*_reset_gate_first(self.upward.W), *_reset_gate_first(self.lateral.W)]
        biases = [*_reset_gate_first(self.upward.b), *_reset_gate_first(self.lateral.b)]
        _, states = F.n_step_gru(
            n_layers=1,
            dropout_ratio=0.0,
            hx=F.expand_dims(state, 0),
            ws=[kernels],
            bs=[biases],
            xs=steps,
        )
        return states

    def _reset_before(self, state: Variable, steps: Sequence[Variable]) -> list[Variable]:
        # Chainer's StatelessGRU also resets first, but its update gate is the candidate's share.
        update_kernel, reset_kernel, candidate_kernel = F.split_axis(self.lateral.W, 3, axis=0)
        states = []
        for x in steps:
            x_update, x_reset, x_candidate = F.split_axis(self.upward(x), 3, axis=1)
            update = F.sigmoid(x_update + F.linear(state, update_kernel))
            reset = F.sigmoid(x_reset + F.linear(state, reset_kernel))
            candidate = F.tanh(x_candidate + F.linear(reset * state, candidate_kernel))
            state = F.linear_interpolate(update, state, candidate)
            states.append(state)
        return states


def _reset_gate_first(tensor: Variable) -> list[Variable]:
    """A GRU's kernel or bias, cut into its gates in the order that n_step_gru takes them."""
    update, reset, candidate = F.split_axis(tensor, 3, axis=0)
    return [reset, update, candidate]
