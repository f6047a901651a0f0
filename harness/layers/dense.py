"""The dense layer."""

import math
from dataclasses import dataclass, field, replace

from harness.autodiff.tape import Value
from harness.layers.base import COUNT, Kind, Misfit, Pass, bias_if, feature, matrix
from harness.worker.graph import Layer, Shape, shape_text


@dataclass(frozen=True)
class Dense(Kind):
    """The last axis times a kernel, plus a bias.

    With `tied_to`, the kernel is an earlier dense layer's, or an embedding's table, transposed.
    """

    type = "dense"
    units: int = field(metadata=COUNT)
    bias: bool = feature(True)
    tied_to: str | None = feature(None)

    def resolve(self, layer: Layer, *shapes: Shape) -> Layer:
        kernel = matrix(layer, "kernel", {"in": layer.input[-1], "out": self.units})
        specs = bias_if(self.bias, layer, self.units)
        is_transposed = layer.tied is not None and layer.tied.part == "table"
        if layer.tied is None:
            specs = (kernel, *specs)
        elif kernel.shape != (layer.tied.shape[::-1] if is_transposed else layer.tied.shape):
            raise Misfit(
                f"its kernel would be {shape_text(kernel.shape)}, which does not fit the "
                f"{shape_text(layer.tied.shape)} of {self.tied_to!r}"
            )
        features = layer.features
        if len(layer.input) > 1:
            features += ("dense_on_last_axis",)
        return replace(
            layer,
            output=(*layer.input[:-1], self.units),
            specs=specs,
            flops=2 * math.prod(layer.input) * self.units,
            features=features,
            settings={"bias": self.bias, "transposed": is_transposed},
        )

    @staticmethod
    def forward(run: Pass, layer: Layer, x: Value) -> Value:
        kernel = run.tensor(layer, "kernel") if layer.tied is None else run.value_of(layer.tied)
        if layer.settings["transposed"]:
            kernel = kernel.transpose(1, 0)
        return run.add_bias(layer, x @ kernel)
