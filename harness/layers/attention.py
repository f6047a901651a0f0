"""Multi-head self-attention."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from harness.autodiff.primitives import softmax
from harness.autodiff.tape import Value
from harness.layers.base import COUNT, Kind, Misfit, Pass, bias_if, matrix
from harness.worker.graph import Layer, Shape, TensorSpec


@dataclass(frozen=True)
class Attention(Kind):
    """For each head, softmax(q kᵀ / √head_size) v. The heads are then joined and projected back.

    A head is a run of `head_size` consecutive columns of each projection. With `causal`, a position
    sees only itself and those before it.
    """

    type = "attention"
    heads: int = field(metadata=COUNT)
    head_size: int | None = field(default=None, metadata=COUNT)
    causal: bool = False
    bias: bool = True

    def resolve(self, layer: Layer, *shapes: Shape) -> Layer:
        if len(layer.input) != 2:
            raise Misfit("needs a sequence (length×channels)")
        length, channels = layer.input
        if self.head_size is None and channels % self.heads:
            raise Misfit(f"its {self.heads} heads do not divide the channels. Give a head_size")
        head_size = self.head_size or channels // self.heads
        inner = self.heads * head_size

        specs: list[TensorSpec] = []
        for name in ("query", "key", "value", "output"):
            inputs, outputs = (inner, channels) if name == "output" else (channels, inner)
            specs.append(matrix(layer, f"{name}_kernel", {"in": inputs, "out": outputs}))
            specs += bias_if(self.bias, layer, outputs, f"{name}_bias")
        settings = {
            "heads": self.heads,
            "head_size": head_size,
            "causal": self.causal,
            "bias": self.bias,
        }
        flops = 2 * length * inner * (4 * channels + 2 * length)
        return replace(layer, specs=tuple(specs), flops=flops, settings=settings)

    @staticmethod
    def forward(run: Pass, layer: Layer, x: Value) -> Value:
        rows, length, _ = x.shape
        head_size = layer.settings["head_size"]

        def project(name: str, values: Value) -> Value:
            product = values @ run.tensor(layer, f"{name}_kernel")
            return run.add_bias(layer, product, f"{name}_bias")

        def by_head(name: str) -> Value:
            return project(name, x).reshape(rows, length, -1, head_size).transpose(0, 2, 1, 3)

        scores = by_head("query") @ by_head("key").transpose(0, 1, 3, 2)
        visible = np.tri(length, dtype=bool) if layer.settings["causal"] else None
        shares = softmax(scores * (1 / math.sqrt(head_size)), -1, visible)
        mixed = (shares @ by_head("value")).transpose(0, 2, 1, 3)
        return project("output", mixed.reshape(rows, length, -1))
