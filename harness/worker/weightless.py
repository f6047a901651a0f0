"""The layers that only combine or rearrange values, written once for every backend."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import Any, Protocol

from harness.worker.graph import Layer

Tensor = Any


class Operators(Protocol):
    """A framework's functions, called as NumPy's are. `keras.ops` is one such namespace."""

    def reshape(self, x: Tensor, shape: tuple[int, ...], /) -> Tensor: ...
    def transpose(self, x: Tensor, axes: tuple[int, ...], /) -> Tensor: ...
    def concatenate(self, parts: list[Tensor], axis: int, /) -> Tensor: ...
    def matmul(self, left: Tensor, right: Tensor, /) -> Tensor: ...
    def mean(self, x: Tensor, axes: tuple[int, ...], /) -> Tensor: ...
    def softmax(self, x: Tensor, axis: int, /) -> Tensor: ...


def _scale(ops: Operators, layer: Layer, x: Tensor) -> Tensor:
    return x * layer.settings["factor"] + layer.settings["offset"]


def _reshape(ops: Operators, layer: Layer, x: Tensor) -> Tensor:
    return ops.reshape(x, (-1, *layer.output))


def _transpose(ops: Operators, layer: Layer, x: Tensor) -> Tensor:
    return ops.transpose(x, layer.settings["axes"])


def _slice(ops: Operators, layer: Layer, x: Tensor) -> Tensor:
    settings = layer.settings
    part = slice(settings["start"], settings["stop"], settings["step"])
    return x[(slice(None),) * settings["axis"] + (part,)]


def _matmul(ops: Operators, layer: Layer, left: Tensor, right: Tensor) -> Tensor:
    return ops.matmul(left, right)


def _softmax(ops: Operators, layer: Layer, x: Tensor) -> Tensor:
    return ops.softmax(x, layer.settings["axis"])


def _mean(ops: Operators, layer: Layer, x: Tensor) -> Tensor:
    return _reshape(ops, layer, ops.mean(x, layer.settings["axes"]))


# Each takes the operators, the layer and its inputs, with the batch first and the channels last.
# The axes in a layer's settings count the batch's.
WEIGHTLESS: dict[str, Callable[..., Tensor]] = {
    "add": lambda ops, layer, *inputs: functools.reduce(operator.add, inputs),
    "multiply": lambda ops, layer, *inputs: functools.reduce(operator.mul, inputs),
    "concatenate": lambda ops, layer, *parts: ops.concatenate([*parts], layer.settings["axis"]),
    "scale": _scale,
    "reshape": _reshape,
    "transpose": _transpose,
    "slice": _slice,
    "matmul": _matmul,
    "softmax": _softmax,
    "mean": _mean,
}
