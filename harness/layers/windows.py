"""The geometry that convolutions and pools share."""

import math
from dataclasses import replace
from typing import Literal

from harness.layers.base import Misfit
from harness.worker.graph import Layer, Window, shape_text

# One number serves every axis. A list has one for each.
Lengths = int | list[int]
# A name, zeros on every side, or for each axis either that or a pair: before and after.
Padding = Literal["valid", "same"] | int | list[int | list[int]]

MAX_LENGTH = 10**9
ROWS_NEEDED = {
    1: "needs a sequence (length×channels)",
    2: "needs an image (height×width×channels). Use dense layers on a table",
}


def slide(
    layer: Layer, axes: int, size: Lengths, stride: Lengths, padding: Padding, dilation: Lengths = 1
) -> Layer:
    """The layer with a window slid along so many axes of its input. The channels stay."""
    if len(layer.input) != axes + 1:
        raise Misfit(ROWS_NEEDED[axes])
    *lengths, channels = layer.input
    sizes = _per_axis("window", size, axes)
    strides = _per_axis("stride", stride, axes)
    dilations = _per_axis("dilation", dilation, axes)
    spans = [(size - 1) * gap + 1 for size, gap in zip(sizes, dilations, strict=True)]
    if padding == "same":
        pads = tuple(map(_same_pads, lengths, spans, strides))
    else:
        pads = _given_pads(0 if padding == "valid" else padding, axes)

    sides = [
        (length + sum(pad) - span) // step + 1
        for length, pad, span, step in zip(lengths, pads, spans, strides, strict=True)
    ]
    if min(sides) < 1:
        raise Misfit(
            f"its window is {shape_text(tuple(spans))}. "
            "Use a smaller one, or shrink the rows less before it"
        )
    features = list(layer.features)
    if len(set(sizes)) > 1 or len(set(strides)) > 1:
        features.append("oblong")
    if not isinstance(padding, str):
        features.append("padding")
    return replace(
        layer,
        output=(*sides, channels),
        window=Window(sizes, strides, dilations, pads),
        size=sizes[0],
        stride=strides[0],
        pads=(pads[0], pads[-1]),
        features=tuple(features),
    )


def _per_axis(what: str, given: Lengths, axes: int) -> tuple[int, ...]:
    lengths = [given] * axes if isinstance(given, int) else given
    if len(lengths) != axes or not all(0 < length <= MAX_LENGTH for length in lengths):
        raise Misfit(f"its {what} is {given}. Give a number above 0, or a list of {axes} such")
    return tuple(lengths)


def _same_pads(length: int, span: int, stride: int) -> tuple[int, int]:
    """Enough zeros for an output of length / stride, rounded up. An odd one goes last."""
    total = max(0, (math.ceil(length / stride) - 1) * stride + span - length)
    return total // 2, total - total // 2


def _given_pads(given: int | list[int | list[int]], axes: int) -> tuple[tuple[int, int], ...]:
    by_axis: list[int | list[int]] = [given] * axes if isinstance(given, int) else given
    pairs = [[pad, pad] if isinstance(pad, int) else pad for pad in by_axis]
    if len(pairs) != axes or any(len(pair) != 2 or min(pair) < 0 for pair in pairs):
        raise Misfit(
            f"its padding is {given}. Give a number from 0, or a list with {axes} such numbers "
            "or [before, after] pairs"
        )
    return tuple((before, after) for before, after in pairs)
