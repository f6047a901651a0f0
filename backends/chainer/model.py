"""The model as Chainer links and functions, on NCHW images."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import chainer
import chainer.functions as F
import chainer.links as L
from harness.worker import Array, Layer, Weights, run_graph
from harness.worker.folding import FOLD, Fold, with_folds

from .folded import folded_convolution

Variable = Any
Function = Callable[[Variable], Variable]

# Chainer's names for each tensor that the harness calls something else. A link uses one of them.
_ATTRIBUTES = {
    "kernel": ["W"],
    "scale": ["gamma"],
    "bias": ["b", "beta"],
    "mean": ["avg_mean"],
    "variance": ["avg_var"],
}

# The order in which Chainer keeps whichever of these axes a tensor has.
_AXES = ("out", "in", "height", "width")


def build_model(layers: Sequence[Layer], *, fold: bool) -> chainer.Link:
    """The layers and their activations: a Sequential, unless a layer names its inputs.

    With `fold`, a convolution and its pool become one link.
    """
    layers = with_folds(layers, enabled=fold)
    if any(layer.inputs for layer in layers):
        return Graph(layers)
    stack = []
    for layer in layers:
        stack += _callables_of(layer)
    return chainer.Sequential(*stack)


def weight_views(model: chainer.Link) -> Weights:
    """Views of the model's arrays, with the harness's keys and axes."""
    views = {}
    for link in model.links():
        if not hasattr(link, "layer"):
            continue
        for spec in link.layer.specs:
            names = _ATTRIBUTES.get(spec.part, [spec.part])
            (attribute,) = (name for name in names if hasattr(link, name))
            array = chainer.as_array(getattr(link, attribute))
            stored_axes = sorted(spec.axes, key=_AXES.index)
            views[spec.key] = array.transpose([stored_axes.index(axis) for axis in spec.axes])
    return views


def channels_first(x: Array) -> Array:
    """A view of NHWC images as NCHW. Flat rows stay as they are."""
    return x.transpose(0, 3, 1, 2) if x.ndim == 4 else x


def _callables_of(layer: Layer) -> list[Any]:
    """The layer's link or plain function, followed by its activation if it has one."""
    link = LAYERS[layer.type](layer)
    if layer.specs:
        link.layer = layer  # weight_views finds the link's keys here
    if layer.activation is None:
        return [link]
    return [link, _activation(layer)]


def _activation(layer: Layer) -> Function:
    if layer.activation is None:
        return lambda x: x
    return ACTIVATIONS[layer.activation](layer)


class Graph(chainer.ChainList):
    """Layers of which some name their inputs."""

    def __init__(self, layers: Sequence[Layer]) -> None:
        super().__init__()
        self.layers = layers
        self.by_name = {layer.name: _callables_of(layer) for layer in layers}
        for first, *_ in self.by_name.values():
            if isinstance(first, chainer.Link):
                self.add_link(first)

    def forward(self, x: Variable) -> Variable:
        """Apply each layer to its inputs."""
        return run_graph(self.layers, x, self._apply_layer)

    def _apply_layer(self, layer: Layer, *inputs: Variable) -> Variable:
        first, *others = self.by_name[layer.name]
        x = first(*inputs)
        for function in others:
            x = function(x)
        return x


class Convolution(L.Convolution2D):
    """A convolution that may have one more pixel of padding after the image than before it.

    Chainer pads both sides alike, so that pixel is added beforehand.
    """

    def __init__(self, layer: Layer) -> None:
        even_pads = tuple(before for before, _ in layer.pads)
        super().__init__(
            layer.input[-1], layer.output[-1], layer.size, layer.stride, even_pads, initialW=0
        )
        self.extra_pads = [(0, after - before) for before, after in layer.pads]
        self.has_extra_pads = any(before != after for before, after in layer.pads)

    def forward(self, x: Variable) -> Variable:
        """Pad and convolve."""
        if self.has_extra_pads:
            x = F.pad(x, [(0, 0), (0, 0), *self.extra_pads], "constant")
        return super().forward(x)


class FoldedConvolution(Convolution):
    """A convolution, its activation and its pool in one link."""

    def __init__(self, fold: Fold) -> None:
        super().__init__(fold.conv)
        self.fold = fold

    def forward(self, x: Variable) -> Variable:
        """Convolve, activate and pool."""
        return folded_convolution(self.fold, x, self.W, self.b, _activation(self.fold.conv))


class BatchNorm(L.BatchNormalization):
    """Batch norm that tracks the biased variance. Chainer's own tracks the unbiased one."""

    def forward(self, x: Variable) -> Variable:
        """Normalize. While Chainer updates the running variance, it is scaled to be unbiased."""
        if not chainer.config.train:
            return super().forward(x)
        count = x.size // x.shape[1]
        correction = count / max(count - 1, 1)
        self.avg_var *= correction
        y = super().forward(x)
        self.avg_var /= correction
        return y


class LayerNorm(L.LayerNormalization):
    """Layer norm that also takes images. Chainer's own takes only flat rows."""

    def forward(self, x: Variable) -> Variable:
        """Normalize each row, or the channels of each pixel."""
        if x.ndim == 2:
            return super().forward(x)
        pixels = F.transpose(x, (0, 2, 3, 1))
        normalized = super().forward(F.reshape(pixels, (-1, x.shape[1])))
        return F.transpose(F.reshape(normalized, pixels.shape), (0, 3, 1, 2))


class Residual(chainer.ChainList):
    """A skip connection around its one child link."""

    def forward(self, x: Variable) -> Variable:
        """Add the child's output to its input."""
        return x + self[0](x)


def _flatten(x: Variable) -> Variable:
    if x.ndim == 4:
        x = F.transpose(x, (0, 2, 3, 1))  # the task flattens in the order height, width, channels
    return F.reshape(x, (len(x), -1))


LAYERS: dict[str, Callable[..., Any]] = {
    "dense": lambda layer: L.Linear(layer.input[0], layer.output[0], initialW=0),
    "conv2d": Convolution,
    "avg_pool": lambda layer: partial(F.average_pooling_2d, ksize=layer.size, stride=layer.stride),
    "max_pool": lambda layer: partial(
        F.max_pooling_2d, ksize=layer.size, stride=layer.stride, cover_all=False
    ),
    "flatten": lambda layer: _flatten,
    "global_avg_pool": lambda layer: partial(F.mean, axis=(2, 3)),
    "batch_norm": lambda layer: BatchNorm(layer.input[-1], decay=layer.momentum, eps=layer.epsilon),
    "layer_norm": lambda layer: LayerNorm(layer.input[-1], eps=layer.epsilon),
    "dropout": lambda layer: partial(F.dropout, ratio=layer.rate),
    "residual": lambda layer: Residual(build_model(layer.layers, fold=False)),
    "add": lambda layer: F.add,
    FOLD: FoldedConvolution,
}

ACTIVATIONS: dict[str, Callable[[Layer], Function]] = {
    "relu": lambda layer: F.relu,
    # At exactly zero, Chainer's own leaky_relu has the gradient 1 rather than the slope.
    "leaky_relu": lambda layer: lambda x: layer.slope * x + (1 - layer.slope) * F.relu(x),
    "tanh": lambda layer: F.tanh,
    "sigmoid": lambda layer: F.sigmoid,
    "gelu": lambda layer: lambda x: 0.5 * x * (1 + F.erf(x * math.sqrt(0.5))),
}
