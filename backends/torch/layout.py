"""Where the channels are. Images are NCHW, and every other batch has the task's order of axes."""

import torch
from harness.worker import Layer
from torch import Tensor, nn

# The layers that PyTorch applies to axis 1, and those that it applies to the last axis.
_ON_SECOND_AXIS = {"conv1d", "avg_pool1d", "max_pool1d", "batch_norm", "group_norm"}
_ON_LAST_AXIS = {"dense", "layer_norm", "rms_norm"}


def channels_first(x: Tensor) -> Tensor:
    """A view of NHWC images as NCHW; in memory the channels stay last. Other rows pass through."""
    return x.permute(0, 3, 1, 2) if x.dim() == 4 else x


def channels_last(x: Tensor) -> Tensor:
    """A view of NCHW images as NHWC. Other rows pass through."""
    return x.permute(0, 2, 3, 1) if x.dim() == 4 else x


class MoveAxis(nn.Module):
    """A view with one axis in another place."""

    def __init__(self, source: int, destination: int) -> None:
        super().__init__()
        self.source = source
        self.destination = destination

    def forward(self, x: Tensor) -> Tensor:
        """Move the axis."""
        return torch.movedim(x, self.source, self.destination)


def with_channels_in_place(layer: Layer, modules: list[nn.Module]) -> list[nn.Module]:
    """A layer's modules, between two that move the channels to where they belong and back."""
    is_flat = len(layer.input) == 1
    is_image = len(layer.input) == 3
    if layer.type in _ON_LAST_AXIS and is_image:
        return [MoveAxis(1, -1), *modules, MoveAxis(-1, 1)]
    if layer.type in _ON_SECOND_AXIS and not is_image and not is_flat:
        return [MoveAxis(-1, 1), *modules, MoveAxis(1, -1)]
    return modules
