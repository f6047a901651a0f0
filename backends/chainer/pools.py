"""The pools over a window, on images and on sequences.

Their padding is added beforehand, since Chainer's pools pad both sides alike.
"""

from functools import partial

import numpy as np

import chainer.functions as F
from harness.worker import Layer

from .layout import Function, with_channels_second


def max_pool(layer: Layer) -> Function:
    """The layer's max pool."""
    pooling = F.max_pooling_2d if len(layer.input) == 3 else F.max_pooling_1d
    pool = _over_window(layer, partial(pooling, cover_all=False), fill=-np.inf)
    return _in_layout(layer, pool)


def average_pool(layer: Layer) -> Function:
    """The layer's average pool."""
    pooling = F.average_pooling_2d if len(layer.input) == 3 else F.average_pooling_1d
    pool = _over_window(layer, pooling, fill=0)
    if layer.settings["count_padding"] or not np.any(layer.pads):
        return _in_layout(layer, pool)
    # Pooling ones gives the share of each window that is not padding.
    shares = pool(np.ones((1, 1, *layer.input[:-1]), np.float32)).array
    return _in_layout(layer, lambda x: pool(x) / shares)


def _over_window(layer: Layer, pooling: Function, fill: float) -> Function:
    assert layer.window is not None
    geometry = {"ksize": layer.window.size, "stride": layer.window.stride}
    pool = partial(pooling, **geometry)
    pads = [(0, 0), (0, 0), *layer.window.pads]
    if not np.any(pads):
        return pool
    return lambda x: pool(F.pad(x, pads, "constant", constant_values=fill))


def _in_layout(layer: Layer, pool: Function) -> Function:
    return pool if len(layer.input) == 3 else partial(with_channels_second, pool)
