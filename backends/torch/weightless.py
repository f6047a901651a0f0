"""The layers that only combine or rearrange values."""

from types import SimpleNamespace

import torch
from harness.worker import Layer
from harness.worker.weightless import WEIGHTLESS
from torch import Tensor, nn

from .layout import channels_first, channels_last

OPERATORS = SimpleNamespace(
    reshape=torch.reshape,
    transpose=torch.permute,
    concatenate=torch.cat,
    matmul=torch.matmul,
    mean=torch.mean,
    softmax=torch.softmax,
)


class Weightless(nn.Module):
    """Any of the layers that the harness writes for every backend."""

    def __init__(self, layer: Layer) -> None:
        super().__init__()
        self.layer = layer

    def forward(self, *inputs: Tensor) -> Tensor:
        """Apply the layer to views of its inputs that have the task's order of axes."""
        function = WEIGHTLESS[self.layer.type]
        return channels_first(function(OPERATORS, self.layer, *map(channels_last, inputs)))


class Flatten(nn.Module):
    """Flattens rows in the task's order: for images, height, width, channels."""

    def forward(self, x: Tensor) -> Tensor:
        """Put each row's values in one line."""
        return channels_last(x).flatten(1)
