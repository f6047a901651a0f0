"""The two places where correct float32 code may part from the reference: rounding, and a choice at a kink."""

import math

import numpy as np

from harness.worker import Array

ROUNDOFF = 2.0**-24  # float32's


class Exact:
    """Plain float64. It notes each choice, so that later passes can make the same ones."""

    def __init__(self) -> None:
        self.margins: list[Array] = []

    def round(self, values: Array, terms: int = 1) -> Array:
        """Marks values that a framework holds in float32, each a sum of so many terms."""
        return values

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
    """Adds random errors of the size that float32 makes, to see how far they carry."""

    def __init__(self, choices: list[Array], random: np.random.Generator) -> None:
        super().__init__(choices)
        self._random = random

    def round(self, values: Array, terms: int = 1) -> Array:
        # A sum's error grows as the root of its length, and follows its terms' size even where they cancel.
        # The tensor's root mean square stands in for that size. Exact zeros stay exact.
        size = np.abs(values)
        size += np.linalg.norm(size) / math.sqrt(size.size) * (size > 0)
        noise = self._random.random(values.shape, np.float32) - np.float32(0.5)
        return values + size * noise * (math.sqrt(12 * (terms + 16)) * ROUNDOFF)
