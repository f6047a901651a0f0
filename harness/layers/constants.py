"""Learned values that do not depend on the row."""

from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from harness.autodiff.tape import Value
from harness.layers.base import Kind, Misfit, Pass, matrix, tensor
from harness.worker.graph import Layer, Shape

AXIS_NAMES = ("height", "width", "out")


@dataclass(frozen=True)
class Positions(Kind):
    """Adds a learned vector for each position of a sequence."""

    type = "positions"

    def resolve(self, layer: Layer, *shapes: Shape) -> Layer:
        if len(layer.input) != 2:
            raise Misfit("needs a sequence (length×channels)")
        length, channels = layer.input
        return replace(layer, specs=(matrix(layer, "table", {"in": length, "out": channels}),))

    @staticmethod
    def forward(run: Pass, layer: Layer, x: Value) -> Value:
        return x + run.tensor(layer, "table")


@dataclass(frozen=True)
class Constant(Kind):
    """The same learned tensor for every row, such as a class token.

    A backend gives it the input of its list, from which it takes only the number of rows.
    """

    type = "constant"
    input_counts = range(1)
    shape: list[int] = field(metadata={"min_length": 1, "max_length": len(AXIS_NAMES)})
    initial: Literal["zeros", "ones", "random"] = "zeros"

    def resolve(self, layer: Layer, *shapes: Shape) -> Layer:
        if min(self.shape) < 1:
            raise Misfit(f"its shape is {self.shape}. Give lengths above 0")
        axes = dict(zip(AXIS_NAMES[-len(self.shape) :], self.shape, strict=True))
        spec = tensor(layer, "value", self.initial, axes)
        return replace(layer, output=spec.shape, specs=(spec,))

    @staticmethod
    def forward(run: Pass, layer: Layer, x: Value) -> Value:
        zeros = run.tape.constant(np.zeros((x.shape[0], *layer.output)), per_row=True)
        return zeros + run.tensor(layer, "value")
