"""One comparison of a backend with the reference, and all that it rested on."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from harness.proof.schedule import Step
from harness.proof.tolerance import Expected
from harness.worker import Array, Setup, Weights
from harness.worker.contract import is_trained


@dataclass(frozen=True)
class Evidence:
    when: str
    subject: str  # "outputs", "loss", or a tensor's key
    expected: Expected
    found: Array
    setup: Setup
    before: Weights
    step: Step | None = None
    gradients: Sequence[Array] = ()  # the reference's, of this tensor, at each step so far
    after: Weights = field(default_factory=dict)
    x: Array | None = None  # the rows that gave the outputs

    @property
    def is_update(self) -> bool:
        return self.subject in self.before and is_trained(self.subject)

    @cached_property
    def excess(self) -> float:
        return float(self.expected.excess(self.found).max())

    def describe(self) -> str:
        worst = self.expected.excess(self.found).argmax()
        found, expected = np.ravel(self.found)[worst], np.ravel(self.expected.value)[worst]
        return (
            f"{self.when}, {self.subject}: {'an update' if self.is_update else 'a value'} is {found:.7g} where the "
            f"reference has {expected:.7g}, off by {abs(found - expected):.2g}: {self.excess:,.3g} times the tolerance."
        )
