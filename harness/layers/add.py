"""The layer that adds its inputs."""

from dataclasses import dataclass

from harness.autodiff.tape import Value
from harness.layers.base import Kind, Misfit, Pass
from harness.worker.graph import Layer, Shape, shape_text


@dataclass(frozen=True)
class Add(Kind):
    """The sum of inputs of one shape."""

    type = "add"
    is_merge = True

    def resolve(self, layer: Layer, *shapes: Shape) -> Layer:
        for shape in shapes:
            if shape != layer.input:
                raise Misfit(f"also rows of {shape_text(shape)}. Its inputs must have one shape")
        return layer

    @staticmethod
    def forward(run: Pass, layer: Layer, *inputs: Value) -> Value:
        return sum(inputs[1:], start=inputs[0])
