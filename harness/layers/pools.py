"""The pools, which shrink an image channel by channel."""

from dataclasses import dataclass, field, replace

from harness.autodiff.primitives import maximum, windows
from harness.autodiff.tape import Value
from harness.layers.base import COUNT, Kind, Pass
from harness.layers.images import require_image, slide
from harness.worker.graph import Layer, Shape


@dataclass(frozen=True)
class WindowPool(Kind):
    """A pool over a square window, with no padding. The stride is by default the size."""

    size: int = field(metadata=COUNT)
    stride: int | None = field(default=None, metadata=COUNT)

    def resolve(self, layer: Layer, *shapes: Shape) -> Layer:
        return slide(layer, self.size, self.stride or self.size)


class AveragePool(WindowPool):
    """The mean of each window."""

    type = "avg_pool"

    @staticmethod
    def forward(run: Pass, layer: Layer, x: Value) -> Value:
        return windows(x, layer.size, layer.stride, layer.pads).mean(3).reshape(-1, *layer.output)


class MaxPool(WindowPool):
    """The largest value of each window. Of equal ones, the first gets the gradient."""

    type = "max_pool"

    @staticmethod
    def forward(run: Pass, layer: Layer, x: Value) -> Value:
        return maximum(windows(x, layer.size, layer.stride, layer.pads), axis=3)


@dataclass(frozen=True)
class GlobalAveragePool(Kind):
    """The mean of the whole image."""

    type = "global_avg_pool"

    def resolve(self, layer: Layer, *shapes: Shape) -> Layer:
        require_image(layer)
        return replace(layer, output=layer.input[-1:])

    @staticmethod
    def forward(run: Pass, layer: Layer, x: Value) -> Value:
        return x.mean(1, 2).reshape(-1, *layer.output)
