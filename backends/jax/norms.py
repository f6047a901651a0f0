"""The normalization layers."""

from harness.worker import Layer
from jax import lax

from .forward_pass import ForwardPass, Tensor


def batch_norm(run: ForwardPass, layer: Layer, x: Tensor) -> Tensor:
    """Standardize by the batch's statistics while it trains, and otherwise by the running ones."""
    if run.training and not layer.frozen:
        axes = tuple(range(x.ndim - 1))
        mean = x.mean(axes)
        variance = x.var(axes)
        count = x.size // x.shape[-1]
        correction = count / max(1, count - 1) if layer.settings["unbiased"] else 1
        _update_statistic(run, layer, "mean", mean)
        _update_statistic(run, layer, "variance", variance * correction)
    else:
        mean = run.tensor(layer, "mean")
        variance = run.tensor(layer, "variance")
    return _scale_and_shift(run, layer, (x - mean) * lax.rsqrt(variance + layer.epsilon))


def layer_norm(run: ForwardPass, layer: Layer, x: Tensor) -> Tensor:
    """Standardize over the last axis."""
    return _scale_and_shift(run, layer, _standardize(x, (-1,), layer.epsilon))


def group_norm(run: ForwardPass, layer: Layer, x: Tensor) -> Tensor:
    """Standardize each run of channels over the whole row."""
    groups = layer.settings["groups"]
    grouped = x.reshape(len(x), -1, groups, x.shape[-1] // groups)
    normalized = _standardize(grouped, (1, 3), layer.epsilon)
    return _scale_and_shift(run, layer, normalized.reshape(x.shape))


def rms_norm(run: ForwardPass, layer: Layer, x: Tensor) -> Tensor:
    """Divide by the root of the last axis's mean square."""
    mean_square = (x * x).mean(-1, keepdims=True)
    return _scale_and_shift(run, layer, x * lax.rsqrt(mean_square + layer.epsilon))


def _update_statistic(run: ForwardPass, layer: Layer, part: str, value: Tensor) -> None:
    old = run.tensor(layer, part)
    run.statistics[layer.key(part)] = layer.momentum * old + (1 - layer.momentum) * value


def _standardize(x: Tensor, axes: tuple[int, ...], epsilon: float) -> Tensor:
    # jax.nn.standardize subtracts the squared mean from the mean square, which loses digits.
    centred = x - x.mean(axes, keepdims=True)
    return centred * lax.rsqrt(x.var(axes, keepdims=True) + epsilon)


def _scale_and_shift(run: ForwardPass, layer: Layer, x: Tensor) -> Tensor:
    return run.add_bias(layer, x * run.tensor(layer, "scale"))
