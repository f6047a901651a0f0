"""A convolution and the pool after it as one matrix product, for any backend's tuned mode.

Kernels waste most of their vector width on a convolution with few channels. Cut the image into blocks the size of the
pool's window instead, and compute all of a block's outputs at once: the product gets wider in both directions, there
are fewer patches to copy, and pooling becomes a reduction over columns.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from harness.worker.contract import Array, Layer

MAX_PATCH = (
    200  # values in the convolution's window; beyond it, the frameworks' own kernels do well
)


@dataclass(frozen=True)
class Fold:
    conv: Layer
    pool: Layer

    @property
    def span(self) -> int:
        """How many blocks wide the input is that one block of outputs sees."""
        return math.ceil((self.conv.size - 1) / self.pool.size) + 1

    @property
    def blocks(self) -> tuple[int, int]:
        """The padded input's height and width, in blocks."""
        return self.pool.output[0] + self.span - 1, self.pool.output[1] + self.span - 1

    @property
    def margins(self) -> list[tuple[int, int, int]]:
        """For height and width: the zeros before, the pixels that are used, and the zeros after."""
        margins = []
        for blocks, length, (before, _) in zip(
            self.blocks, self.conv.input, self.conv.pads, strict=False
        ):
            used = min(length, blocks * self.pool.size - before)
            margins.append((before, used, blocks * self.pool.size - before - used))
        return margins

    @property
    def spreader(self) -> Array:
        """Zeros and ones that copy each of the kernel's taps to its place for each output of a block.

        Its axes are (block row, block column, row in block, column in block, output in block) by tap.
        """
        block, within, output, tap = np.ogrid[
            : self.span, : self.pool.size, : self.pool.size, : self.conv.size
        ]
        hits = (block * self.pool.size + within - output == tap).astype(np.float32)
        return np.einsum("aiok,bjpl->abijopkl", hits, hits).reshape(-1, self.conv.size**2)


def with_folds(layers: Sequence[Layer], *, enabled: bool = True) -> Iterator[Layer | Fold]:
    """The layers, with each pair that is worth folding as one item."""
    rest = list(layers)
    while rest:
        layer = rest.pop(0)
        yield (
            Fold(layer, rest.pop(0))
            if enabled and rest and _is_worth_folding(layer, rest[0])
            else layer
        )


def count_folds(layers: Sequence[Layer]) -> int:
    return sum(isinstance(item, Fold) for item in with_folds(layers))


def fold_channels_last(
    ops: Any, fold: Fold, x: Any, kernel: Any, bias: Any, activate: Callable[[Any], Any]
) -> Any:
    """Both layers, up to the pool's own activation, by the operators of `ops`, a module such as jax.numpy."""
    size, (down, across), (height, width, filters) = fold.pool.size, fold.blocks, fold.pool.output
    channels, area = fold.conv.input[-1], size**2
    (top, rows, bottom), (left, columns, right) = fold.margins
    x = ops.pad(x[:, :rows, :columns], ((0, 0), (top, bottom), (left, right), (0, 0)))
    x = ops.transpose(ops.reshape(x, (-1, down, size, across, size * channels)), (0, 1, 3, 2, 4))
    x = ops.reshape(x, (-1, down, across, area * channels))
    shifts = [
        x[:, i : i + height, j : j + width] for i in range(fold.span) for j in range(fold.span)
    ]
    patches = ops.reshape(ops.concatenate(shifts, axis=-1), (-1, len(shifts) * area * channels))

    spread = ops.matmul(fold.spreader, ops.reshape(kernel, (-1, channels * filters)))
    matrix = ops.transpose(ops.reshape(spread, (-1, area, channels, filters)), (0, 2, 1, 3))
    y = activate(
        ops.matmul(patches, ops.reshape(matrix, (-1, area * filters))) + ops.tile(bias, (area,))
    )

    if fold.pool.type == "avg_pool":
        pooled = ops.matmul(y, np.tile(np.eye(filters, dtype=np.float32) / area, (area, 1)))
    else:
        pooled = y[:, :filters]
        for start in range(
            filters, area * filters, filters
        ):  # not max(), which shares a tie's gradient
            rival = y[:, start : start + filters]
            pooled = ops.where(rival > pooled, rival, pooled)
    return ops.reshape(pooled, (-1, height, width, filters))


def _is_worth_folding(conv: Layer, pool: Layer) -> bool:
    is_pair = conv.type == "conv2d" and pool.type in ("avg_pool", "max_pool")
    tiles = conv.stride == 1 and pool.size == pool.stride == 2
    return is_pair and tiles and conv.size**2 * conv.input[-1] <= MAX_PATCH
