"""A convolution and the pool after it as one matrix product, for any backend's tuned mode.

Kernels waste most of their vector width on a convolution with few channels. Cut the image into
blocks the size of the pool's window instead, and compute all of a block's outputs at once: the
product gets wider in both directions, there are fewer patches to copy, and pooling becomes a
reduction over columns.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from harness.worker.graph import Array, Layer

# The most values in a convolution's window, over all its channels, for which folding pays.
# Beyond it, the frameworks' own kernels do well.
MAX_PATCH = 200

FOLD = "fold"  # the `type` of a Fold


class Margin(NamedTuple):
    """How one axis of the image is cropped and padded to a whole number of blocks."""

    before: int  # zeros in front of the pixels
    used: int  # pixels that are kept; those after them reach no output
    after: int  # zeros behind the pixels


@dataclass(frozen=True, kw_only=True)
class Fold(Layer):
    """A convolution and the pool that follows it, as one layer.

    It has the convolution's input and tensors, and the pool's name, output and activation.
    """

    conv: Layer
    pool: Layer

    def key(self, part: str) -> str:
        """The key, in the weights, of one of the convolution's tensors."""
        return self.conv.key(part)

    @property
    def span(self) -> int:
        """How many blocks wide the input is that one block of outputs sees."""
        return math.ceil((self.conv.size - 1) / self.pool.size) + 1

    @property
    def blocks(self) -> tuple[int, int]:
        """The padded input's height and width, in blocks."""
        height, width, _ = self.pool.output
        return height + self.span - 1, width + self.span - 1

    @property
    def margins(self) -> list[Margin]:
        """The margin of the image's height, and then of its width."""
        margins = []
        for axis, blocks in enumerate(self.blocks):
            padded_length = blocks * self.pool.size
            before = self.conv.pads[axis][0]
            used = min(self.conv.input[axis], padded_length - before)
            margins.append(Margin(before, used, after=padded_length - before - used))
        return margins

    @property
    def spreader(self) -> Array:
        """A matrix of zeros and ones that spreads the kernel over all the outputs of a block.

        It has a column for each tap (position) of the kernel, and a row for each (block row, block
        column, row in block, column in block, output in block). An entry is 1 where that output
        multiplies that input pixel by that tap.
        """
        block, within, output, tap = np.ogrid[
            : self.span, : self.pool.size, : self.pool.size, : self.conv.size
        ]
        pixel = block * self.pool.size + within
        along_one_axis = (pixel - output == tap).astype(np.float32)
        along_both_axes = np.einsum("aiok,bjpl->abijopkl", along_one_axis, along_one_axis)
        return along_both_axes.reshape(-1, self.conv.size**2)


def with_folds(layers: Sequence[Layer], *, enabled: bool = True) -> list[Layer]:
    """The layers, with a Fold in place of each pair that is worth folding."""
    if not enabled:
        return list(layers)
    named = {name for layer in layers for name in layer.inputs}
    folded = list(layers[:1])
    for layer in layers[1:]:
        previous = folded[-1]
        # A fold keeps nothing of its convolution's output, so only the pool may need that.
        is_only_user = not layer.inputs and previous.name not in named
        if is_only_user and _is_worth_folding(previous, layer):
            folded[-1] = _fold(previous, layer)
        else:
            folded.append(layer)
    return folded


def count_folds(layers: Sequence[Layer]) -> int:
    """How many pairs of these layers are worth folding, not counting those inside blocks."""
    return sum(isinstance(item, Fold) for item in with_folds(layers))


