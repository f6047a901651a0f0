"""The activations."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from harness.worker import Layer

from .forward_pass import Tensor

ACTIVATIONS: dict[str, Callable[[Layer, Tensor], Tensor]] = {
    "relu": lambda layer, x: jax.nn.relu(x),
    # At exactly zero, JAX's own leaky_relu has the gradient 1 rather than the slope.
    "leaky_relu": lambda layer, x: jnp.where(x > 0, x, layer.slope * x),
    "tanh": lambda layer, x: jnp.tanh(x),
    "sigmoid": lambda layer, x: jax.nn.sigmoid(x),
    "gelu": lambda layer, x: jax.nn.gelu(x, approximate=False),
    "gelu_tanh": lambda layer, x: jax.nn.gelu(x, approximate=True),
    "silu": lambda layer, x: jax.nn.silu(x),
    "relu6": lambda layer, x: jax.nn.relu6(x),
    "hard_sigmoid": lambda layer, x: jax.nn.hard_sigmoid(x),
    "hard_swish": lambda layer, x: jax.nn.hard_swish(x),
    "elu": lambda layer, x: jax.nn.elu(x),
    "softmax": lambda layer, x: jax.nn.softmax(x),
}


def activate(layer: Layer, x: Tensor) -> Tensor:
    """Apply the layer's activation, if it has one."""
    if layer.activation is None:
        return x
    return ACTIVATIONS[layer.activation](layer, x)
