"""The layers that hold other layers."""

from dataclasses import dataclass, field, replace

from harness.autodiff.tape import Value
from harness.layers.base import Kind, Misfit, Pass
from harness.worker.graph import Layer, Shape, shape_text


@dataclass(frozen=True)
class Residual(Kind):
    """The output of its layers, added to their input or to the output of its `shortcut`."""

    type = "residual"
    lists = ("layers", "shortcut")

    def resolve(self, layer: Layer, *shapes: Shape) -> Layer:
        output = layer.layers[-1].output
        if not layer.shortcut:
            if output != layer.input:
                raise Misfit(
                    f"its layers give {shape_text(output)}. They must keep the shape, "
                    "or it needs a shortcut"
                )
            return layer
        if output != layer.shortcut[-1].output:
            raise Misfit(
                f"its layers give {shape_text(output)} and its shortcut "
                f"{shape_text(layer.shortcut[-1].output)}. They must give one shape"
            )
        return replace(layer, output=output, features=(*layer.features, "shortcut"))

    @staticmethod
    def forward(run: Pass, layer: Layer, x: Value) -> Value:
        return run.apply(layer.shortcut, x) + run.apply(layer.layers, x)


@dataclass(frozen=True)
class Repeat(Kind):
    """Its layers `count` times over, each time with weights of their own.

    A backend is given a `repeat` whose layers are the copies, each of them a `repeat` too. So it
    has only to apply a `repeat`'s layers in turn.
    """

    type = "repeat"
    lists = ("layers",)
    count: int = field(metadata={"gt": 0, "le": 1000})

    def resolve(self, layer: Layer, *shapes: Shape) -> Layer:
        return replace(layer, output=layer.layers[-1].output)

    @staticmethod
    def forward(run: Pass, layer: Layer, x: Value) -> Value:
        return run.apply(layer.layers, x)
