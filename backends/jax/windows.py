"""The convolutions and pools, on images and on sequences."""

import math
from functools import partial
from typing import Any

import numpy as np

import jax.numpy as jnp
from harness.worker import Layer
from harness.worker.folding import Fold, fold_channels_last
from jax import lax

from .activations import activate
from .forward_pass import ForwardPass, Tensor

# The axes of each convolution's input, kernel and output.
CONVOLUTION_LAYOUTS = {"conv1d": ("NWC", "WIO", "NWC"), "conv2d": ("NHWC", "HWIO", "NHWC")}


def convolution(run: ForwardPass, layer: Layer, x: Tensor) -> Tensor:
    """Convolve, and add the bias."""
    assert layer.window is not None
    convolved = lax.conv_general_dilated(
        x,
        run.tensor(layer, "kernel"),
        layer.window.stride,
        layer.window.pads,
        rhs_dilation=layer.window.dilation,
        dimension_numbers=CONVOLUTION_LAYOUTS[layer.type],
        feature_group_count=layer.settings["groups"],
    )
    return run.add_bias(layer, convolved)


def folded_convolution(run: ForwardPass, fold: Fold, x: Tensor) -> Tensor:
    """A convolution, its activation and the pool after it, as one matrix product."""
    kernel = run.tensor(fold, "kernel")
    bias = run.tensor(fold, "bias")
    return fold_channels_last(jnp, fold, x, kernel, bias, partial(activate, fold.conv))


def average_pool(run: ForwardPass, layer: Layer, x: Tensor) -> Tensor:
    """The mean of each window, with or without its padding."""
    assert layer.window is not None
    sums = _reduce_windows(layer, x, 0.0, lax.add)
    if layer.settings["count_padding"] or not np.any(layer.window.pads):
        return sums / math.prod(layer.window.size)
    ones = jnp.ones((1, *layer.input[:-1], 1))
    return sums / _reduce_windows(layer, ones, 0.0, lax.add)


def max_pool(run: ForwardPass, layer: Layer, x: Tensor) -> Tensor:
    """The largest value of each window."""
    return _reduce_windows(layer, x, -jnp.inf, lax.max)


def _reduce_windows(layer: Layer, x: Tensor, start: float, combine: Any) -> Tensor:
    """Combine each window's values. The padding holds `start`."""
    assert layer.window is not None
    size = (1, *layer.window.size, 1)
    stride = (1, *layer.window.stride, 1)
    pads = ((0, 0), *layer.window.pads, (0, 0))
    return lax.reduce_window(x, start, combine, size, stride, pads)
