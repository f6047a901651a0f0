"""The model and the loss, as pure functions of a dict of arrays."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import optax

import jax
import jax.numpy as jnp
from harness.worker import Layer, run_graph
from harness.worker.folding import FOLD, Fold, fold_channels_last
from jax import lax

Tensor = Any
Tensors = dict[str, Tensor]


@dataclass
class ForwardPass:
    """What the layers read during one forward pass, and what they leave for the next."""

    tensors: Tensors
    training: bool
    key: Tensor = None  # dropout's random key
    statistics: Tensors = field(default_factory=dict)  # batch norm's new means and variances

    def tensor(self, layer: Layer, part: str) -> Tensor:
        """One of the layer's own tensors."""
        return self.tensors[layer.key(part)]


def forward(layers: Sequence[Layer], x: Tensor, run: ForwardPass) -> Tensor:
    """Apply the layers and their activations."""

    def apply(layer: Layer, *inputs: Tensor) -> Tensor:
        return _activate(layer, LAYERS[layer.type](run, layer, *inputs))

    return run_graph(layers, x, apply)


def _activate(layer: Layer, x: Tensor) -> Tensor:
    if layer.activation is None:
        return x
    return ACTIVATIONS[layer.activation](layer, x)


def _dense(run: ForwardPass, layer: Layer, x: Tensor) -> Tensor:
    return x @ run.tensor(layer, "kernel") + run.tensor(layer, "bias")


def _conv2d(run: ForwardPass, layer: Layer, x: Tensor) -> Tensor:
    kernel = run.tensor(layer, "kernel")
    layout = ("NHWC", "HWIO", "NHWC")
    strides = (layer.stride, layer.stride)
    convolved = lax.conv_general_dilated(x, kernel, strides, layer.pads, dimension_numbers=layout)
    return convolved + run.tensor(layer, "bias")


def _fold(run: ForwardPass, fold: Fold, x: Tensor) -> Tensor:
    kernel = run.tensor(fold, "kernel")
    bias = run.tensor(fold, "bias")
    return fold_channels_last(jnp, fold, x, kernel, bias, partial(_activate, fold.conv))


def _reduce_windows(layer: Layer, x: Tensor, start: float, combine: Any) -> Tensor:
    window = (1, layer.size, layer.size, 1)
    strides = (1, layer.stride, layer.stride, 1)
    return lax.reduce_window(x, start, combine, window, strides, "VALID")


def _batch_norm(run: ForwardPass, layer: Layer, x: Tensor) -> Tensor:
    running_mean = run.tensor(layer, "mean")
    running_variance = run.tensor(layer, "variance")
    if run.training:
        axes = tuple(range(x.ndim - 1))
        mean = x.mean(axes)
        variance = x.var(axes)
        new_mean = layer.momentum * running_mean + (1 - layer.momentum) * mean
        new_variance = layer.momentum * running_variance + (1 - layer.momentum) * variance
        run.statistics[layer.key("mean")] = new_mean
        run.statistics[layer.key("variance")] = new_variance
    else:
        mean = running_mean
        variance = running_variance
    normalized = (x - mean) * lax.rsqrt(variance + layer.epsilon)
    return normalized * run.tensor(layer, "scale") + run.tensor(layer, "bias")


def _layer_norm(run: ForwardPass, layer: Layer, x: Tensor) -> Tensor:
    centred = x - x.mean(-1, keepdims=True)
    variance = x.var(-1, keepdims=True)
    normalized = centred * lax.rsqrt(variance + layer.epsilon)
    return normalized * run.tensor(layer, "scale") + run.tensor(layer, "bias")


def _dropout(run: ForwardPass, layer: Layer, x: Tensor) -> Tensor:
    if not run.training:
        return x
    run.key, key = jax.random.split(run.key)
    keep_probability = 1 - layer.rate
    kept = jax.random.bernoulli(key, keep_probability, x.shape)
    return jnp.where(kept, x / keep_probability, 0)


# Each takes the pass, the layer and the layer's inputs.
LAYERS: dict[str, Callable[..., Tensor]] = {
    "dense": _dense,
    "conv2d": _conv2d,
    "avg_pool": lambda run, layer, x: _reduce_windows(layer, x, 0.0, lax.add) / layer.size**2,
    "max_pool": lambda run, layer, x: _reduce_windows(layer, x, -jnp.inf, lax.max),
    "flatten": lambda run, layer, x: x.reshape(len(x), -1),
    "global_avg_pool": lambda run, layer, x: x.mean((1, 2)),
    "batch_norm": _batch_norm,
    "layer_norm": _layer_norm,
    "dropout": _dropout,
    "residual": lambda run, layer, x: x + forward(layer.layers, x, run),
    "add": lambda run, layer, first, *others: sum(others, start=first),
    FOLD: _fold,
}

ACTIVATIONS: dict[str, Callable[[Layer, Tensor], Tensor]] = {
    "relu": lambda layer, x: jax.nn.relu(x),
    # At exactly zero, JAX's own leaky_relu has the gradient 1 rather than the slope.
    "leaky_relu": lambda layer, x: jnp.where(x > 0, x, layer.slope * x),
    "tanh": lambda layer, x: jnp.tanh(x),
    "sigmoid": lambda layer, x: jax.nn.sigmoid(x),
    "gelu": lambda layer, x: jax.nn.gelu(x, approximate=False),
}

LOSSES: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "cross_entropy": optax.softmax_cross_entropy_with_integer_labels,
    "binary_cross_entropy": optax.sigmoid_binary_cross_entropy,
    "mse": optax.squared_error,
}
# Picking the label's logit takes a gather, and its gradient a scatter. XLA fuses neither with its
# neighbours, so tuned mode multiplies by one-hot labels instead.
TUNED_LOSSES = LOSSES | {
    "cross_entropy": lambda z, y: optax.softmax_cross_entropy(z, jax.nn.one_hot(y, z.shape[1]))
}
