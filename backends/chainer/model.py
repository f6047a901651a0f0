"""The model as Chainer links and functions."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import chainer
import chainer.functions as F
import chainer.links as L
from harness.worker import Layer, run_graph
from harness.worker.folding import FOLD, Fold, with_folds
from harness.worker.weightless import WEIGHTLESS

from .activations import activation_of
from .attention import Attention
from .dense import ChannelsLinear, TiedLinear
from .embeddings import Constant, Embedding, Positions
from .folded import folded_convolution
from .layout import Variable, with_channels_second
from .norms import BatchNorm, GroupNorm, LayerNorm, RmsNorm
from .pools import average_pool, max_pool
from .recurrent import Recurrent
from .tensors import find_places, freeze
from .weightless import weightless


def build_model(layers: Sequence[Layer], *, fold: bool) -> chainer.Link:
    """The whole model. With `fold`, a convolution and its pool become one link."""
    model = _build_list(with_folds(layers, enabled=fold))
    places = find_places(model)
    for link in model.links():
        if isinstance(link, TiedLinear):
            assert link.tied is not None
            link.shared = places[link.tied].holder
    return model


def _build_list(layers: Sequence[Layer]) -> chainer.Link:
    """The layers and their activations: a Sequential, unless a layer names its inputs."""
    if any(layer.inputs for layer in layers):
        return Graph(layers)
    stack = []
    for layer in layers:
        stack += _callables_of(layer)
    return chainer.Sequential(*stack)


def _callables_of(layer: Layer) -> list[Any]:
    """The layer's link or plain function, followed by its activation if it has one."""
    link = LAYERS[layer.type](layer)
    if layer.specs:
        link.layer = layer  # find_places finds the link's tensors here
        if layer.frozen:
            freeze(link)
    if layer.activation is None:
        return [link]
    return [link, activation_of(layer)]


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


class Residual(chainer.Chain):
    """A skip connection around a list of layers."""

    def __init__(self, layer: Layer) -> None:
        super().__init__()
        with self.init_scope():
            self.body = _build_list(layer.layers)
            self.shortcut = _build_list(layer.shortcut) if layer.shortcut else None

    def forward(self, x: Variable) -> Variable:
        """Add the layers' output to their input, or to the shortcut's output."""
        skipped = x if self.shortcut is None else self.shortcut(x)
        return skipped + self.body(x)


class UnevenPadding(chainer.Link):
    """A base for Chainer's convolutions, which pad both sides alike. It adds the rest first."""

    def __init__(self, layer: Layer) -> None:
        window = layer.window
        assert window is not None
        super().__init__(
            layer.input[-1],
            layer.output[-1],
            window.size,
            window.stride,
            pad=tuple(min(pads) for pads in window.pads),
            nobias=not layer.settings["bias"],
            initialW=0,
            dilate=window.dilation,
            groups=layer.settings["groups"],
        )
        self.extra_pads = [
            (0, after - before) if after > before else (before - after, 0)
            for before, after in window.pads
        ]
        self.has_extra_pads = any(before != after for before, after in window.pads)

    def forward(self, x: Variable) -> Variable:
        """Pad and convolve."""
        if self.has_extra_pads:
            x = F.pad(x, [(0, 0), (0, 0), *self.extra_pads], "constant")
        return super().forward(x)


class Convolution2D(UnevenPadding, L.Convolution2D):
    """A convolution over an image."""


class Convolution1D(UnevenPadding, L.Convolution1D):
    """A convolution along a sequence."""

    def forward(self, x: Variable) -> Variable:
        """Pad and convolve."""
        return with_channels_second(super().forward, x)


class FoldedConvolution(Convolution2D):
    """A convolution, its activation and its pool in one link."""

    def __init__(self, fold: Fold) -> None:
        super().__init__(fold.conv)
        self.fold = fold

    def forward(self, x: Variable) -> Variable:
        """Convolve, activate and pool."""
        return folded_convolution(self.fold, x, self.W, self.b, activation_of(self.fold.conv))


def _dense(layer: Layer) -> chainer.Link:
    if layer.tied is not None:
        return TiedLinear(layer)
    linear_type = L.Linear if len(layer.input) == 1 else ChannelsLinear
    nobias = not layer.settings["bias"]
    return linear_type(layer.input[-1], layer.output[-1], nobias, initialW=0)


def _flatten(x: Variable) -> Variable:
    if x.ndim == 4:
        x = F.transpose(x, (0, 2, 3, 1))  # the task flattens in the order height, width, channels
    return F.reshape(x, (len(x), -1))


LAYERS: dict[str, Callable[..., Any]] = {
    "dense": _dense,
    "conv2d": Convolution2D,
    "conv1d": Convolution1D,
    "avg_pool": average_pool,
    "avg_pool1d": average_pool,
    "max_pool": max_pool,
    "max_pool1d": max_pool,
    "flatten": lambda layer: _flatten,
    "global_avg_pool": lambda layer: partial(F.mean, axis=(2, 3) if len(layer.input) == 3 else 1),
    "batch_norm": BatchNorm,
    "layer_norm": lambda layer: LayerNorm(layer.input[-1], eps=layer.epsilon),
    "group_norm": lambda layer: GroupNorm(layer.settings["groups"], layer.input[-1], layer.epsilon),
    "rms_norm": RmsNorm,
    "dropout": lambda layer: partial(F.dropout, ratio=layer.rate),
    "embedding": Embedding,
    "positions": Positions,
    "constant": Constant,
    "attention": Attention,
    "lstm": Recurrent,
    "gru": Recurrent,
    "residual": Residual,
    "repeat": lambda layer: _build_list(layer.layers),
    **dict.fromkeys(WEIGHTLESS, weightless),
    FOLD: FoldedConvolution,
}
