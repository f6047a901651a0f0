"""The learning rates that the proof hands a backend whose task has a schedule.

A warm-up begins near zero and a decay ends there, where an update shows little. So the steps that
the reference checks get rates near the peak, each unlike its neighbours.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from harness.worker import Array, Optimizer

SHARES_OF_PEAK = np.array([1.0, 0.6, 0.9, 0.5, 0.8])


def rates_for(settings: Optimizer, scheduled_steps: int) -> Callable[[int, int], Array]:
    """Rates, as `Epochs` takes them, that follow the schedule for so many steps and no further."""

    def rates_of(first: int, count: int) -> Array:
        rates = settings.rates(first, count)
        if settings.schedule is None:
            return rates
        beyond = np.arange(first, first + count) - scheduled_steps
        checked = settings.learning_rate * SHARES_OF_PEAK[beyond % len(SHARES_OF_PEAK)]
        return np.where(beyond < 0, rates, checked)

    return rates_of


def at_step(settings: Optimizer, step: int, scheduled_steps: int) -> Optimizer:
    """The settings with the rate of one step, counted from 0."""
    (rate,) = rates_for(settings, scheduled_steps)(step, 1)
    return replace(settings, learning_rate=float(rate))
