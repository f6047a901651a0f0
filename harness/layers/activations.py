"""The activations, which any layer may have."""

import math
from collections.abc import Callable

from harness.autodiff.primitives import erf, rectify, tanh
from harness.autodiff.tape import Value
from harness.worker import Layer

ACTIVATIONS: dict[str, Callable[[Value, Layer], Value]] = {
    "relu": lambda x, layer: rectify(x, 0.0),
    "leaky_relu": lambda x, layer: rectify(x, layer.slope),
    "tanh": lambda x, layer: tanh(x),
    "sigmoid": lambda x, layer: (tanh(x * 0.5) + 1) * 0.5,
    "gelu": lambda x, layer: x * (erf(x * math.sqrt(0.5)) + 1) * 0.5,
}

KINKED_AT_ZERO = {"relu", "leaky_relu"}
