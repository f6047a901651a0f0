"""The two ways in which correct float32 code parts from float64: rounding, and choices at kinks.

A kink is a place where the gradient jumps, such as zero for a ReLU. Its margin is the value whose
sign decides the side.
"""

import functools
import math
import random

import numpy as np

from harness.worker import Array

ROUNDOFF = 2.0**-24  # float32's
ELEMENTWISE_ERROR = 2 * ROUNDOFF
# At worst, a running total drifts by a quarter of ROUNDOFF for each term. The tolerance comes to
# about 32 times what is simulated: its margin of 8, the largest of many draws, and a size that
# counts both the value and the tensor's typical one.
DRIFT = 1 / 4 / 32
BLOCK = 2**15  # values that get their noise at once, so that temporaries stay in the cache


class Exact:
    """Plain float64. It keeps each kink's margins, so that later passes can make its choices."""

    def __init__(self) -> None:
        self.margins: list[Array] = []

    def round(self, values: Array, *operands: Array | float) -> Array:
        """Mark the new result of an elementwise operation.

        Its error follows its own size, and that of any `operands` that may have cancelled in it.
        """
        return values

    def round_sum(self, values: Array, terms: int) -> Array:
        """Mark new values that are each a sum of so many terms."""
        return values

    def uncertain(self, values: Array, error: Array | float) -> Array:
        """Mark values that are known only to within about `error`."""
        return self.round(values, error / ELEMENTWISE_ERROR)

    def round_total(self, values: Array, terms: int) -> Array:
        """Mark new sums over a batch, which a framework may add up in one running total.

        Equal terms, such as a plain background gives, are all rounded the same way there. So the
        error grows with their number, and not only with its root.
        """
        return self.round_sum(values, terms + round((DRIFT * terms) ** 2))

    def multiply(self, left: Array, right: Array) -> Array:
        """A matrix product, or a stack of them."""
        return self.round_sum(left @ right, left.shape[-1])

    def choose(self, margin: Array) -> Array:
        """Which side of a kink each value is on, such as whether a ReLU passes it."""
        self.margins.append(margin)
        return margin > 0


class Replayed(Exact):
    """Makes the choices that it is given, whatever the margins."""

    def __init__(self, choices: list[Array]) -> None:
        super().__init__()
        self._choices = iter(choices)

    def choose(self, margin: Array) -> Array:
        self.margins.append(margin)
        return next(self._choices)


class Noisy(Replayed):
    """Adds random errors of the size that float32 makes, to see how far they carry.

    Exact zeros stay exact, as they do in float32.
    """

    def __init__(self, choices: list[Array], seed: int) -> None:
        super().__init__(choices)
        self._random = random.Random(seed)

    def round(self, values: Array, *operands: Array | float) -> Array:
        size = np.abs(values)
        for operand in operands:
            size += np.abs(operand)
        flat_size = size.reshape(-1)
        for start in range(0, len(flat_size), BLOCK):
            block = flat_size[start : start + BLOCK]
            block *= self._noise(len(block))
        return values + ELEMENTWISE_ERROR * flat_size.reshape(size.shape)

    def round_sum(self, values: Array, terms: int) -> Array:
        # A sum's error grows as the root of its length. It follows the size of the terms even
        # where they cancel, and the tensor's root mean square stands in for that size.
        flat = values.reshape(-1)
        typical = math.sqrt(flat @ flat / len(flat))
        error = math.sqrt(terms + 16) * ROUNDOFF
        for start in range(0, len(flat), BLOCK):
            block = flat[start : start + BLOCK]
            size = np.abs(block)
            size += typical * (block != 0)
            size *= self._noise(len(block))
            block += error * size
        return flat.reshape(values.shape)

    def _noise(self, count: int) -> Array:
        start = self._random.randrange(len(_noise_table()) - count)
        return _noise_table()[start : start + count]


@functools.cache
def _noise_table() -> Array:
    """Random values of deviation 1. Slicing them is far quicker than drawing new ones."""
    return np.random.RandomState(0).uniform(-math.sqrt(3), math.sqrt(3), 4 * BLOCK)
