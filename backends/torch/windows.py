"""Convolutions and pools, with the channels on axis 1."""

import math

import torch
from harness.worker import Layer, Window
from torch import Tensor, nn

# By the number of axes along which the window slides.
_CONVOLUTIONS = {1: nn.Conv1d, 2: nn.Conv2d}
_AVERAGE_POOLS = {1: nn.AvgPool1d, 2: nn.AvgPool2d}
_MAX_POOLS = {1: nn.MaxPool1d, 2: nn.MaxPool2d}
_PADS = {1: nn.ConstantPad1d, 2: nn.ConstantPad2d}


def convolution(layer: Layer) -> nn.Module:
    """A convolution. `separate_padding` goes before it."""
    window = _window(layer)
    return _CONVOLUTIONS[len(window.size)](
        layer.input[-1],
        layer.output[-1],
        window.size,
        window.stride,
        padding=_own_padding(layer),
        dilation=window.dilation,
        groups=layer.settings["groups"],
        bias=layer.settings["bias"],
    )


def max_pool(layer: Layer) -> nn.Module:
    """A max pool. `separate_padding` goes before it."""
    window = _window(layer)
    return _MAX_POOLS[len(window.size)](window.size, window.stride, _own_padding(layer))


def average_pool(layer: Layer) -> nn.Module:
    """An average pool. `separate_padding` goes before it."""
    window = _window(layer)
    counts_padding = layer.settings["count_padding"]
    pool = _AVERAGE_POOLS[len(window.size)](
        window.size, window.stride, _own_padding(layer), count_include_pad=counts_padding
    )
    if counts_padding or _pads_itself(layer):
        return pool
    return PoolIgnoringPadding(layer, pool)


class PoolIgnoringPadding(nn.Module):
    """An average pool that leaves out the zeros which a separate module has added."""

    def __init__(self, layer: Layer, pool: nn.Module) -> None:
        super().__init__()
        self.pool = pool
        (pad,) = separate_padding(layer)
        ones = torch.ones(1, *layer.input[:-1])
        self.register_buffer("unpadded_shares", pool(pad(ones)))

    def forward(self, x: Tensor) -> Tensor:
        """Divide each window's mean by the share of it that is not padding."""
        return self.pool(x) / self.unpadded_shares


def separate_padding(layer: Layer) -> list[nn.Module]:
    """A module that pads the layer's input, if the layer's own module cannot."""
    if layer.window is None or _pads_itself(layer):
        return []
    pads = layer.window.pads
    last_axis_first = tuple(width for pair in reversed(pads) for width in pair)
    value = -math.inf if layer.type in ("max_pool", "max_pool1d") else 0.0
    return [_PADS[len(pads)](last_axis_first, value)]


def _pads_itself(layer: Layer) -> bool:
    """PyTorch's modules pad both sides alike, and its pools by at most half of their window."""
    window = _window(layer)
    is_pool = layer.type not in ("conv1d", "conv2d")
    for size, (before, after) in zip(window.size, window.pads, strict=True):
        if before != after or (is_pool and before > size // 2):
            return False
    return True


def _own_padding(layer: Layer) -> tuple[int, ...] | int:
    if not _pads_itself(layer):
        return 0
    return tuple(before for before, _ in _window(layer).pads)


def _window(layer: Layer) -> Window:
    assert layer.window is not None
    return layer.window


class GlobalAveragePool(nn.Module):
    """Reduces an image or a sequence to one value for each channel."""

    def forward(self, x: Tensor) -> Tensor:
        """Average over the height and the width, or over the length."""
        return x.mean((2, 3)) if x.dim() == 4 else x.mean(1)
