"""What the layers share during one trip through the model."""

from dataclasses import dataclass, field
from typing import Any

from harness.worker import Layer

Tensor = Any
Tensors = dict[str, Tensor]


@dataclass
class ForwardPass:
    """What the layers read during one forward pass, and what they leave for the next."""

    tensors: Tensors
    training: bool
    key: Tensor = None  # dropout's random key
    statistics: Tensors = field(default_factory=dict)  # batch norm's new means and variances

    def tensor(self, layer: Layer, part: str) -> Tensor:
        """One of the layer's own tensors."""
        return self.tensors[layer.key(part)]

    def add_bias(self, layer: Layer, x: Tensor, part: str = "bias") -> Tensor:
        """Add a bias along the last axis, if the layer has it."""
        if layer.key(part) not in self.tensors:
            return x
        return x + self.tensor(layer, part)

    def project(self, layer: Layer, x: Tensor, prefix: str) -> Tensor:
        """`x` times the layer's kernel whose part begins with `prefix`, plus that kernel's bias."""
        return self.affine(layer, x, self.tensor(layer, f"{prefix}kernel"), f"{prefix}bias")

    def affine(self, layer: Layer, x: Tensor, kernel: Tensor, bias_part: str = "bias") -> Tensor:
        """The last axis of `x` times a kernel, plus a bias if the layer has it."""
        # On a CPU, XLA trains faster on a plain matrix than on a stack of them.
        rows = x.reshape(-1, x.shape[-1])
        return self.add_bias(layer, rows @ kernel, bias_part).reshape(*x.shape[:-1], -1)
