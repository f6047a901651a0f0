"""Records the functions that Chainer's autodiff applies in one step, and calls them again on later batches.

On a small model, most of a step goes into building the graph around those calls.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import chainer
from harness.worker import Array, Setup, walk

# The gradients of other functions (max pooling, the norms, dropout, the built-in losses) are made with arrays that no
# function returned, and would replay the first batch's for ever.
REPLAYABLE_LAYERS = {"dense", "conv2d", "avg_pool", "flatten", "global_avg_pool", "residual"}

Step = Callable[..., Sequence[Array]]


def is_replayable(setup: Setup) -> bool:
    return all(layer.type in REPLAYABLE_LAYERS for layer in walk(setup.layers))


@dataclass(slots=True)
class Call:
    """Arrays are known by their places in one list."""

    function: Any
    inputs: list[int]
    attributes: list[tuple[str, int]]  # ReLU's gradient is given the forward result in this way
    outputs: slice
    spent: list[int] = field(
        default_factory=list
    )  # freed early, their memory is still in the cache when reused


class Recording(chainer.FunctionHook):
    """Any array that is neither an argument nor a function's result is kept: a parameter's, or a constant."""

    def __init__(self, step: Step, *examples: Array) -> None:
        self.arrays: list[Any] = []  # holding each one also keeps its id from being used again
        self.places: dict[int, int] = {}
        self.calls: list[Call] = []
        self.arguments = self._add(examples)
        with self:
            self.results = [self.places[id(result)] for result in step(*examples)]
        needed_by = {
            place: call
            for call in self.calls
            for place in (*call.inputs, *dict(call.attributes).values())
        }
        for call in self.calls:
            for place in range(call.outputs.start, call.outputs.stop):
                self.arrays[place] = None
                if place not in self.results:
                    needed_by.get(place, call).spent.append(place)

    def __call__(self, *arguments: Array) -> list[Array]:
        arrays = self.arrays.copy()
        arrays[self.arguments] = arguments
        for call in self.calls:
            for name, place in call.attributes:
                setattr(call.function, name, arrays[place])
            arrays[call.outputs] = call.function.forward(
                tuple([arrays[place] for place in call.inputs])
            )
            for place in call.spent:
                arrays[place] = None
        return [arrays[place] for place in self.results]

    def forward_preprocess(self, function: Any, inputs: tuple[Array, ...]) -> None:
        def recorded(inputs: tuple[Array, ...]) -> tuple[Array, ...]:
            # The inherited `forward` only asks which device the arrays are on.
            inherited = type(function).forward is chainer.FunctionNode.forward
            function.forward = function.forward_cpu if inherited else original
            self._add([array for array in inputs if id(array) not in self.places])
            places = [self.places[id(array)] for array in inputs]
            held = [
                (name, self.places[id(value)])
                for name, value in vars(function).items()
                if id(value) in self.places
            ]
            outputs = function.forward(inputs)
            self.calls.append(Call(function, places, held, self._add(outputs)))
            return outputs

        original, function.forward = function.forward, recorded  # a hook is not shown the outputs

    def _add(self, arrays: Sequence[Array]) -> slice:
        start = len(self.arrays)
        self.arrays += arrays
        self.places.update({id(array): place for place, array in enumerate(arrays, start)})
        return slice(start, len(self.arrays))
