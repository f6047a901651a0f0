"""The pools, which shrink an image or a sequence channel by channel."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from harness.autodiff.primitives import maximum, windows
from harness.autodiff.tape import Value
from harness.layers.base import Kind, Misfit, Pass, feature
from harness.layers.windows import ROWS_NEEDED, Lengths, Padding, slide
from harness.worker.graph import Layer, Shape

LOWEST = -1e300  # stands for minus infinity, with which differences would not be numbers


@dataclass(frozen=True)
class WindowPool(Kind):
    """A pool over a window. The stride is by default the size, and the output rounds down."""

    axis_count: ClassVar[int] = 2
    size: Lengths
    stride: Lengths | None = None
    padding: Padding = feature("valid")

    def resolve(self, layer: Layer, *shapes: Shape) -> Layer:
        stride = self.size if self.stride is None else self.stride
        layer = slide(layer, self.axis_count, self.size, stride, self.padding)
        assert layer.window is not None
        for size, pads in zip(layer.window.size, layer.window.pads, strict=True):
            if max(pads) >= size:
                raise Misfit("some of its windows would hold only padding. Pad less")
        return layer


@dataclass(frozen=True)
class AveragePool(WindowPool):
    """The mean of each window. Padding is left out of it, unless it counts as zeros."""

    type = "avg_pool"
    count_padding: bool = feature(False)

    def resolve(self, layer: Layer, *shapes: Shape) -> Layer:
        return replace(super().resolve(layer), settings={"count_padding": self.count_padding})

    @staticmethod
    def forward(run: Pass, layer: Layer, x: Value) -> Value:
        assert layer.window is not None
        means = windows(x, layer.window).mean(-2).reshape(-1, *layer.output)
        if layer.settings["count_padding"] or not np.any(layer.window.pads):
            return means
        ones = run.tape.constant(np.ones((1, *layer.input[:-1], 1)))
        return means * (1 / windows(ones, layer.window).data.mean(-2))


class MaxPool(WindowPool):
    """Each window's largest value, never padding. The first of equal ones gets the gradient."""

    type = "max_pool"

    @staticmethod
    def forward(run: Pass, layer: Layer, x: Value) -> Value:
        assert layer.window is not None
        return maximum(windows(x, layer.window, fill=LOWEST), axis=-2)


class AveragePool1d(AveragePool):
    """An average pool along a sequence."""

    type = "avg_pool1d"
    axis_count = 1


class MaxPool1d(MaxPool):
    """A max pool along a sequence."""

    type = "max_pool1d"
    axis_count = 1


@dataclass(frozen=True)
class GlobalAveragePool(Kind):
    """The mean of a whole image or sequence."""

    type = "global_avg_pool"

    def resolve(self, layer: Layer, *shapes: Shape) -> Layer:
        if len(layer.input) not in (2, 3):
            raise Misfit(ROWS_NEEDED[2])
        return replace(layer, output=layer.input[-1:])

    @staticmethod
    def forward(run: Pass, layer: Layer, x: Value) -> Value:
        return x.mean(*range(1, len(layer.input))).reshape(-1, *layer.output)