def fold_channels_last(
    ops: Any, fold: Fold, x: Any, kernel: Any, bias: Any, activate: Callable[[Any], Any]
) -> Any:
    """Apply the convolution, its activation `activate`, and the pool, to NHWC images.

    `ops` is a module of NumPy-like operators, such as jax.numpy. The pool's own activation is left
    to the caller.
    """
    area = fold.pool.size**2
    patches = _patches(ops, fold, x)
    matrix = _block_kernel(ops, fold, kernel)
    convolved = activate(ops.matmul(patches, matrix) + ops.tile(bias, (area,)))
    pooled = _POOLS[fold.pool.type](ops, fold.pool, convolved)
    return ops.reshape(pooled, (-1, *fold.pool.output))


def _patches(ops: Any, fold: Fold, x: Any) -> Any:
    """A matrix with a row for each block of outputs, which holds all the pixels that it sees."""
    size = fold.pool.size
    channels = fold.conv.input[-1]
    block_values = size**2 * channels
    blocks_down, blocks_across = fold.blocks
    height, width, _ = fold.pool.output
    rows, columns = fold.margins

    x = x[:, : rows.used, : columns.used]
    x = ops.pad(x, ((0, 0), (rows.before, rows.after), (columns.before, columns.after), (0, 0)))

    # Move each block's pixels into the last axis.
    x = ops.reshape(x, (-1, blocks_down, size, blocks_across, size * channels))
    x = ops.transpose(x, (0, 1, 3, 2, 4))
    x = ops.reshape(x, (-1, blocks_down, blocks_across, block_values))

    neighbours = []
    for down in range(fold.span):
        for across in range(fold.span):
            neighbours.append(x[:, down : down + height, across : across + width])
    patches = ops.concatenate(neighbours, axis=-1)
    return ops.reshape(patches, (-1, len(neighbours) * block_values))


def _block_kernel(ops: Any, fold: Fold, kernel: Any) -> Any:
    """The kernel as a matrix from one patch to every filter at every output of the block."""
    area = fold.pool.size**2
    channels = fold.conv.input[-1]
    filters = fold.pool.output[-1]
    matrix = ops.matmul(fold.spreader, ops.reshape(kernel, (-1, channels * filters)))
    matrix = ops.reshape(matrix, (-1, area, channels, filters))
    matrix = ops.transpose(matrix, (0, 2, 1, 3))
    return ops.reshape(matrix, (-1, area * filters))


def _average_columns(ops: Any, pool: Layer, convolved: Any) -> Any:
    area = pool.size**2
    filters = pool.output[-1]
    averaging = np.tile(np.eye(filters, dtype=np.float32) / area, (area, 1))
    return ops.matmul(convolved, averaging)


def _largest_columns(ops: Any, pool: Layer, convolved: Any) -> Any:
    area = pool.size**2
    filters = pool.output[-1]
    # max() would share the gradient among equal values. It must all go to the first of them.
    largest = convolved[:, :filters]
    for start in range(filters, area * filters, filters):
        candidate = convolved[:, start : start + filters]
        largest = ops.where(candidate > largest, candidate, largest)
    return largest


# The pools that can be folded. Each reduces rows in which one block's outputs lie side by side.
_POOLS = {"avg_pool": _average_columns, "max_pool": _largest_columns}


def _is_worth_folding(conv: Layer, pool: Layer) -> bool:
    if conv.type != "conv2d" or pool.type not in _POOLS:
        return False
    # A fold knows only plain square windows: no groups, dilation, missing bias and so on.
    if conv.features or pool.features:
        return False
    # A fold activates a whole block's outputs side by side, and a softmax would mix them.
    if conv.activation == "softmax":
        return False
    pool_tiles_image = conv.stride == 1 and pool.size == pool.stride == 2
    patch_values = conv.size**2 * conv.input[-1]
    return pool_tiles_image and patch_values <= MAX_PATCH


def _fold(conv: Layer, pool: Layer) -> Fold:
    return Fold(
        type=FOLD,
        name=pool.name,
        input=conv.input,
        output=pool.output,
        activation=pool.activation,
        slope=pool.slope,
        inputs=conv.inputs,
        specs=conv.specs,
        conv=conv,
        pool=pool,
    )
