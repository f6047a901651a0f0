"""The weightless layers that rearrange a row's values. Axes are a row's, and count from 0."""

import math
from dataclasses import dataclass, field, replace

from harness.autodiff.tape import Value
from harness.layers.base import COUNT, Kind, Misfit, Pass, batch_axis
from harness.worker.graph import Layer, Shape

MAX_AXES = 4


@dataclass(frozen=True)
class Flatten(Kind):
    """A row's values in one line: for an image, in height, width, channel order."""

    type = "flatten"

    def resolve(self, layer: Layer, *shapes: Shape) -> Layer:
        return replace(layer, output=(math.prod(layer.input),))

    @staticmethod
    def forward(run: Pass, layer: Layer, x: Value) -> Value:
        return x.reshape(-1, *layer.output)


@dataclass(frozen=True)
class Reshape(Flatten):
    """The same values, in the same order, in another shape."""

    type = "reshape"
    shape: list[int] = field(metadata={"min_length": 1, "max_length": MAX_AXES})

    def resolve(self, layer: Layer, *shapes: Shape) -> Layer:
        if min(self.shape) < 1 or math.prod(self.shape) != math.prod(layer.input):
            raise Misfit(f"its shape {self.shape} does not hold as many values")
        return replace(layer, output=tuple(self.shape))


@dataclass(frozen=True)
class Transpose(Kind):
    """The row with its axes in the given order."""

    type = "transpose"
    axes: list[int]

    def resolve(self, layer: Layer, *shapes: Shape) -> Layer:
        if sorted(self.axes) != list(range(len(layer.input))):
            raise Misfit(f"its axes are {self.axes}. List each of the row's once, from 0")
        output = tuple(layer.input[axis] for axis in self.axes)
        with_batch = (0, *(axis + 1 for axis in self.axes))
        return replace(layer, output=output, settings={"axes": with_batch})

    @staticmethod
    def forward(run: Pass, layer: Layer, x: Value) -> Value:
        return x.transpose(*layer.settings["axes"])


@dataclass(frozen=True)
class Slice(Kind):
    """A part of one axis, chosen as in Python. The axis stays, even at length 1."""

    type = "slice"
    axis: int = -1
    start: int = 0
    stop: int | None = None
    step: int = field(default=1, metadata=COUNT)

    def resolve(self, layer: Layer, *shapes: Shape) -> Layer:
        axis = batch_axis(layer, self.axis)
        kept = range(layer.input[axis - 1])[self.start : self.stop : self.step]
        if not kept:
            raise Misfit("its slice is empty")
        output = (*layer.input[: axis - 1], len(kept), *layer.input[axis:])
        settings = {"axis": axis, "start": kept.start, "stop": kept.stop, "step": kept.step}
        return replace(layer, output=output, settings=settings)

    @staticmethod
    def forward(run: Pass, layer: Layer, x: Value) -> Value:
        settings = layer.settings
        part = slice(settings["start"], settings["stop"], settings["step"])
        return x[(slice(None),) * settings["axis"] + (part,)]
