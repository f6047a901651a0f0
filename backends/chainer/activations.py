"""The activations, from Chainer's functions."""

import math
from collections.abc import Callable
from functools import partial

import chainer.functions as F
from harness.worker import Layer

from .layout import Function, Variable


def activation_of(layer: Layer) -> Function:
    """The layer's activation, or the identity if it has none."""
    if layer.activation is None:
        return lambda x: x
    return ACTIVATIONS[layer.activation](layer)


def _gelu_tanh(x: Variable) -> Variable:
    inner = math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)
    return 0.5 * x * (1 + F.tanh(inner))


def _hard_sigmoid(x: Variable) -> Variable:
    # Chainer's own hard_sigmoid has the slope 1/5.
    return F.relu6(x + 3) / 6


ACTIVATIONS: dict[str, Callable[[Layer], Function]] = {
    "relu": lambda layer: F.relu,
    # At exactly zero, Chainer's own leaky_relu has the gradient 1 rather than the slope.
    "leaky_relu": lambda layer: lambda x: layer.slope * x + (1 - layer.slope) * F.relu(x),
    "tanh": lambda layer: F.tanh,
    "sigmoid": lambda layer: F.sigmoid,
    "gelu": lambda layer: lambda x: 0.5 * x * (1 + F.erf(x * math.sqrt(0.5))),
    "gelu_tanh": lambda layer: _gelu_tanh,
    "silu": lambda layer: lambda x: x * F.sigmoid(x),
    "relu6": lambda layer: F.relu6,
    "hard_sigmoid": lambda layer: _hard_sigmoid,
    "hard_swish": lambda layer: lambda x: x * _hard_sigmoid(x),
    "elu": lambda layer: F.elu,
    "softmax": lambda layer: partial(F.softmax, axis=1 if len(layer.output) == 3 else -1),
}
