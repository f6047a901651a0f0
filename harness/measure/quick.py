"""The budget of `--quick`: how much of a task to run, by what its steps cost."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from harness.data.preparation import SAMPLE_STEPS_PER_EPOCH, SAMPLE_TEST_ROWS
from harness.worker import Layer, walk

# A training gets this much work, which is a few seconds of two cores, within these limits.
TRAINING_FLOPS = 2e11
MAX_STEPS = 1_000
MIN_STEPS = 2  # one for each of two epochs, to tell the steady step from one-time costs
# The steps are spread over at least this many epochs, where there are as many steps.
MIN_EPOCHS = MAX_STEPS // SAMPLE_STEPS_PER_EPOCH

TEST_FLOPS = 2e10  # for one pass over the test rows
MIN_TEST_ROWS = 32

# An update is limited by memory, and takes about as long for one parameter as this many FLOPs do.
UPDATE_FLOPS = 100


@dataclass(frozen=True)
class Budget:
    """The most that a quick run may train and test on."""

    steps: int
    train_rows: int
    test_rows: int

    def epochs(self, steps_per_epoch: int) -> int:
        """How many whole epochs fit."""
        return self.steps // steps_per_epoch


def quick_budget(layers: Sequence[Layer], batch_size: int) -> Budget:
    """The budget for this model. It is counted, not timed, so every backend gets the same work."""
    row_flops = sum(layer.flops for layer in walk(layers))
    parameters = sum(layer.parameters for layer in walk(layers))
    # The backward pass costs about twice as much as the forward pass.
    step_flops = 3 * batch_size * row_flops + UPDATE_FLOPS * parameters
    steps = _how_many(TRAINING_FLOPS, step_flops, MIN_STEPS, MAX_STEPS)
    steps_per_epoch = max(1, steps // MIN_EPOCHS)
    test_rows = _how_many(TEST_FLOPS, row_flops, MIN_TEST_ROWS, SAMPLE_TEST_ROWS)
    return Budget(steps, train_rows=steps_per_epoch * batch_size, test_rows=test_rows)


def _how_many(allowed_flops: float, flops_each: int, fewest: int, most: int) -> int:
    if flops_each * most <= allowed_flops:
        return most
    return max(fewest, math.floor(allowed_flops / flops_each))
