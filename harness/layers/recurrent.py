"""The recurrent layers."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Literal

import numpy as np

from harness.autodiff.primitives import concatenate, sigmoid, tanh
from harness.autodiff.tape import Value
from harness.layers.base import COUNT, Kind, Misfit, Pass, bias_if, matrix
from harness.worker.graph import Layer, Shape, TensorSpec


@dataclass(frozen=True)
class Recurrent(Kind):
    """Runs a cell along a sequence, from states of zero.

    With `bidirectional`, a second cell runs backwards, with tensors whose parts begin "reverse_".
    Its channels follow the first's. Its last state is the one at the first position.
    """

    gates: ClassVar[int]
    units: int = field(metadata=COUNT)
    output: Literal["last", "all"] = "last"
    bidirectional: bool = False

    @abstractmethod
    def conventions(self) -> dict[str, Any]:
        """The cell's own settings. `two_biases` says whether there is a "recurrent_bias"."""

    def resolve(self, layer: Layer, *shapes: Shape) -> Layer:
        if len(layer.input) != 2:
            raise Misfit("needs a sequence (length×channels)")
        length, channels = layer.input
        width = self.gates * self.units
        prefixes = ("", "reverse_") if self.bidirectional else ("",)
        conventions = self.conventions()

        specs: list[TensorSpec] = []
        for prefix in prefixes:
            recurrent_axes = {"in": self.units, "out": width}
            specs.append(matrix(layer, f"{prefix}kernel", {"in": channels, "out": width}))
            specs.append(matrix(layer, f"{prefix}recurrent_kernel", recurrent_axes))
            specs += bias_if(True, layer, width, f"{prefix}bias")
            specs += bias_if(conventions["two_biases"], layer, width, f"{prefix}recurrent_bias")
        outputs = len(prefixes) * self.units
        settings = {"units": self.units, "output": self.output, "bidirectional": self.bidirectional}
        return replace(
            layer,
            output=(length, outputs) if self.output == "all" else (outputs,),
            specs=tuple(specs),
            flops=2 * len(prefixes) * length * (channels + self.units) * width,
            settings={**settings, **conventions},
        )


@dataclass(frozen=True)
class Lstm(Recurrent):
    """An LSTM. Its tensors' columns are the input gate, forget gate, candidate and output gate.

    `two_biases` gives it PyTorch's second bias, with which their sum learns twice as fast.
    """

    type = "lstm"
    gates = 4
    two_biases: bool = False

    def conventions(self) -> dict[str, Any]:
        return {"two_biases": self.two_biases}

    @staticmethod
    def forward(run: Pass, layer: Layer, x: Value) -> Value:
        return _run_directions(run, layer, x, _lstm_states)


@dataclass(frozen=True)
class Gru(Recurrent):
    """A GRU. Its tensors' columns are the update gate, the reset gate and the candidate.

    The update gate is the share of the old state that is kept. With `reset_after`, as in PyTorch
    and Keras, the reset gate scales the recurrent product with its own bias. Without it, the gate
    scales the state before that product, and there is one bias.
    """

    type = "gru"
    gates = 3
    reset_after: bool = True

    def conventions(self) -> dict[str, Any]:
        return {"reset_after": self.reset_after, "two_biases": self.reset_after}

    @staticmethod
    def forward(run: Pass, layer: Layer, x: Value) -> Value:
        return _run_directions(run, layer, x, _gru_states)


@dataclass(frozen=True)
class _Direction:
    """One of a layer's cells, with its tensors."""

    run: Pass
    layer: Layer
    prefix: str

    def product(self, x: Value, part: str = "") -> Value:
        """`x` times a kernel, plus its bias. `part` is "" for the input's, or "recurrent_"."""
        kernel = self.run.tensor(self.layer, f"{self.prefix}{part}kernel")
        return self.run.add_bias(self.layer, x @ kernel, f"{self.prefix}{part}bias")

    def split(self, gates: Value) -> list[Value]:
        units = self.layer.settings["units"]
        return [gates[..., start : start + units] for start in range(0, gates.shape[-1], units)]


Cell = Callable[[_Direction, list[Value], Value], Iterator[Value]]


def _lstm_states(direction: _Direction, steps: list[Value], state: Value) -> Iterator[Value]:
    memory = state
    for x in steps:
        gates = direction.product(x) + direction.product(state, "recurrent_")
        admit, forget, candidate, emit = direction.split(gates)
        memory = sigmoid(forget) * memory + sigmoid(admit) * tanh(candidate)
        state = sigmoid(emit) * tanh(memory)
        yield state


def _gru_states(direction: _Direction, steps: list[Value], state: Value) -> Iterator[Value]:
    for x in steps:
        x_update, x_reset, x_candidate = direction.split(direction.product(x))
        h_update, h_reset, h_candidate = direction.split(direction.product(state, "recurrent_"))
        update = sigmoid(x_update + h_update)
        reset = sigmoid(x_reset + h_reset)
        if direction.layer.settings["reset_after"]:
            recalled = reset * h_candidate
        else:
            recalled = direction.split(direction.product(reset * state, "recurrent_"))[2]
        state = update * state + (-update + 1) * tanh(x_candidate + recalled)
        yield state


def _run_directions(run: Pass, layer: Layer, x: Value, cell: Cell) -> Value:
    rows, length, _ = x.shape
    steps = [x[:, index : index + 1] for index in range(length)]
    zeros = run.tape.constant(np.zeros((rows, 1, layer.settings["units"])), per_row=True)
    keeps_all = layer.settings["output"] == "all"

    states = list(cell(_Direction(run, layer, ""), steps, zeros))
    outputs = [concatenate(states, 1) if keeps_all else states[-1]]
    if layer.settings["bidirectional"]:
        states = list(cell(_Direction(run, layer, "reverse_"), steps[::-1], zeros))
        outputs.append(concatenate(states[::-1], 1) if keeps_all else states[-1])
    return concatenate(outputs, -1).reshape(rows, *layer.output)
