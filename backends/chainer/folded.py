"""A convolution and its pool as one matrix product. harness.worker.folding explains the idea.

Here the batch is the innermost axis, since NumPy copies quickly only in long runs.
"""

import chainer.functions as F
from harness.worker.folding import Fold

from .layout import Function, Variable


def folded_convolution(
    fold: Fold,
    x: Variable,
    kernel: Variable,
    bias: Variable,
    activate: Function,
) -> Variable:
    """Apply the convolution, its activation `activate`, and the pool, to NCHW images."""
    batch = len(x)
    channels = fold.conv.input[-1]
    height, width, filters = fold.pool.output
    area = fold.pool.size**2

    patches = _patches(fold, x)
    matrix = _block_kernel(fold, kernel)
    y = F.matmul(matrix, F.reshape(patches, (channels * area * fold.span**2, -1)))
    y = activate(F.reshape(y, (area, filters, -1)) + F.reshape(bias, (1, filters, 1)))

    pooled = _POOLS[fold.pool.type](y)
    pooled = F.reshape(pooled, (filters, height, width, batch))
    return F.transpose(pooled, (3, 0, 1, 2))


def _average(y: Variable) -> Variable:
    return F.sum(y, axis=0) * (1 / len(y))


def _largest(y: Variable) -> Variable:
    # Between equal values the gradient must go to the first, which is what F.maximum does.
    largest, *candidates = F.separate(y)
    for candidate in candidates:
        largest = F.maximum(largest, candidate)
    return largest


# Each reduces the first axis, along which one block's outputs lie.
_POOLS = {"avg_pool": _average, "max_pool": _largest}


def _patches(fold: Fold, x: Variable) -> Variable:
    """For each block of outputs in each image, all the pixels that it sees."""
    batch = len(x)
    channels = fold.conv.input[-1]
    size = fold.pool.size
    blocks_down, blocks_across = fold.blocks
    rows, columns = fold.margins

    if (rows.used, columns.used) != x.shape[2:]:
        x = F.get_item(x, (..., slice(rows.used), slice(columns.used)))
    x = F.transpose(x, (1, 2, 3, 0))  # channels, height, width, batch
    pads = ((0, 0), (rows.before, rows.after), (columns.before, columns.after), (0, 0))
    x = F.pad(x, pads, "constant")

    # Move each block's pixels into the channels.
    x = F.reshape(x, (channels, blocks_down, size, blocks_across, size, batch))
    x = F.transpose(x, (0, 2, 4, 1, 3, 5))
    x = F.reshape(x, (1, channels * size**2, blocks_down, blocks_across * batch))
    # With width and batch merged, a step to the next block is a dilation by the batch's size.
    return F.im2col(x, fold.span, dilate=(1, batch))


def _block_kernel(fold: Fold, kernel: Variable) -> Variable:
    """The kernel as a matrix from one patch to every filter at every output of the block."""
    channels = fold.conv.input[-1]
    filters = fold.pool.output[-1]
    area = fold.pool.size**2
    matrix = F.matmul(F.reshape(kernel, (filters * channels, -1)), fold.spreader, transb=True)
    matrix = F.reshape(matrix, (filters, channels, fold.span**2, area, area))
    matrix = F.transpose(matrix, (4, 0, 1, 3, 2))
    return F.reshape(matrix, (area * filters, -1))
