"""The convolutions, on images and on sequences."""

import math
from dataclasses import dataclass, field, replace
from typing import ClassVar

from harness.autodiff.primitives import windows
from harness.autodiff.tape import Value
from harness.layers.base import COUNT, Kind, Misfit, Pass, bias_if, feature, matrix
from harness.layers.windows import Lengths, Padding, slide
from harness.worker.graph import Layer, Shape


@dataclass(frozen=True)
class Convolution(Kind):
    """A dense layer on each place of a window. The kernel is not flipped.

    With `groups`, the channels and the filters are each cut into so many consecutive runs, and a
    filter sees only the channels of its own.
    """

    axis_names: ClassVar[tuple[str, ...]]
    filters: int = field(metadata=COUNT)
    kernel: Lengths
    stride: Lengths = 1
    padding: Padding = "valid"
    dilation: Lengths = feature(1)
    groups: int = feature(1, COUNT)
    bias: bool = feature(True)

    def resolve(self, layer: Layer, *shapes: Shape) -> Layer:
        axis_count = len(self.axis_names)
        layer = slide(layer, axis_count, self.kernel, self.stride, self.padding, self.dilation)
        assert layer.window is not None
        *sides, channels = layer.output
        if channels % self.groups or self.filters % self.groups:
            raise Misfit(f"its {self.groups} groups must divide both the channels and the filters")
        axes = dict(zip(self.axis_names, layer.window.size, strict=True))
        kernel = matrix(
            layer, "kernel", {**axes, "in": channels // self.groups, "out": self.filters}
        )
        return replace(
            layer,
            output=(*sides, self.filters),
            specs=(kernel, *bias_if(self.bias, layer, self.filters)),
            flops=2 * math.prod(kernel.shape) * math.prod(sides),
            settings={"groups": self.groups, "bias": self.bias},
        )

    @staticmethod
    def forward(run: Pass, layer: Layer, x: Value) -> Value:
        assert layer.window is not None
        groups = layer.settings["groups"]
        filters = layer.output[-1]
        seen = windows(x, layer.window)
        kernel = run.tensor(layer, "kernel")
        if groups == 1:
            y = seen.reshape(*seen.shape[:-2], -1) @ kernel.reshape(-1, filters)
            return run.add_bias(layer, y)
        # Each group is one of a stack of products: (rows, group, place, value in the window).
        rows = seen.shape[0]
        pixels = seen.shape[-2]
        patches = seen.reshape(rows, -1, pixels, groups, layer.input[-1] // groups)
        patches = patches.transpose(0, 3, 1, 2, 4).reshape(rows, groups, patches.shape[1], -1)
        kernels = kernel.reshape(-1, groups, filters // groups).transpose(1, 0, 2)
        y = (patches @ kernels).transpose(0, 2, 1, 3).reshape(rows, *layer.output)
        return run.add_bias(layer, y)


class Conv2d(Convolution):
    """A convolution over an image."""

    type = "conv2d"
    axis_names = ("height", "width")


class Conv1d(Convolution):
    """A convolution along a sequence."""

    type = "conv1d"
    axis_names = ("width",)
