"""The operations, beyond a value's own arithmetic, whose gradients are written out."""

import functools
import itertools
import math

import numpy as np

from harness.autodiff.tape import Edge, Value
from harness.worker import Array
from harness.worker.graph import Window

_erf = np.vectorize(math.erf, otypes=[np.float64])


def exp(x: Value) -> Value:
    """The exponential."""
    result = np.exp(x.data)
    return _elementwise(x, result, result)


def log(x: Value) -> Value:
    """The natural logarithm."""
    return _elementwise(x, np.log(x.data), 1 / x.data)


def rsqrt(x: Value) -> Value:
    """One over the square root."""
    result = 1 / np.sqrt(x.data)
    return _elementwise(x, result, -0.5 * result / x.data)


def tanh(x: Value) -> Value:
    """The hyperbolic tangent."""
    result = np.tanh(x.data)
    return _elementwise(x, result, 1 - result**2, by_way_of=1.0)


def sigmoid(x: Value) -> Value:
    """The logistic function."""
    return (tanh(x * 0.5) + 1) * 0.5


def reciprocal(x: Value) -> Value:
    """One over x."""
    result = 1 / x.data
    return _elementwise(x, result, -(result**2))


def elu(x: Value) -> Value:
    """x above zero, and exp(x) − 1 below."""
    slope = np.exp(np.minimum(x.data, 0))
    return _elementwise(x, np.where(x.data > 0, x.data, slope - 1), slope, by_way_of=1.0)


def huber(x: Value, delta: float) -> Value:
    """Half the square within `delta` of zero, and a straight line beyond."""
    slope = np.clip(x.data, -delta, delta)
    return _elementwise(x, slope * (x.data - slope / 2), slope)


def erf(x: Value) -> Value:
    """The error function."""
    slope = 2 / math.sqrt(math.pi) * np.exp(-(x.data**2))
    return _elementwise(x, _erf(x.data), slope, by_way_of=1.0)


def softplus(x: Value) -> Value:
    """log(1 + exp(x)), which does not overflow."""
    sigmoid = (1 + np.tanh(x.data / 2)) / 2
    return _elementwise(x, np.logaddexp(0, x.data), sigmoid, by_way_of=1.0)


def _elementwise(x: Value, result: Array, slope: Array, by_way_of: float = 0.0) -> Value:
    """Frameworks reach some small results `by_way_of` larger numbers, and so with their error."""
    rounded = x.tape.arithmetic.round

    def pull_back(gradient: Array) -> Array:
        return gradient * rounded(slope, by_way_of)

    return x.tape.record(rounded(result, by_way_of), (x, pull_back))


def rectify(x: Value, slope_below: float) -> Value:
    """x where it is above zero, and `slope_below` times x elsewhere."""
    slope = np.where(x.tape.arithmetic.choose(x.data), 1.0, slope_below)
    return x.tape.record(x.data * slope, (x, lambda gradient: gradient * slope))


def maximum(x: Value, axis: int) -> Value:
    """The largest along an axis, which goes. Of equal values, the first gets the gradient."""
    best, *rivals = np.moveaxis(x.data, axis, 0)
    winners = np.zeros(best.shape, int)
    for index, rival in enumerate(rivals, 1):
        wins = x.tape.arithmetic.choose(rival - best)
        best = np.where(wins, rival, best)
        winners[wins] = index

    def pull_back(gradient: Array) -> Array:
        spread = np.zeros(x.shape)
        places = np.expand_dims(winners, axis)
        np.put_along_axis(spread, places, np.expand_dims(gradient, axis), axis)
        return spread

    return x.tape.record(best, (x, pull_back))


def windows(x: Value, window: Window, fill: float = 0.0) -> Value:
    """What each place of a sliding window sees: (rows, *places, pixel in the window, channel)."""
    padded = np.pad(x.data, ((0, 0), *window.pads, (0, 0)), constant_values=fill)
    padded_shape = padded.shape
    slices_by_axis = []
    geometry = zip(padded_shape[1:], window.size, window.stride, window.dilation, strict=False)
    for length, size, stride, dilation in geometry:
        last_start = length - 1 - (size - 1) * dilation
        offsets = range(0, size * dilation, dilation)
        slices_by_axis.append([slice(at, at + last_start + 1, stride) for at in offsets])
    pixels = [(slice(None), *pixel) for pixel in itertools.product(*slices_by_axis)]

    def pull_back(gradient: Array) -> Array:
        total = np.zeros(padded_shape)
        for index, pixel in enumerate(pixels):
            total[pixel] += gradient[..., index, :]
        lengths = zip(window.pads, x.shape[1:], strict=False)
        inside = [slice(before, before + length) for (before, _), length in lengths]
        return x.tape.arithmetic.round_sum(total[(slice(None), *inside)], len(pixels))

    stacked = np.stack([padded[pixel] for pixel in pixels], axis=-2)
    return x.tape.record(stacked, (x, pull_back))


def concatenate(parts: list[Value], axis: int) -> Value:
    """The parts, one after another along an axis."""
    edges: list[Edge] = []
    start = 0
    for part in parts:
        places = np.arange(start, start + part.shape[axis])
        edges.append((part, functools.partial(np.take, indices=places, axis=axis)))
        start += len(places)
    return parts[0].tape.record(np.concatenate([part.data for part in parts], axis), *edges)


def look_up(table: Value, tokens: Array, learns: Array) -> Value:
    """The table's row for each token. Only where `learns` holds does a gradient go back."""

    def pull_back(gradient: Array) -> Array:
        total = np.zeros(table.shape)
        np.add.at(total, tokens[learns], gradient[learns])
        most_terms = int(np.bincount(tokens.ravel()).max())
        return table.tape.arithmetic.round_total(total, table.tape.terms_in_batch(most_terms))

    rows = table.tape.record(table.data[tokens], (table, pull_back))
    rows.per_row = True
    return rows


def softmax(x: Value, axis: int, visible: Array | None = None) -> Value:
    """The softmax along an axis, over the places where `visible` holds."""
    if visible is None:
        powers = exp(x - x.data.max(axis, keepdims=True))
    else:
        largest = np.where(visible, x.data, -np.inf).max(axis, keepdims=True)
        powers = exp((x - largest) * visible) * visible
    return powers * reciprocal(powers.sum(axis))


def substitute(x: Value, data: Array, error: Array) -> Value:
    """Go on with `data`, known to within `error`, in place of x's. The gradient still reaches x."""
    uncertain = x.tape.arithmetic.uncertain(data, error)
    return x.tape.record(uncertain, (x, lambda gradient: gradient))
