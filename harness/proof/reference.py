"""The meaning of every layer, activation and loss, in float64 NumPy, with no framework's help.

Each function gives its output and a function that takes the gradient back through it.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from harness.proof.arithmetic import Exact
from harness.worker import Array, Layer, Weights, metrics

Result = tuple[Array, Callable[[Array], Array]]


@dataclass
class Pass:
    """One trip through the model."""

    weights: Weights
    training: bool
    arithmetic: Exact = field(default_factory=Exact)
    gradients: Weights = field(default_factory=dict)
    statistics: Weights = field(default_factory=dict)  # batch norm's, after this batch

    def tensor(self, layer: Layer, part: str) -> Array:
        return self.weights[f"{layer.name}.{part}"].astype(np.float64)

    def sum_gradient(self, layer: Layer, part: str, terms: Array) -> None:
        terms = terms.reshape(-1, terms.shape[-1])
        self.gradients[f"{layer.name}.{part}"] = self.arithmetic.round(terms.sum(0), len(terms))


def forward(layers: Sequence[Layer], x: Array, run: Pass) -> Result:
    backs = []
    x = np.asarray(x, np.float64)
    for layer in layers:
        x, back = LAYERS[layer.type](layer, x, run)
        backs.append(back)
        if layer.activation:
            x, back = _activate(layer, x, run.arithmetic)
            backs.append(back)

    def back_through_all(gradient: Array) -> Array:
        for back in reversed(backs):
            gradient = back(gradient)
        return gradient

    return x, back_through_all


def loss_and_gradients(layers: Sequence[Layer], loss: str, x: Array, y: Array, run: Pass) -> float:
    """Give the batch's mean loss, and leave the gradients in `run`."""
    rounded = run.arithmetic.round
    outputs, back = forward(layers, x, run)
    losses = metrics.row_losses(loss, outputs, y)
    if loss == "mse":
        back(2 * (outputs - y) / outputs.size)
        return float(rounded(losses.mean(keepdims=True), outputs.size)[0])
    # Frameworks reach a small probability or loss by way of numbers near 1, and so with an error of that size.
    chances = rounded(metrics.probabilities(loss, outputs) + 1, outputs.shape[1]) - 1
    if loss == "cross_entropy":
        chances[np.arange(len(y)), y] -= 1
        back(chances / len(y))
    else:
        back((chances - y) / outputs.size)
    return float(rounded(losses.mean(keepdims=True) + 1, outputs.size)[0] - 1)


def _activate(layer: Layer, x: Array, arithmetic: Exact) -> Result:
    match layer.activation:
        case "relu" | "leaky_relu":
            slope = np.where(
                arithmetic.choose(x), 1.0, layer.slope if layer.activation == "leaky_relu" else 0.0
            )
            y = x * slope
        case "tanh":
            y = arithmetic.round(np.tanh(x))
            slope = 1 - y**2
        case "sigmoid":
            y = arithmetic.round(np.tanh(x / 2) + 2) / 2 - 0.5
            slope = y * (1 - y)
        case _:
            from scipy.special import ndtr

            share = arithmetic.round(ndtr(x) + 1) - 1
            y, slope = x * share, share + x * np.exp(-(x**2) / 2) / math.sqrt(2 * math.pi)
    return y, lambda gradient: gradient * slope


def _dense(layer: Layer, x: Array, run: Pass) -> Result:
    rounded, stored = run.arithmetic.round, run.tensor(layer, "kernel")
    kernel = rounded(stored.reshape(-1, stored.shape[-1]))

    def back(gradient: Array) -> Array:
        gradient = rounded(gradient)
        run.gradients[f"{layer.name}.kernel"] = rounded(x.T @ gradient, len(x)).reshape(
            stored.shape
        )
        run.sum_gradient(layer, "bias", gradient)
        return rounded(gradient @ kernel.T, kernel.shape[1])

    return rounded(x @ kernel + rounded(run.tensor(layer, "bias")), len(kernel)), back


def _windows(layer: Layer, x: Array) -> Result:
    """What each output pixel sees: (rows, height, width, places in the window, channels)."""
    padded = np.pad(x, ((0, 0), *layer.pads, (0, 0)))
    (height, width), (top, _), (left, _), stride = layer.output[:2], *layer.pads, layer.stride
    places = [
        np.s_[:, i : i + height * stride : stride, j : j + width * stride : stride]
        for i in range(layer.size)
        for j in range(layer.size)
    ]

    def back(gradient: Array) -> Array:
        total = np.zeros(padded.shape)
        for index, place in enumerate(places):
            total[place] += gradient[:, :, :, index]
        return total[:, top : top + x.shape[1], left : left + x.shape[2]]

    return np.stack([padded[place] for place in places], axis=3), back


