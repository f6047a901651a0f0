"""The operations, beyond a value's own arithmetic, whose gradients are written out."""

import math

import numpy as np

from harness.autodiff.arithmetic import ELEMENTWISE_ERROR
from harness.autodiff.tape import Value
from harness.worker import Array
from harness.worker.graph import Pads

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


def windows(images: Value, size: int, stride: int, pads: Pads) -> Value:
    """What each place of a sliding window sees: (rows, height, width, pixel in window, channel)."""
    padded = np.pad(images.data, ((0, 0), *pads, (0, 0)))
    padded_shape = padded.shape
    last_top = padded_shape[1] - size
    last_left = padded_shape[2] - size
    pixels = [
        np.s_[:, down : down + last_top + 1 : stride, across : across + last_left + 1 : stride]
        for down in range(size)
        for across in range(size)
    ]

    def pull_back(gradient: Array) -> Array:
        total = np.zeros(padded_shape)
        for index, pixel in enumerate(pixels):
            total[pixel] += gradient[:, :, :, index]
        (top, _), (left, _) = pads
        inside = total[:, top : top + images.shape[1], left : left + images.shape[2]]
        return images.tape.arithmetic.round_sum(inside, len(pixels))

    stacked = np.stack([padded[pixel] for pixel in pixels], axis=3)
    return images.tape.record(stacked, (images, pull_back))


def substitute(x: Value, data: Array, error: Array) -> Value:
    """Go on with `data`, known to within `error`, in place of x's. The gradient still reaches x."""
    uncertain = x.tape.arithmetic.round(data, error / ELEMENTWISE_ERROR)
    return x.tape.record(uncertain, (x, lambda gradient: gradient))
