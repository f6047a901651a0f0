"""What the harness asks of a worker, and what comes back."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from harness.worker.contract import Setup
from harness.worker.epochs import epoch_order
from harness.worker.graph import Array, Weights


@dataclass(frozen=True)
class Job:
    """One backend's work on one task and seed."""

    setup: Setup
    weights: Weights
    x_test: Array
    y_test: Array | None = None  # None: give the outputs, and score nothing
    target_scale: Array | None = None
    shuffle: bool = True
    timed: bool = True  # False: there is no training, beyond the proof's
    latency: bool = False
    verify: bool = False

    def order(self, epoch: int) -> Array:
        """The order in which an epoch, counted from 0, visits the training rows."""
        rows = len(self.setup.x)
        return epoch_order(rows, self.setup.seed, epoch) if self.shuffle else np.arange(rows)


@dataclass(frozen=True)
class Outcome:
    """The result of the training. It is sent before the proof begins, and so outlives it."""

    weights: Weights
    test_outputs: Array
    measured: dict[str, Any] = field(default_factory=dict)  # by the record's keys


@dataclass(frozen=True)
class Verdict:
    """The result of the proof."""

    verified: bool | None  # None: it could not decide
    reason: str | None = None
    worst: float | None = None  # the largest error, as a share of its tolerance
    # The share by which any one tensor's updates could have been off in the first steps, unnoticed.
    resolution: float | None = None
