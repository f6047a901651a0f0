"""The weightless layers that compute something of one input. Axes are a row's, and count from 0."""

from dataclasses import dataclass, field, replace

from harness.autodiff.primitives import softmax
from harness.autodiff.tape import Value
from harness.layers.base import Kind, Pass, batch_axis
from harness.worker.graph import Layer, Shape


@dataclass(frozen=True)
class Scale(Kind):
    """x times a fixed factor, plus a fixed offset. With neither, it only carries an activation."""

    type = "scale"
    factor: float = 1.0
    offset: float = 0.0

    def resolve(self, layer: Layer, *shapes: Shape) -> Layer:
        return replace(layer, settings={"factor": self.factor, "offset": self.offset})

    @staticmethod
    def forward(run: Pass, layer: Layer, x: Value) -> Value:
        return x * layer.settings["factor"] + layer.settings["offset"]


@dataclass(frozen=True)
class Softmax(Kind):
    """The softmax along an axis."""

    type = "softmax"
    axis: int = -1

    def resolve(self, layer: Layer, *shapes: Shape) -> Layer:
        return replace(layer, settings={"axis": batch_axis(layer, self.axis)})

    @staticmethod
    def forward(run: Pass, layer: Layer, x: Value) -> Value:
        return softmax(x, layer.settings["axis"])


@dataclass(frozen=True)
class Mean(Kind):
    """The mean over some axes. They go, unless `keep` leaves them at length 1."""

    type = "mean"
    axes: list[int] = field(metadata={"min_length": 1})
    keep: bool = False

    def resolve(self, layer: Layer, *shapes: Shape) -> Layer:
        axes = sorted({batch_axis(layer, axis) for axis in self.axes})
        output = []
        for axis, length in enumerate(layer.input, 1):
            if axis not in axes:
                output.append(length)
            elif self.keep:
                output.append(1)
        return replace(layer, output=tuple(output or [1]), settings={"axes": tuple(axes)})

    @staticmethod
    def forward(run: Pass, layer: Layer, x: Value) -> Value:
        return x.mean(*layer.settings["axes"]).reshape(-1, *layer.output)
