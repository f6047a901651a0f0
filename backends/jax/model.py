"""The model and the loss, as pure functions of a dict of arrays."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import optax

import jax
import jax.numpy as jnp
from harness.worker import Layer
from harness.worker.folding import Fold, fold_channels_last, with_folds
from jax import lax

Tensor = Any
Tensors = dict[str, Tensor]


@dataclass
class ForwardPass:
    """What the layers read during one forward pass, and what they leave for the next."""

    tensors: Tensors
    training: bool
    fold: bool
    key: Tensor = None  # dropout's random key
    statistics: Tensors = field(default_factory=dict)  # batch norm's new means and variances

    def tensors_of(self, layer: Layer) -> list[Tensor]:
        """The layer's own tensors, in the order of `Layer.tensors`."""
        return [self.tensors[key] for key in layer.tensors]


def forward(layers: Sequence[Layer], x: Tensor, run: ForwardPass) -> Tensor:
    """Apply the layers and their activations in turn."""
    for item in with_folds(layers, enabled=run.fold):
        if isinstance(item, Fold):
            kernel, bias = run.tensors_of(item.conv)
            x = fold_channels_last(jnp, item, x, kernel, bias, partial(activate, item.conv))
            x = activate(item.pool, x)
        else:
            x = LAYERS[item.type](item, x, run)
            x = activate(item, x)
    return x


def activate(layer: Layer, x: Tensor) -> Tensor:
    """Apply the layer's activation, if it has one."""
    functions: dict[str | None, Callable[[Tensor], Tensor]] = {
        None: lambda x: x,
        "relu": jax.nn.relu,
        # At exactly zero, JAX's own leaky_relu has the gradient 1 rather than the slope.
        "leaky_relu": lambda x: jnp.where(x > 0, x, layer.slope * x),
        "tanh": jnp.tanh,
        "sigmoid": jax.nn.sigmoid,
        "gelu": partial(jax.nn.gelu, approximate=False),
    }
    return functions[layer.activation](x)


def _dense(layer: Layer, x: Tensor, run: ForwardPass) -> Tensor:
    kernel, bias = run.tensors_of(layer)
    return x @ kernel + bias


def _conv2d(layer: Layer, x: Tensor, run: ForwardPass) -> Tensor:
    kernel, bias = run.tensors_of(layer)
    layout = ("NHWC", "HWIO", "NHWC")
    strides = (layer.stride, layer.stride)
    convolved = lax.conv_general_dilated(x, kernel, strides, layer.pads, dimension_numbers=layout)
    return convolved + bias


def _pool(layer: Layer, x: Tensor, run: ForwardPass) -> Tensor:
    window = (1, layer.size, layer.size, 1)
    strides = (1, layer.stride, layer.stride, 1)
    if layer.type == "max_pool":
        return lax.reduce_window(x, -jnp.inf, lax.max, window, strides, "VALID")
    return lax.reduce_window(x, 0.0, lax.add, window, strides, "VALID") / layer.size**2


def _batch_norm(layer: Layer, x: Tensor, run: ForwardPass) -> Tensor:
    scale, bias, running_mean, running_variance = run.tensors_of(layer)
    if run.training:
        axes = tuple(range(x.ndim - 1))
        mean = x.mean(axes)
        variance = x.var(axes)
        new_mean = layer.momentum * running_mean + (1 - layer.momentum) * mean
        new_variance = layer.momentum * running_variance + (1 - layer.momentum) * variance
        run.statistics[f"{layer.name}.mean"] = new_mean
        run.statistics[f"{layer.name}.variance"] = new_variance
    else:
        mean = running_mean
        variance = running_variance
    return (x - mean) * lax.rsqrt(variance + layer.epsilon) * scale + bias


def _layer_norm(layer: Layer, x: Tensor, run: ForwardPass) -> Tensor:
    scale, bias = run.tensors_of(layer)
    centred = x - x.mean(-1, keepdims=True)
    variance = x.var(-1, keepdims=True)
    return centred * lax.rsqrt(variance + layer.epsilon) * scale + bias


def _dropout(layer: Layer, x: Tensor, run: ForwardPass) -> Tensor:
    if not run.training:
        return x
    run.key, key = jax.random.split(run.key)
    keep_probability = 1 - layer.rate
    kept = jax.random.bernoulli(key, keep_probability, x.shape)
    return jnp.where(kept, x / keep_probability, 0)


LAYERS: dict[str, Callable[[Layer, Tensor, ForwardPass], Tensor]] = {
    "dense": _dense,
    "conv2d": _conv2d,
    "avg_pool": _pool,
    "max_pool": _pool,
    "flatten": lambda layer, x, run: x.reshape(len(x), -1),
    "global_avg_pool": lambda layer, x, run: x.mean((1, 2)),
    "batch_norm": _batch_norm,
    "layer_norm": _layer_norm,
    "dropout": _dropout,
    "residual": lambda layer, x, run: x + forward(layer.layers, x, run),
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
