"""An optimizer's settings, and the schedule of its learning rate. docs/tasks.md gives each step."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass

import numpy as np

from harness.worker.graph import Array, TensorSpec


@dataclass(frozen=True)
class Schedule:
    """How the rate changes. It first rises in a straight line, from 0 at the first step."""

    type: str  # "constant", "cosine" or "step"
    warmup_steps: int
    total_steps: int
    final_rate: float = 0.0  # which a cosine would reach at the step after the last
    drop_every: int = 1  # steps, counted from the first
    drop_factor: float = 1.0

    def rates(self, peak: float, steps: Array) -> Array:
        """The rate at each of these steps, counted from 0."""
        decay_steps = max(1, self.total_steps - self.warmup_steps)
        done = np.clip((steps - self.warmup_steps) / decay_steps, 0, 1)
        after_warmup = {
            "constant": np.full(len(steps), peak),
            "cosine": self.final_rate + (peak - self.final_rate) * (1 + np.cos(np.pi * done)) / 2,
            "step": peak * self.drop_factor ** (steps // self.drop_every),
        }[self.type]
        warming = peak * steps / max(1, self.warmup_steps)
        return np.where(steps < self.warmup_steps, warming, after_warmup)


@dataclass(frozen=True)
class Optimizer:
    """The gradients are clipped by value, then by norm, then get `l2`, and then make the step."""

    type: str
    learning_rate: float  # under a schedule, the peak: `epochs.rates` has each step's
    momentum: float = 0.0
    nesterov: bool = False
    beta1: float = 0.9
    beta2: float = 0.999
    epsilon: float = 1e-7
    weight_decay: float = 0.0
    rho: float = 0.9  # RMSprop's weight on the old mean square

    # Each of the rest is a feature of its own name, which a backend must declare.
    schedule: Schedule | None = None
    clip_value: float | None = None
    clip_norm: float | None = None  # of all the gradients together
    l2: float = 0.0  # times the weight, is added to its gradient; the loss does not include it
    decay_matrices_only: bool = False  # of both `l2` and `weight_decay`
    rate_in_velocity: bool = False  # SGD's velocity sums rate × gradient, as in Keras
    epsilon_after_correction: bool = False  # Adam's, as in PyTorch
    epsilon_outside_root: bool = False  # RMSprop's, as in PyTorch

    @property
    def features(self) -> set[str]:
        """The type, and each optional part that is in use."""
        names = [field.name for field in dataclasses.fields(self)]
        optional = names[names.index("schedule") :]
        return {self.type, *(name for name in optional if getattr(self, name))}

    def decays(self, spec: TensorSpec) -> bool:
        """Whether `l2` and `weight_decay` apply to this tensor."""
        return spec.trained and (spec.is_matrix or not self.decay_matrices_only)

    def rates(self, first: int, count: int) -> Array:
        """The learning rates of so many steps, from a first one counted from 0."""
        if self.schedule is None:
            return np.full(count, self.learning_rate)
        return self.schedule.rates(self.learning_rate, np.arange(first, first + count))
