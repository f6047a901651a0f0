"""Records the functions that Chainer applies in one step, and calls them again on later batches.

On a small model, most of a step goes into building the autodiff graph around those calls.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import chainer
from harness.worker import Array, Setup, walk

# The layers, activations and losses that are known to replay. Any other runs in the ordinary way.
# Some functions (max pooling, the norms, dropout, most built-in losses) compute their gradients
# from arrays that no function returned. A recording cannot follow those, so it would reuse the
# first batch's values for ever.
REPLAYABLE_LAYERS = {
    *("dense", "conv2d", "avg_pool", "flatten", "global_avg_pool"),
    *("residual", "repeat", "add"),
}
REPLAYABLE_ACTIVATIONS = {
    None,
    *("relu", "leaky_relu", "tanh", "sigmoid", "gelu", "gelu_tanh", "silu"),
}
REPLAYABLE_LOSSES = {"cross_entropy", "binary_cross_entropy", "mse"}

Step = Callable[..., Sequence[Array]]


def is_replayable(setup: Setup) -> bool:
    """Whether a recording of this model's step is right for every later batch."""
    return setup.loss in REPLAYABLE_LOSSES and all(
        layer.type in REPLAYABLE_LAYERS and layer.activation in REPLAYABLE_ACTIVATIONS
        for layer in walk(setup.layers)
    )


@dataclass(slots=True)
class Call:
    """One recorded call. It refers to arrays by their slots in the recording's list of arrays."""

    function: Any
    inputs: list[int]
    # Arrays that the function holds as attributes, as ReLU's gradient holds the forward result.
    attributes: list[tuple[str, int]]
    outputs: slice
    # Arrays that no later call needs. Freed at once, their memory is reused while it is cached.
    freed: list[int] = field(default_factory=list)


class Recording(chainer.FunctionHook):
    """Runs `step` once on the `examples`. Call it to repeat that on arguments of the same shapes.

    An array that is neither an argument nor a function's result is a parameter or a constant, and
    every replay uses that same array.
    """

    def __init__(self, step: Step, *examples: Array) -> None:
        self.arrays: list[Any] = []  # holding each one also keeps its id from being used again
        self.slot_by_id: dict[int, int] = {}
        self.calls: list[Call] = []
        self.arguments = self._add(examples)
        with self:
            results = step(*examples)
        self.results = [self.slot_by_id[id(result)] for result in results]
        self._free_intermediates()

    def __call__(self, *arguments: Array) -> list[Array]:
        arrays = self.arrays.copy()
        arrays[self.arguments] = arguments
        for call in self.calls:
            for name, slot in call.attributes:
                setattr(call.function, name, arrays[slot])
            arrays[call.outputs] = call.function.forward(
                tuple([arrays[slot] for slot in call.inputs])
            )
            for slot in call.freed:
                arrays[slot] = None
        return [arrays[slot] for slot in self.results]

    def forward_preprocess(self, function: Any, inputs: tuple[Array, ...]) -> None:
        """Wrap the function's `forward` to record it, since a hook is not shown the outputs."""
        if type(function).forward is chainer.FunctionNode.forward:
            # The inherited `forward` only asks which device the arrays are on.
            forward = function.forward_cpu
        else:
            forward = function.forward

        def record_once(inputs: tuple[Array, ...]) -> tuple[Array, ...]:
            function.forward = forward
            return self._record_call(function, inputs)

        function.forward = record_once

    def _record_call(self, function: Any, inputs: tuple[Array, ...]) -> tuple[Array, ...]:
        unseen = [array for array in inputs if id(array) not in self.slot_by_id]
        self._add(unseen)
        input_slots = [self.slot_by_id[id(array)] for array in inputs]
        attributes = []
        for name, value in vars(function).items():
            if id(value) in self.slot_by_id:
                attributes.append((name, self.slot_by_id[id(value)]))
        outputs = function.forward(inputs)
        self.calls.append(Call(function, input_slots, attributes, self._add(outputs)))
        return outputs

    def _free_intermediates(self) -> None:
        """Drop the recorded outputs, and have a replay free each one after its last use."""
        last_user: dict[int, Call] = {}
        for call in self.calls:
            for slot in call.inputs:
                last_user[slot] = call
            for _, slot in call.attributes:
                last_user[slot] = call
        for call in self.calls:
            for slot in range(call.outputs.start, call.outputs.stop):
                self.arrays[slot] = None
                if slot not in self.results:
                    # An output that nothing uses is freed by the call that made it.
                    last_user.get(slot, call).freed.append(slot)

    def _add(self, arrays: Sequence[Array]) -> slice:
        """Give the arrays the next free slots, and return those slots."""
        start = len(self.arrays)
        for array in arrays:
            self.slot_by_id[id(array)] = len(self.arrays)
            self.arrays.append(array)
        return slice(start, len(self.arrays))
