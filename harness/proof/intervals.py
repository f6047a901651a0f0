"""Arrays whose values are known only to lie between bounds, and arithmetic on them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from harness.worker import Array


@dataclass(frozen=True)
class Interval:
    """The reference's values, with bounds that hold whatever a correct backend may have."""

    value: Array
    low: Array
    high: Array

    __array_ufunc__ = None  # so that `array + interval` comes here, and not to NumPy

    @property
    def radius(self) -> Array:
        """How far the further bound is from the value."""
        return np.maximum(self.high - self.value, self.value - self.low)

    def __add__(self, other: Interval | Array | float) -> Interval:
        if not isinstance(other, Interval):
            return Interval(self.value + other, self.low + other, self.high + other)
        return Interval(self.value + other.value, self.low + other.low, self.high + other.high)

    def __mul__(self, factor: Interval | float) -> Interval:
        factors = (factor.low, factor.high) if isinstance(factor, Interval) else (factor,)
        corners = [bound * other for bound in (self.low, self.high) for other in factors]
        value = self.value * (factor.value if isinstance(factor, Interval) else factor)
        return Interval(value, np.minimum.reduce(corners), np.maximum.reduce(corners))

    __radd__ = __add__
    __rmul__ = __mul__

    def __truediv__(self, positive: Interval) -> Interval:
        return self * Interval(1 / positive.value, 1 / positive.high, 1 / positive.low)

    def __pow__(self, exponent: float) -> Interval:
        """A power of the values' size, such as their square or their root."""
        smallest = np.abs(np.clip(0, self.low, self.high))
        largest = np.maximum(np.abs(self.low), np.abs(self.high))
        return Interval(np.abs(self.value) ** exponent, smallest**exponent, largest**exponent)
