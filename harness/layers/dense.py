"""The dense layer."""

from dataclasses import dataclass, field, replace

from harness.autodiff.tape import Value
from harness.layers.base import COUNT, Kind, Misfit, Pass, tensor
from harness.worker.graph import Layer, Shape


@dataclass(frozen=True)
class Dense(Kind):
    """x times a kernel, plus a bias."""

    type = "dense"
    units: int = field(metadata=COUNT)

    def resolve(self, layer: Layer, *shapes: Shape) -> Layer:
        if len(layer.input) != 1:
            raise Misfit("needs flat rows. Put a flatten layer before it")
        (features,) = layer.input
        kernel = tensor(layer, "kernel", "random", {"in": features, "out": self.units})
        bias = tensor(layer, "bias", "zeros", {"out": self.units})
        flops = 2 * features * self.units
        return replace(layer, output=(self.units,), specs=(kernel, bias), flops=flops)

    @staticmethod
    def forward(run: Pass, layer: Layer, x: Value) -> Value:
        return run.add_bias(layer, x @ run.tensor(layer, "kernel"))
