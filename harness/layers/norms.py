"""The norms that look at one row alone."""

from dataclasses import dataclass, field, replace

from harness.autodiff.primitives import rsqrt
from harness.autodiff.tape import Value
from harness.layers.base import COUNT, POSITIVE, Kind, Misfit, Pass, bias_if, tensor
from harness.worker.graph import Layer, Shape


@dataclass(frozen=True)
class LayerNorm(Kind):
    """Standardizes over the last axis, by the biased variance, and then scales and shifts."""

    type = "layer_norm"
    epsilon: float = field(default=1e-5, metadata=POSITIVE)

    def resolve(self, layer: Layer, *shapes: Shape) -> Layer:
        return _with_tensors(layer, self.epsilon, bias=True)

    @staticmethod
    def forward(run: Pass, layer: Layer, x: Value) -> Value:
        normalized = _standardized(x, layer.epsilon, -1)
        return run.add_bias(layer, normalized * run.tensor(layer, "scale"))


@dataclass(frozen=True)
class RmsNorm(Kind):
    """Divides by the root of the last axis's mean square, plus epsilon, and then scales."""

    type = "rms_norm"
    epsilon: float = field(default=1e-5, metadata=POSITIVE)

    def resolve(self, layer: Layer, *shapes: Shape) -> Layer:
        return _with_tensors(layer, self.epsilon, bias=False)

    @staticmethod
    def forward(run: Pass, layer: Layer, x: Value) -> Value:
        return x * rsqrt((x * x).mean(-1) + layer.epsilon) * run.tensor(layer, "scale")


@dataclass(frozen=True)
class GroupNorm(Kind):
    """Standardizes each run of channels over the whole row, then scales and shifts each channel."""

    type = "group_norm"
    groups: int = field(metadata=COUNT)
    epsilon: float = field(default=1e-5, metadata=POSITIVE)

    def resolve(self, layer: Layer, *shapes: Shape) -> Layer:
        if layer.input[-1] % self.groups:
            raise Misfit(f"its {self.groups} groups must divide the channels")
        layer = replace(layer, settings={"groups": self.groups})
        return _with_tensors(layer, self.epsilon, bias=True)

    @staticmethod
    def forward(run: Pass, layer: Layer, x: Value) -> Value:
        groups = layer.settings["groups"]
        grouped = x.reshape(x.shape[0], -1, groups, x.shape[-1] // groups)
        normalized = _standardized(grouped, layer.epsilon, 1, 3).reshape(*x.shape)
        return run.add_bias(layer, normalized * run.tensor(layer, "scale"))


def _with_tensors(layer: Layer, epsilon: float, *, bias: bool) -> Layer:
    channels = layer.input[-1]
    scale = tensor(layer, "scale", "ones", {"out": channels})
    return replace(layer, epsilon=epsilon, specs=(scale, *bias_if(bias, layer, channels)))


def _standardized(x: Value, epsilon: float, *axes: int) -> Value:
    centred = x - x.mean(*axes)
    return centred * rsqrt((centred * centred).mean(*axes) + epsilon)
