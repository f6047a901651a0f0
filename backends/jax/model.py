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


@dataclass
class Pass:
    tensors: dict[str, Tensor]
    training: bool
    fold: bool
    key: Tensor = None  # for dropout
    statistics: dict[str, Tensor] = field(default_factory=dict)  # batch norm's new ones

    def of(self, layer: Layer) -> list[Tensor]:
        return [self.tensors[key] for key in layer.tensors]


def forward(layers: Sequence[Layer], x: Tensor, run: Pass) -> Tensor:
    for item in with_folds(layers, enabled=run.fold):
        if isinstance(item, Fold):
            kernel, bias = run.of(item.conv)
            x = activate(
                item.pool,
                fold_channels_last(jnp, item, x, kernel, bias, partial(activate, item.conv)),
            )
        else:
            x = activate(item, LAYERS[item.type](item, x, run))
    return x


def activate(layer: Layer, x: Tensor) -> Tensor:
    functions: dict[str | None, Callable[[Tensor], Tensor]] = {
        None: lambda x: x,
        "relu": jax.nn.relu,
        "leaky_relu": lambda x: jnp.where(
            x > 0, x, layer.slope * x
        ),  # JAX's own has the slope 1 at zero
        "tanh": jnp.tanh,
        "sigmoid": jax.nn.sigmoid,
        "gelu": partial(jax.nn.gelu, approximate=False),
    }
    return functions[layer.activation](x)


def _dense(layer: Layer, x: Tensor, run: Pass) -> Tensor:
    kernel, bias = run.of(layer)
    return x @ kernel + bias


def _conv2d(layer: Layer, x: Tensor, run: Pass) -> Tensor:
    kernel, bias = run.of(layer)
    layout = ("NHWC", "HWIO", "NHWC")
    return (
        lax.conv_general_dilated(
            x, kernel, (layer.stride,) * 2, layer.pads, dimension_numbers=layout
        )
        + bias
    )


def _pool(layer: Layer, x: Tensor, run: Pass) -> Tensor:
    window = (1, layer.size, layer.size, 1), (1, layer.stride, layer.stride, 1), "VALID"
    if layer.type == "max_pool":
        return lax.reduce_window(x, -jnp.inf, lax.max, *window)
    return lax.reduce_window(x, 0.0, lax.add, *window) / layer.size**2


def _batch_norm(layer: Layer, x: Tensor, run: Pass) -> Tensor:
    scale, bias, mean, variance = run.of(layer)
    if run.training:
        axes = tuple(range(x.ndim - 1))
        old_mean, old_variance, mean, variance = mean, variance, x.mean(axes), x.var(axes)
        run.statistics[f"{layer.name}.mean"] = (
            layer.momentum * old_mean + (1 - layer.momentum) * mean
        )
        run.statistics[f"{layer.name}.variance"] = (
            layer.momentum * old_variance + (1 - layer.momentum) * variance
        )
    return (x - mean) * lax.rsqrt(variance + layer.epsilon) * scale + bias


def _layer_norm(layer: Layer, x: Tensor, run: Pass) -> Tensor:
    scale, bias = run.of(layer)
    return (x - x.mean(-1, keepdims=True)) * lax.rsqrt(
        x.var(-1, keepdims=True) + layer.epsilon
    ) * scale + bias


def _dropout(layer: Layer, x: Tensor, run: Pass) -> Tensor:
    if not run.training:
        return x
    run.key, key = jax.random.split(run.key)
    return jnp.where(jax.random.bernoulli(key, 1 - layer.rate, x.shape), x / (1 - layer.rate), 0)


LAYERS: dict[str, Callable[[Layer, Tensor, Pass], Tensor]] = {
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
# Picking the label's logit takes a gather, and its gradient a scatter. XLA fuses neither with its neighbours.
TUNED_LOSSES = LOSSES | {
    "cross_entropy": lambda z, y: optax.softmax_cross_entropy(z, jax.nn.one_hot(y, z.shape[1]))
}