def _conv2d(layer: Layer, x: Array, run: Pass) -> Result:
    windows, back_to_pixels = _windows(layer, x)
    y, back = _dense(layer, windows.reshape(-1, math.prod(windows.shape[3:])), run)
    return y.reshape(len(x), *layer.output), lambda g: back_to_pixels(
        back(g.reshape(y.shape)).reshape(windows.shape)
    )


def _avg_pool(layer: Layer, x: Array, run: Pass) -> Result:
    windows, back = _windows(layer, x)
    area = layer.size**2
    y = run.arithmetic.round(windows.mean(3), area)
    return y, lambda gradient: back(np.broadcast_to(gradient[:, :, :, None] / area, windows.shape))


def _max_pool(layer: Layer, x: Array, run: Pass) -> Result:
    """Of equal values, the first wins."""
    windows, back = _windows(layer, x)
    best, winner = windows[:, :, :, 0], np.zeros((len(x), *layer.output), int)
    for index in range(1, layer.size**2):
        wins = run.arithmetic.choose(windows[:, :, :, index] - best)
        best, winner = np.where(wins, windows[:, :, :, index], best), np.where(wins, index, winner)
    won = winner[:, :, :, None] == np.arange(layer.size**2)[:, None]
    return best, lambda gradient: back(gradient[:, :, :, None] * won)


def _flatten(layer: Layer, x: Array, run: Pass) -> Result:
    return x.reshape(len(x), -1), lambda gradient: gradient.reshape(x.shape)


def _global_avg_pool(layer: Layer, x: Array, run: Pass) -> Result:
    area = x.shape[1] * x.shape[2]
    y = run.arithmetic.round(x.mean((1, 2)), area)
    return y, lambda gradient: np.broadcast_to(gradient[:, None, None] / area, x.shape)


def _norm(layer: Layer, x: Array, run: Pass) -> Result:
    """Batch norm pools every axis but the last; layer norm the last alone. The variance is the biased one."""
    rounded, by_batch = run.arithmetic.round, layer.type == "batch_norm"
    axes = tuple(range(x.ndim - 1)) if by_batch else (x.ndim - 1,)

    def mean_of(values: Array) -> Array:
        return rounded(values.mean(axes, keepdims=True), math.prod(x.shape[axis] for axis in axes))

    x = rounded(x)
    if by_batch and not run.training:
        mean, variance = rounded(run.tensor(layer, "mean")), run.tensor(layer, "variance")
    else:
        mean = mean_of(x)
        variance = mean_of(np.square(x - mean))
    if by_batch and run.training:
        for part, value in (("mean", mean), ("variance", variance)):
            blend = layer.momentum * rounded(run.tensor(layer, part)) + (
                1 - layer.momentum
            ) * value.reshape(-1)
            run.statistics[f"{layer.name}.{part}"] = blend
    spread = np.sqrt(variance + layer.epsilon)
    normal, scale = (x - mean) / spread, run.tensor(layer, "scale")

    def back(gradient: Array) -> Array:
        gradient = rounded(gradient)
        run.sum_gradient(layer, "scale", gradient * normal)
        run.sum_gradient(layer, "bias", gradient)
        gradient = gradient * scale
        return (gradient - mean_of(gradient) - normal * mean_of(gradient * normal)) / spread

    return rounded(normal * scale + run.tensor(layer, "bias")), back


def _dropout(layer: Layer, x: Array, run: Pass) -> Result:
    """Masks differ by framework, so steps are checked with the rate at 0, and the masks by a trial of their own."""
    return x, lambda gradient: gradient


def _residual(layer: Layer, x: Array, run: Pass) -> Result:
    y, back = forward(layer.layers, x, run)
    return run.arithmetic.round(x + y), lambda gradient: gradient + back(gradient)


LAYERS: dict[str, Callable[[Layer, Array, Pass], Result]] = {
    "dense": _dense,
    "conv2d": _conv2d,
    "avg_pool": _avg_pool,
    "max_pool": _max_pool,
    "flatten": _flatten,
    "global_avg_pool": _global_avg_pool,
    "batch_norm": _norm,
    "layer_norm": _norm,
    "dropout": _dropout,
    "residual": _residual,
}
