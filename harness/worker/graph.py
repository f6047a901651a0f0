"""A model as a backend is given it: a graph of layers, each with its shapes and tensors."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeVar

from numpy.typing import NDArray

Array = NDArray[Any]
Weights = dict[str, Array]
Shape = tuple[int, ...]
Pads = tuple[tuple[int, int], tuple[int, int]]  # (top, bottom), (left, right)
T = TypeVar("T")

INPUT = "input"  # the name of what enters a list of layers


@dataclass(frozen=True)
class TensorSpec:
    """One of a layer's tensors: its place in the weights, its layout and its role."""

    key: str  # in the weights, such as "2.0.kernel"
    part: str  # within its layer, such as "kernel"
    shape: Shape
    axes: tuple[str, ...]  # a name for each, such as "height", "width", "in" and "out"
    initial: Literal["random", "zeros", "ones"]
    trained: bool = True  # False: it is frozen, or the layer updates it itself
    is_matrix: bool = False  # a kernel or a table, rather than a bias, a scale or a constant

    @property
    def size(self) -> int:
        """How many values it has."""
        return math.prod(self.shape)


@dataclass(frozen=True)
class Window:
    """A convolution's or a pool's window. Each field has an entry for each axis but the last."""

    size: tuple[int, ...]
    stride: tuple[int, ...]
    dilation: tuple[int, ...]
    pads: tuple[tuple[int, int], ...]  # before and after


@dataclass(frozen=True)
class Layer:
    """A layer with every default and shape worked out.

    Shapes are those of one row. Images are height, width, channels, and sequences are length,
    channels.
    """

    type: str
    name: str  # its index in the task's layers; "2.0" is the first inside layer 2
    input: Shape  # of its first input
    output: Shape
    activation: str | None = None
    # The first entries of `window`, which say it all for a square one on an image.
    size: int = 1
    stride: int = 1
    pads: Pads = ((0, 0), (0, 0))
    rate: float = 0.0  # the share that dropout drops
    epsilon: float = 1e-5  # added to a norm's variance
    momentum: float = 0.9  # batch norm's weight on the old statistic
    slope: float = 0.01  # leaky_relu's, at zero and below
    layers: tuple[Layer, ...] = ()
    shortcut: tuple[Layer, ...] = ()  # a residual block's, if it has one
    # The names of earlier layers in the same list, or INPUT. With none, it follows the last one.
    inputs: tuple[str, ...] = ()
    window: Window | None = None
    specs: tuple[TensorSpec, ...] = ()
    tied: TensorSpec | None = None  # an earlier layer's matrix, which serves as this one's kernel
    frozen: bool = False  # none of its tensors ever changes
    features: tuple[str, ...] = ()  # what a backend must declare for it, besides its type
    flops: int = 0  # of its own products, in one row's forward pass; a multiply-add counts as two
    # The keys of a kind of layer that have no field above.
    settings: dict[str, Any] = field(default_factory=dict, hash=False)

    @property
    def tensors(self) -> dict[str, Shape]:
        """The shape of each of this layer's own tensors, by its key in the weights."""
        return {spec.key: spec.shape for spec in self.specs}

    @property
    def parameters(self) -> int:
        """How many values of its own an optimizer trains."""
        return sum(spec.size for spec in self.specs if spec.trained)

    def key(self, part: str) -> str:
        """The key, in the weights, of one of this layer's tensors."""
        return f"{self.name}.{part}"


def shape_text(shape: Shape) -> str:
    """A shape as messages write it, such as 28×28×1."""
    return "×".join(map(str, shape))


def walk(layers: Sequence[Layer]) -> Iterator[Layer]:
    """Every layer, those inside blocks included."""
    for layer in layers:
        yield layer
        yield from walk(layer.layers)
        yield from walk(layer.shortcut)


def map_layers(layers: Sequence[Layer], change: Callable[[Layer], Layer]) -> tuple[Layer, ...]:
    """The same model, with `change` applied to every layer."""
    changed = []
    for layer in layers:
        inner = map_layers(layer.layers, change)
        shortcut = map_layers(layer.shortcut, change)
        changed.append(change(replace(layer, layers=inner, shortcut=shortcut)))
    return tuple(changed)


def tensor_specs(layers: Sequence[Layer]) -> list[TensorSpec]:
    """Every tensor of the model, in the layers' order."""
    return [spec for layer in walk(layers) for spec in layer.specs]


def run_graph(layers: Sequence[Layer], x: T, apply: Callable[..., T]) -> T:
    """Pass `x` through the layers, by calling `apply(layer, *inputs)` for each in turn."""
    named = {name for layer in layers for name in layer.inputs}
    kept = {INPUT: x}
    for layer in layers:
        inputs = [kept[name] for name in layer.inputs] or [x]
        x = apply(layer, *inputs)
        if layer.name in named:
            kept[layer.name] = x
    return x
