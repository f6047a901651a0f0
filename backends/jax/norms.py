"""The normalization layers."""

import jax.numpy as jnp
from harness.worker import Layer
from jax import lax

from .forward_pass import ForwardPass, Tensor


def batch_norm(run: ForwardPass, layer: Layer, x: Tensor) -> Tensor:
    """Standardize by the batch's statistics while it trains, and otherwise by the running ones."""
    if run.training and not layer.frozen:
        axes = tuple(range(x.ndim - 1))
        mean, variance = _moments(x, axes)
        count = x.size // x.shape[-1]
        correction = count / max(1, count - 1) if layer.settings["unbiased"] else 1
        _update_statistic(run, layer, "mean", mean.ravel())
        _update_statistic(run, layer, "variance", variance.ravel() * correction)
    else:
        mean = run.tensor(layer, "mean")
        variance = run.tensor(layer, "variance")
    return _normalize(run, layer, x - mean, variance)


def layer_norm(run: ForwardPass, layer: Layer, x: Tensor) -> Tensor:
    """Standardize over the last axis."""
    mean, variance = _moments(x, (-1,))
    return _normalize(run, layer, x - mean, variance)


def group_norm(run: ForwardPass, layer: Layer, x: Tensor) -> Tensor:
    """Standardize each run of channels over the whole row."""
    groups = layer.settings["groups"]
    grouped = x.reshape(len(x), -1, groups, x.shape[-1] // groups)
    mean, variance = _moments(grouped, (1, 3))
    normalized = (grouped - mean) * lax.rsqrt(variance + layer.epsilon)
    return run.add_bias(layer, normalized.reshape(x.shape) * run.tensor(layer, "scale"))


def rms_norm(run: ForwardPass, layer: Layer, x: Tensor) -> Tensor:
    """Divide by the root of the last axis's mean square."""
    return _normalize(run, layer, x, jnp.square(x).mean(-1, keepdims=True))


def _update_statistic(run: ForwardPass, layer: Layer, part: str, value: Tensor) -> None:
    old = run.tensor(layer, part)
    run.statistics[layer.key(part)] = layer.momentum * old + (1 - layer.momentum) * value


def _moments(x: Tensor, axes: tuple[int, ...]) -> tuple[Tensor, Tensor]:
    """The mean and the biased variance over these axes, which stay at length 1."""
    # jax.nn.standardize subtracts the squared mean from the mean square, which loses digits.
    mean = x.mean(axes, keepdims=True)
    return mean, jnp.square(x - mean).mean(axes, keepdims=True)


def _normalize(run: ForwardPass, layer: Layer, x: Tensor, mean_square: Tensor) -> Tensor:
    """Divide by the root of `mean_square`, and then scale and shift."""
    factor = lax.rsqrt(mean_square + layer.epsilon) * run.tensor(layer, "scale")
    return run.add_bias(layer, x * factor)
