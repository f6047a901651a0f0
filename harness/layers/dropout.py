"""Dropout."""

from dataclasses import dataclass, field, replace

from harness.autodiff.tape import Value
from harness.layers.base import SHARE, Kind, Pass
from harness.worker.graph import Layer, Shape


@dataclass(frozen=True)
class Dropout(Kind):
    """In training, zeroes each value with the chance `rate`, and scales the rest by 1/(1 − rate).

    No two frameworks share their masks. So steps are checked with the rate at 0, and the masks by
    a trial of their own.
    """

    type = "dropout"
    rate: float = field(default=0.5, metadata=SHARE)

    def resolve(self, layer: Layer, *shapes: Shape) -> Layer:
        return replace(layer, rate=self.rate)

    @staticmethod
    def forward(run: Pass, layer: Layer, x: Value) -> Value:
        return x
