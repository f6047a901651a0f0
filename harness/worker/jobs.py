"""What the harness asks of a worker, and what comes back."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from harness.worker.contract import Setup
from harness.worker.graph import Array, Weights


@dataclass(frozen=True)
class Trial:
    """Short trainings to observe after the timed one. Each schedule is a list of orders, and starts from `weights`."""

    weights: Weights
    schedules: tuple[tuple[Array, ...], ...]
    x: Array  # the rows whose outputs to observe
    setup: Setup | None = None  # None: the very backend object that was timed


@dataclass(frozen=True)
class Observation:
    weights: Weights
    outputs: Array
    loss: float | None = None  # the framework's own, over the last epoch


@dataclass(frozen=True)
class Job:
    setup: Setup
    weights: Weights
    x_test: Array
    y_test: Array | None = None  # None: give the outputs, and score nothing
    target_scale: Array | None = None
    shuffle: bool = True
    timed: bool = True  # False: only the trials run
    latency: bool = False
    trials: tuple[Trial, ...] = ()


@dataclass(frozen=True)
class Outcome:
    weights: Weights
    test_outputs: Array
    measured: dict[str, Any] = field(default_factory=dict)  # by the record's keys
    observations: tuple[tuple[Observation, ...], ...] = ()  # by trial and schedule
