"""The model as Chainer links and functions, on NCHW images."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import chainer
import chainer.functions as F
import chainer.links as L
from harness.worker import Array, Layer, Weights
from harness.worker.folding import Fold, with_folds

from .folded import folded_convolution

Variable = Any
Function = Callable[[Variable], Variable]
_ATTRIBUTES = {
    "kernel": ["W"],
    "scale": ["gamma"],
    "bias": ["b", "beta"],
    "mean": ["avg_mean"],
    "variance": ["avg_var"],
}


def build_model(layers: Sequence[Layer], *, fold: bool) -> chainer.Sequential:
    stack = []
    for item in with_folds(layers, enabled=fold):
        owner, last = (item.conv, item.pool) if isinstance(item, Fold) else (item, item)
        stack.append(FoldedConvolution(item) if isinstance(item, Fold) else LAYERS[item.type](item))
        if owner.tensors:
            stack[-1].layer = owner
        if last.activation:
            stack.append(_activation(last))
    return chainer.Sequential(*stack)


def neutral_arrays(model: chainer.Link) -> Weights:
    """Views of the model's arrays, with the harness's keys and axes."""
    arrays = {}
    for link in model.links():
        for key in link.layer.tensors if hasattr(link, "layer") else ():
            held = next(
                getattr(link, name)
                for name in _ATTRIBUTES[key.rpartition(".")[2]]
                if hasattr(link, name)
            )
            array = chainer.as_array(held)
            arrays[key] = array.transpose(2, 3, 1, 0) if array.ndim == 4 else array.T
    return arrays


def channels_first(x: Array) -> Array:
    return x.transpose(0, 3, 1, 2) if x.ndim == 4 else x


def _activation(layer: Layer) -> Function:
    functions: dict[str | None, Function] = {
        None: lambda x: x,
        "relu": F.relu,
        # Chainer's own has the slope 1 at zero.
        "leaky_relu": lambda x: layer.slope * x + (1 - layer.slope) * F.relu(x),
        "tanh": F.tanh,
        "sigmoid": F.sigmoid,
        "gelu": lambda x: 0.5 * x * (1 + F.erf(x * math.sqrt(0.5))),
    }
    return functions[layer.activation]


class Convolution(L.Convolution2D):
    """Chainer pads both sides alike, so an odd pixel is added beforehand."""

    def __init__(self, layer: Layer) -> None:
        evenly = [before for before, _ in layer.pads]
        super().__init__(
            layer.input[-1], layer.output[-1], layer.size, layer.stride, tuple(evenly), initialW=0
        )
        self.odd = [(0, after - before) for before, after in layer.pads]

    def forward(self, x: Variable) -> Variable:
        return super().forward(
            F.pad(x, [(0, 0), (0, 0), *self.odd], "constant") if any(map(any, self.odd)) else x
        )


class FoldedConvolution(Convolution):
    def __init__(self, fold: Fold) -> None:
        super().__init__(fold.conv)
        self.fold = fold

    def forward(self, x: Variable) -> Variable:
        return folded_convolution(self.fold, x, self.W, self.b, _activation(self.fold.conv))


class BatchNorm(L.BatchNormalization):
    """Chainer's own keeps the unbiased variance."""

    def forward(self, x: Variable) -> Variable:
        if not chainer.config.train:
            return super().forward(x)
        count = x.size // x.shape[1]
        unbias = count / max(count - 1, 1)
        self.avg_var *= unbias
        y = super().forward(x)
        self.avg_var /= unbias
        return y


class LayerNorm(L.LayerNormalization):
    """Chainer's own takes only flat rows."""

    def forward(self, x: Variable) -> Variable:
        if x.ndim == 2:
            return super().forward(x)
        pixels = F.transpose(x, (0, 2, 3, 1))
        normal = super().forward(F.reshape(pixels, (-1, x.shape[1])))
        return F.transpose(F.reshape(normal, pixels.shape), (0, 3, 1, 2))


class Residual(chainer.ChainList):
    def forward(self, x: Variable) -> Variable:
        return x + self[0](x)


def _flatten(x: Variable) -> Variable:
    return F.reshape(F.transpose(x, (0, 2, 3, 1)) if x.ndim == 4 else x, (len(x), -1))


LAYERS: dict[str, Callable[[Layer], Any]] = {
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
}
