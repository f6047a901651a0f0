"""The convolution."""

import math
from dataclasses import dataclass, field, replace
from typing import Literal

from harness.autodiff.primitives import windows
from harness.autodiff.tape import Value
from harness.layers.base import COUNT, Kind, Pass, tensor
from harness.layers.images import slide
from harness.worker.graph import Layer, Shape


@dataclass(frozen=True)
class Conv2d(Kind):
    """A dense layer on each place of a square window. The kernel is not flipped."""

    type = "conv2d"
    filters: int = field(metadata=COUNT)
    kernel: int = field(metadata=COUNT)
    stride: int = field(default=1, metadata=COUNT)
    padding: Literal["valid", "same"] = "valid"

    def resolve(self, layer: Layer, *shapes: Shape) -> Layer:
        layer = slide(layer, self.kernel, self.stride, same=self.padding == "same")
        height, width, channels = layer.output
        axes = {"height": self.kernel, "width": self.kernel, "in": channels, "out": self.filters}
        kernel = tensor(layer, "kernel", "random", axes)
        bias = tensor(layer, "bias", "zeros", {"out": self.filters})
        return replace(
            layer,
            output=(height, width, self.filters),
            specs=(kernel, bias),
            flops=2 * math.prod(kernel.shape) * height * width,
        )

    @staticmethod
    def forward(run: Pass, layer: Layer, x: Value) -> Value:
        seen = windows(x, layer.size, layer.stride, layer.pads)
        patches = seen.reshape(*seen.shape[:3], -1)
        kernel = run.tensor(layer, "kernel").reshape(-1, layer.output[-1])
        return run.add_bias(layer, patches @ kernel)
