"""Layer normalization."""

from dataclasses import dataclass, field, replace

from harness.autodiff.primitives import rsqrt
from harness.autodiff.tape import Value
from harness.layers.base import POSITIVE, Kind, Pass, tensor
from harness.worker.graph import Layer, Shape


@dataclass(frozen=True)
class LayerNorm(Kind):
    """Standardizes over the last axis, by the biased variance, and then scales and shifts."""

    type = "layer_norm"
    epsilon: float = field(default=1e-5, metadata=POSITIVE)

    def resolve(self, layer: Layer, *shapes: Shape) -> Layer:
        axes = {"out": layer.input[-1]}
        specs = tensor(layer, "scale", "ones", axes), tensor(layer, "bias", "zeros", axes)
        return replace(layer, epsilon=self.epsilon, specs=specs)

    @staticmethod
    def forward(run: Pass, layer: Layer, x: Value) -> Value:
        centred = x - x.mean(-1)
        variance = (centred * centred).mean(-1)
        normalized = centred * rsqrt(variance + layer.epsilon)
        return run.add_bias(layer, normalized * run.tensor(layer, "scale"))
