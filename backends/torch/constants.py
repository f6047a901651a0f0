"""Learned values that do not depend on the row."""

import torch
from harness.worker import Layer
from torch import Tensor, nn

from .layout import channels_first


class Positions(nn.Module):
    """A learned vector for each position of a sequence."""

    def __init__(self, layer: Layer) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(layer.input))

    def forward(self, x: Tensor) -> Tensor:
        """Add the vectors to each sequence."""
        return x + self.weight


class Constant(nn.Module):
    """The same learned tensor for every row."""

    def __init__(self, layer: Layer) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(layer.output))

    def forward(self, x: Tensor) -> Tensor:
        """Give a copy for each of the rows."""
        return channels_first(self.weight.expand(len(x), *self.weight.shape).clone())
