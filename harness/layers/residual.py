"""The residual block."""

from dataclasses import dataclass

from harness.autodiff.tape import Value
from harness.layers.base import Kind, Misfit, Pass
from harness.worker.graph import Layer, Shape, shape_text


@dataclass(frozen=True)
class Residual(Kind):
    """The output of its layers, added to their input."""

    type = "residual"
    is_block = True

    def resolve(self, layer: Layer, *shapes: Shape) -> Layer:
        inner_output = layer.layers[-1].output
        if inner_output != layer.input:
            raise Misfit(f"its layers give {shape_text(inner_output)}. They must keep the shape")
        return layer

    @staticmethod
    def forward(run: Pass, layer: Layer, x: Value) -> Value:
        return x + run.apply(layer.layers, x)
