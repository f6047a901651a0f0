"""A convolution and its pool as one matrix product. harness.worker.folding explains the idea.

Here the batch is the innermost axis, since NumPy copies quickly only in long runs.
"""

from collections.abc import Callable
from typing import Any

import chainer.functions as F
from harness.worker.folding import Fold

Variable = Any


def folded_convolution(
    fold: Fold,
    x: Variable,
    kernel: Variable,
    bias: Variable,
    activate: Callable[[Variable], Variable],
) -> Variable:
    size, span, (down, across), (height, width, filters) = (
        fold.pool.size,
        fold.span,
        fold.blocks,
        fold.pool.output,
    )
    batch, channels, area = len(x), fold.conv.input[-1], size**2
    (top, rows, bottom), (left, columns, right) = fold.margins
    if (rows, columns) != x.shape[2:]:
        x = F.get_item(x, (..., slice(rows), slice(columns)))
    x = F.pad(
        F.transpose(x, (1, 2, 3, 0)), ((0, 0), (top, bottom), (left, right), (0, 0)), "constant"
    )
    x = F.transpose(F.reshape(x, (channels, down, size, across, size, batch)), (0, 2, 4, 1, 3, 5))
    # With width and batch merged, a step to the next block is a dilation by the batch's size.
    patches = F.im2col(
        F.reshape(x, (1, channels * area, down, across * batch)), span, dilate=(1, batch)
    )

    spread = F.matmul(F.reshape(kernel, (filters * channels, -1)), fold.spreader, transb=True)
    matrix = F.transpose(
        F.reshape(spread, (filters, channels, span**2, area, area)), (4, 0, 1, 3, 2)
    )
    y = F.matmul(
        F.reshape(matrix, (area * filters, -1)), F.reshape(patches, (channels * area * span**2, -1))
    )
    y = activate(F.reshape(y, (area, filters, -1)) + F.reshape(bias, (1, filters, 1)))

    if fold.pool.type == "avg_pool":
        pooled = F.sum(y, axis=0) * (1 / area)
    else:
        pooled, *rivals = F.separate(y)
        for rival in rivals:  # F.maximum gives a tie's gradient to its first argument
            pooled = F.maximum(pooled, rival)
    return F.transpose(F.reshape(pooled, (filters, height, width, batch)), (3, 0, 1, 2))
