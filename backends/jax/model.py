"""The model, as a pure function of a dict of arrays."""

from collections.abc import Callable, Sequence
from types import SimpleNamespace

import jax
import jax.numpy as jnp
from harness.worker import Layer, run_graph
from harness.worker.folding import FOLD
from harness.worker.weightless import WEIGHTLESS
from jax import lax

from .activations import activate
from .forward_pass import ForwardPass, Tensor
from .norms import batch_norm, group_norm, layer_norm, rms_norm
from .recurrent import gru, lstm
from .windows import average_pool, convolution, folded_convolution, max_pool

_OPERATORS = SimpleNamespace(
    reshape=jnp.reshape,
    transpose=jnp.transpose,
    concatenate=jnp.concatenate,
    matmul=jnp.matmul,
    mean=jnp.mean,
    softmax=jax.nn.softmax,
)


def forward(layers: Sequence[Layer], x: Tensor, run: ForwardPass) -> Tensor:
    """Apply the layers and their activations."""

    def apply(layer: Layer, *inputs: Tensor) -> Tensor:
        return activate(layer, LAYERS[layer.type](run, layer, *inputs))

    return run_graph(layers, x, apply)


def _dense(run: ForwardPass, layer: Layer, x: Tensor) -> Tensor:
    kernel = run.tensor(layer, "kernel") if layer.tied is None else run.tensors[layer.tied.key]
    if layer.settings["transposed"]:
        kernel = kernel.T
    return run.affine(layer, x, kernel)


def _embedding(run: ForwardPass, layer: Layer, tokens: Tensor) -> Tensor:
    vectors = jnp.take(run.tensor(layer, "table"), tokens, axis=0)
    if layer.settings["padding_token"] is None:
        return vectors
    is_padding = tokens[..., None] == layer.settings["padding_token"]
    return jnp.where(is_padding, lax.stop_gradient(vectors), vectors)


def _constant(run: ForwardPass, layer: Layer, x: Tensor) -> Tensor:
    return jnp.broadcast_to(run.tensor(layer, "value"), (len(x), *layer.output))


def _attention(run: ForwardPass, layer: Layer, x: Tensor) -> Tensor:
    rows, length, _ = x.shape
    by_head = (rows, length, layer.settings["heads"], layer.settings["head_size"])
    query = run.project(layer, x, "query_").reshape(by_head)
    key = run.project(layer, x, "key_").reshape(by_head)
    value = run.project(layer, x, "value_").reshape(by_head)
    mixed = jax.nn.dot_product_attention(query, key, value, is_causal=layer.settings["causal"])
    return run.project(layer, mixed.reshape(rows, length, -1), "output_")


def _dropout(run: ForwardPass, layer: Layer, x: Tensor) -> Tensor:
    if not run.training:
        return x
    run.key, key = jax.random.split(run.key)
    keep_probability = 1 - layer.rate
    kept = jax.random.bernoulli(key, keep_probability, x.shape)
    return jnp.where(kept, x / keep_probability, 0)


def _residual(run: ForwardPass, layer: Layer, x: Tensor) -> Tensor:
    return forward(layer.shortcut, x, run) + forward(layer.layers, x, run)


def _weightless(run: ForwardPass, layer: Layer, *inputs: Tensor) -> Tensor:
    return WEIGHTLESS[layer.type](_OPERATORS, layer, *inputs)


# Each takes the pass, the layer and the layer's inputs.
LAYERS: dict[str, Callable[..., Tensor]] = {
    **dict.fromkeys(WEIGHTLESS, _weightless),
    "dense": _dense,
    "embedding": _embedding,
    "positions": lambda run, layer, x: x + run.tensor(layer, "table"),
    "constant": _constant,
    "attention": _attention,
    "lstm": lstm,
    "gru": gru,
    "conv1d": convolution,
    "conv2d": convolution,
    "avg_pool": average_pool,
    "avg_pool1d": average_pool,
    "max_pool": max_pool,
    "max_pool1d": max_pool,
    "flatten": lambda run, layer, x: x.reshape(len(x), -1),
    "global_avg_pool": lambda run, layer, x: x.mean(tuple(range(1, x.ndim - 1))),
    "batch_norm": batch_norm,
    "layer_norm": layer_norm,
    "group_norm": group_norm,
    "rms_norm": rms_norm,
    "dropout": _dropout,
    "residual": _residual,
    "repeat": lambda run, layer, x: forward(layer.layers, x, run),
    FOLD: folded_convolution,
}
