"""The weightless layers that combine several inputs."""

import functools
import math
import operator
from dataclasses import dataclass, replace

import numpy as np

from harness.autodiff.primitives import concatenate
from harness.autodiff.tape import Value
from harness.layers.base import SEVERAL, Kind, Misfit, Pass, batch_axis
from harness.worker.graph import Layer, Shape, shape_text


@dataclass(frozen=True)
class Elementwise(Kind):
    """Its inputs have as many axes as each other. An axis of length 1 is stretched to fit."""

    input_counts = SEVERAL

    def resolve(self, layer: Layer, *shapes: Shape) -> Layer:
        output = layer.input
        for shape in shapes:
            pairs = zip(shape, output, strict=False)
            if len(shape) != len(output) or any(a != b and 1 not in (a, b) for a, b in pairs):
                raise Misfit(f"also rows of {shape_text(shape)}. Its inputs must have one shape")
            output = np.broadcast_shapes(output, shape)
        return replace(layer, output=output)


class Add(Elementwise):
    """The sum of its inputs."""

    type = "add"

    @staticmethod
    def forward(run: Pass, layer: Layer, *inputs: Value) -> Value:
        return functools.reduce(operator.add, inputs)


class Multiply(Elementwise):
    """The product of its inputs, value by value."""

    type = "multiply"

    @staticmethod
    def forward(run: Pass, layer: Layer, *inputs: Value) -> Value:
        return functools.reduce(operator.mul, inputs)


@dataclass(frozen=True)
class Concatenate(Kind):
    """Its inputs, one after another along an axis."""

    type = "concatenate"
    input_counts = SEVERAL
    axis: int = -1

    def resolve(self, layer: Layer, *shapes: Shape) -> Layer:
        axis = batch_axis(layer, self.axis)
        before, after = layer.input[: axis - 1], layer.input[axis:]
        for shape in shapes:
            if len(shape) != len(layer.input) or (shape[: axis - 1], shape[axis:]) != (
                before,
                after,
            ):
                raise Misfit(f"also rows of {shape_text(shape)}. They may differ only in its axis")
        length = sum(shape[axis - 1] for shape in shapes)
        return replace(layer, output=(*before, length, *after), settings={"axis": axis})

    @staticmethod
    def forward(run: Pass, layer: Layer, *inputs: Value) -> Value:
        return concatenate(list(inputs), layer.settings["axis"])


@dataclass(frozen=True)
class Matmul(Kind):
    """The matrix product of two inputs' last two axes. Any axes before those must be equal."""

    type = "matmul"
    input_counts = range(2, 3)

    def resolve(self, layer: Layer, *shapes: Shape) -> Layer:
        left, right = shapes
        if len(left) < 2 or (*left[:-2], left[-1]) != right[:-1]:
            raise Misfit(f"cannot multiply them as matrices by rows of {shape_text(right)}")
        flops = 2 * math.prod(left) * right[-1]
        return replace(layer, output=(*left[:-1], right[-1]), flops=flops)

    @staticmethod
    def forward(run: Pass, layer: Layer, left: Value, right: Value) -> Value:
        return left @ right
