"""The embedding, which turns tokens into vectors."""

from dataclasses import dataclass, field, replace

import numpy as np

from harness.autodiff.primitives import look_up
from harness.autodiff.tape import Value
from harness.layers.base import COUNT, Kind, Misfit, Pass, matrix
from harness.worker.graph import Layer, Shape, Weights


@dataclass(frozen=True)
class Embedding(Kind):
    """Each token's row of a table. That of `padding_token` starts at zero, with no gradient."""

    type = "embedding"
    takes_tokens = True
    tokens: int = field(metadata=COUNT)
    units: int = field(metadata=COUNT)
    padding_token: int | None = field(default=None, metadata={"ge": 0})

    def resolve(self, layer: Layer, *shapes: Shape) -> Layer:
        if len(layer.input) != 1:
            raise Misfit("needs a flat row of tokens")
        if self.padding_token is not None and self.padding_token >= self.tokens:
            raise Misfit(f"its padding_token is not among its {self.tokens} tokens")
        return replace(
            layer,
            output=(*layer.input, self.units),
            specs=(matrix(layer, "table", {"in": self.tokens, "out": self.units}),),
            settings={"tokens": self.tokens, "padding_token": self.padding_token},
        )

    @staticmethod
    def adjust_initial(layer: Layer, weights: Weights) -> None:
        if layer.settings["padding_token"] is not None:
            weights[layer.key("table")][layer.settings["padding_token"]] = 0

    @staticmethod
    def forward(run: Pass, layer: Layer, x: Value) -> Value:
        tokens = x.data.astype(np.int64)
        learns = tokens != layer.settings["padding_token"]
        return look_up(run.tensor(layer, "table"), tokens, learns)
