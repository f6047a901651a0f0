"""The activations, which any layer may have."""

import math
from collections.abc import Callable

from harness.autodiff.primitives import elu, erf, rectify, sigmoid, softmax, tanh
from harness.autodiff.tape import Value
from harness.worker import Layer


def _relu6(x: Value) -> Value:
    return rectify(x, 0.0) - rectify(x - 6, 0.0)


def _hard_sigmoid(x: Value) -> Value:
    return _relu6(x + 3) * (1 / 6)


def _gelu_tanh(x: Value) -> Value:
    inner = (x + x * x * x * 0.044715) * math.sqrt(2 / math.pi)
    return x * (tanh(inner) + 1) * 0.5


ACTIVATIONS: dict[str, Callable[[Value, Layer], Value]] = {
    "relu": lambda x, layer: rectify(x, 0.0),
    "leaky_relu": lambda x, layer: rectify(x, layer.slope),
    "tanh": lambda x, layer: tanh(x),
    "sigmoid": lambda x, layer: sigmoid(x),
    "gelu": lambda x, layer: x * (erf(x * math.sqrt(0.5)) + 1) * 0.5,
    "gelu_tanh": lambda x, layer: _gelu_tanh(x),
    "silu": lambda x, layer: x * sigmoid(x),
    "relu6": lambda x, layer: _relu6(x),
    "hard_sigmoid": lambda x, layer: _hard_sigmoid(x),
    "hard_swish": lambda x, layer: x * _hard_sigmoid(x),
    "elu": lambda x, layer: elu(x),
    "softmax": lambda x, layer: softmax(x, -1),
}

KINKED_AT_ZERO = {"relu", "leaky_relu", "relu6"}
