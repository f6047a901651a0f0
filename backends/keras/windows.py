"""The convolutions and pools, on images and on sequences."""

import functools
import math
from dataclasses import replace

import numpy as np

from harness.worker import Array, Layer, Window
from harness.worker.folding import Fold, fold_channels_last
from harness.worker.graph import Shape
from keras import layers, ops

from .activations import activation_of
from .tensors import Tensor, Tensors

# Keras's layers, by the number of axes that the window slides along.
_CONVOLUTION = {1: layers.Conv1D, 2: layers.Conv2D}
_DEPTHWISE = {1: layers.DepthwiseConv1D, 2: layers.DepthwiseConv2D}
_AVERAGE_POOL = {1: layers.AveragePooling1D, 2: layers.AveragePooling2D}
_MAX_POOL = {1: layers.MaxPooling1D, 2: layers.MaxPooling2D}
_GLOBAL_POOL = {1: layers.GlobalAveragePooling1D, 2: layers.GlobalAveragePooling2D}


class FoldedConv2D(layers.Conv2D):
    """A convolution, its activation and its pool in one layer. See harness.worker.folding."""

    def __init__(self, fold: Fold) -> None:
        conv = fold.conv
        options = {"activation": activation_of(conv), "kernel_initializer": "zeros"}
        super().__init__(conv.output[-1], conv.size, padding="same", **options)
        self.fold = fold

    def call(self, x: Tensor) -> Tensor:
        """Convolve, activate and pool."""
        return fold_channels_last(ops, self.fold, x, self.kernel, self.bias, self.activation)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        """The shape after the pool, rather than after the convolution."""
        return (input_shape[0], *self.fold.pool.output)


def convolution(tensors: Tensors, layer: Layer, x: Tensor) -> Tensor:
    """Apply a convolution and its activation."""
    window = _window(layer)
    if max(window.stride) == 1 or max(window.dilation) == 1:
        return _convolve(tensors, layer, window, x)
    # Keras refuses a stride together with a dilation. So compute every place, and keep some.
    everywhere = _convolve(tensors, layer, replace(window, stride=(1,) * len(window.stride)), x)
    return everywhere[(slice(None), *(slice(None, None, step) for step in window.stride))]


def max_pool(tensors: Tensors, layer: Layer, x: Tensor) -> Tensor:
    """Apply a max pool."""
    window = _window(layer)
    padding = _padding_name(layer, window)
    if padding is None:
        x = _pad(x, window, -math.inf)
    return _MAX_POOL[len(window.size)](window.size, window.stride, padding or "valid")(x)


def average_pool(tensors: Tensors, layer: Layer, x: Tensor) -> Tensor:
    """Apply an average pool."""
    window = _window(layer)
    pool = functools.partial(_AVERAGE_POOL[len(window.size)], window.size, window.stride)
    padding = _padding_name(layer, window)
    counts_padding = layer.settings["count_padding"]
    # Keras never counts the padding that it adds itself.
    if padding == "valid" or (padding == "same" and not counts_padding):
        return pool(padding)(x)
    means = pool("valid")(_pad(x, window, 0.0))
    return means if counts_padding else means / _unpadded_shares(layer, window)


def global_average_pool(tensors: Tensors, layer: Layer, x: Tensor) -> Tensor:
    """Average a whole image or sequence."""
    return _GLOBAL_POOL[len(layer.input) - 1]()(x)


def _window(layer: Layer) -> Window:
    assert layer.window is not None
    return layer.window


def _convolve(tensors: Tensors, layer: Layer, window: Window, x: Tensor) -> Tensor:
    padding = _padding_name(layer, window)
    if padding is None:
        x = _pad(x, window, 0.0)
    options = {
        "kernel_size": window.size,
        "strides": window.stride,
        "padding": padding or "valid",
        "dilation_rate": window.dilation,
        "activation": activation_of(layer),
        "use_bias": layer.settings["bias"],
    }
    axes = len(window.size)
    filters = layer.output[-1]
    groups = layer.settings["groups"]
    is_depthwise = groups > 1 and groups == layer.input[-1]
    # TensorFlow's depthwise kernel takes only one stride for both axes.
    if is_depthwise and len(set(window.stride)) == 1:
        made = _DEPTHWISE[axes](
            depth_multiplier=filters // groups, depthwise_initializer="zeros", **options
        )
    else:
        made = _CONVOLUTION[axes](filters, groups=groups, kernel_initializer="zeros", **options)
    return tensors.call(layer, made, x)


def _padding_name(layer: Layer, window: Window) -> str | None:
    """Keras's name for the window's padding, if it has one."""
    if not np.any(window.pads):
        return "valid"
    for axis, pads in enumerate(window.pads):
        length = layer.input[axis]
        stride = window.stride[axis]
        span = (window.size[axis] - 1) * window.dilation[axis] + 1
        total = max(0, (math.ceil(length / stride) - 1) * stride + span - length)
        if pads != (total // 2, total - total // 2):
            return None
    return "same"


def _pad(x: Tensor, window: Window, value: float) -> Tensor:
    return ops.pad(x, ((0, 0), *window.pads, (0, 0)), constant_values=value)


def _unpadded_shares(layer: Layer, window: Window) -> Array:
    """For each place of the window, the share of it that lies on the input."""
    shares = np.ones(1)
    for axis, (before, _) in enumerate(window.pads):
        starts = np.arange(layer.output[axis]) * window.stride[axis] - before
        stops = np.minimum(starts + window.size[axis], layer.input[axis])
        shares = np.multiply.outer(shares, (stops - np.maximum(starts, 0)) / window.size[axis])
    return shares[..., None].astype(np.float32)
