"""The activations in Keras."""

from collections.abc import Callable
from typing import Any

from harness.worker import Layer
from keras import layers, ops

from .tensors import Tensor

# Each gives a layer's activation as Keras takes it: by name, or as a function.
ACTIVATIONS: dict[str, Callable[[Layer], Any]] = {
    "relu": lambda layer: "relu",
    # At exactly zero, Keras's own has the gradient 1 rather than the slope, on some engines.
    "leaky_relu": lambda layer: lambda x: ops.where(x > 0, x, layer.slope * x),
    "tanh": lambda layer: "tanh",
    "sigmoid": lambda layer: "sigmoid",
    "gelu": lambda layer: "gelu",
    "gelu_tanh": lambda layer: lambda x: ops.gelu(x, approximate=True),
    "silu": lambda layer: "silu",
    "relu6": lambda layer: "relu6",
    "hard_sigmoid": lambda layer: "hard_sigmoid",
    "hard_swish": lambda layer: "hard_silu",
    "elu": lambda layer: "elu",
    "softmax": lambda layer: "softmax",
}


def activation_of(layer: Layer) -> Any:
    """The layer's activation, for a Keras layer that takes one."""
    if layer.activation is None:
        return None
    return ACTIVATIONS[layer.activation](layer)


def activate(layer: Layer, x: Tensor) -> Tensor:
    """Apply the layer's activation as a Keras layer of its own."""
    if layer.activation is None:
        return x
    return layers.Activation(activation_of(layer))(x)
