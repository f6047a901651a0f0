"""The flatten layer."""

import math
from dataclasses import dataclass, replace

from harness.autodiff.tape import Value
from harness.layers.base import Kind, Pass
from harness.worker.graph import Layer, Shape


@dataclass(frozen=True)
class Flatten(Kind):
    """A row's values in one line: for an image, in height, width, channel order."""

    type = "flatten"

    def resolve(self, layer: Layer, *shapes: Shape) -> Layer:
        return replace(layer, output=(math.prod(layer.input),))

    @staticmethod
    def forward(run: Pass, layer: Layer, x: Value) -> Value:
        return x.reshape(-1, *layer.output)
