"""The geometry that the layers on images share."""

import math
from dataclasses import replace

from harness.layers.base import Misfit
from harness.worker import Layer


def require_image(layer: Layer) -> None:
    """Refuse rows that are not images."""
    if len(layer.input) != 3:
        raise Misfit("needs an image (height×width×channels). Use dense layers on a table")


def slide(layer: Layer, size: int, stride: int, *, same: bool = False) -> Layer:
    """The layer with a square window slid over its input. `same` pads, the odd pixel last."""
    require_image(layer)
    *lengths, channels = layer.input
    pads = []
    sides = []
    for length in lengths:
        covered = (math.ceil(length / stride) - 1) * stride + size
        padding = max(0, covered - length) if same else 0
        pads.append((padding // 2, padding - padding // 2))
        sides.append((length + padding - size) // stride + 1)
    if min(sides) < 1:
        raise Misfit(
            f"its window is {size}×{size}. Use a smaller one, or shrink the image less before it"
        )
    output = (*sides, channels)
    return replace(layer, output=output, size=size, stride=stride, pads=(pads[0], pads[1]))
