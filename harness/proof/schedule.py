"""The short training that is checked.

A compiled loop shows nothing between its steps. So the backend trains on every prefix of the schedule, from the same
start: what it holds after k steps is then what step k + 1 began with, inside the very loop that was timed.
"""

from dataclasses import dataclass, replace

import numpy as np

from harness.worker import Array, Layer, Setup, Weights
from harness.worker.jobs import Trial

OUTPUT_ROWS = 16


@dataclass(frozen=True)
class Step:
    epoch: int
    rows: Array
    start: int  # its place in the epoch's order


def plan_steps(setup: Setup) -> list[Step]:
    """Two full batches and a short one, the epoch's end, and two more; fewer if the data is too small for that."""
    rows, size = len(setup.x), setup.batch_size
    short = rows % size or size // 2
    first = [size] * min(2, (rows - short) // size) + [short] * (short > 0)
    sizes = (
        [first, [size] * min(2, sum(first) // size)]
        if rows > size
        else [[size], [size], [short or size]]
    )
    random, steps = np.random.default_rng(setup.seed), []
    for epoch, batches in enumerate(sizes):
        order = random.choice(rows, sum(batches), replace=False)
        starts = np.cumsum([0, *batches[:-1]])
        steps += [
            Step(epoch, order[start : start + count], start)
            for start, count in zip(starts, batches, strict=True)
        ]
    return steps


def step_trial(setup: Setup, weights: Weights, x_test: Array) -> Trial:
    steps = plan_steps(setup)
    schedules = tuple(_orders(steps[:count]) for count in range(len(steps) + 1))
    without_masks = (
        replace(setup, layers=_keep_everything(setup.layers)) if setup.has("dropout") else None
    )
    return Trial(weights, schedules, np.array(x_test[:OUTPUT_ROWS]), without_masks)


def _orders(steps: list[Step]) -> tuple[Array, ...]:
    epochs = sorted({step.epoch for step in steps})
    return tuple(
        np.concatenate([step.rows for step in steps if step.epoch == epoch]) for epoch in epochs
    )


def _keep_everything(layers: tuple[Layer, ...]) -> tuple[Layer, ...]:
    return tuple(
        replace(layer, rate=0.0, layers=_keep_everything(layer.layers)) for layer in layers
    )
