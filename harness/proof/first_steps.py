"""Checks a training's first steps against the reference, in full.

A compiled loop shows nothing between its steps, so each step here is an epoch of its own, with an
evaluation after it. The replays then show that longer epochs take the same steps.
"""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from harness.proof import causes
from harness.proof.findings import Findings
from harness.proof.forward_checks import check_loss, check_outputs, check_statistics
from harness.proof.optimizers import State
from harness.proof.rates import at_step
from harness.proof.steps import Step, follow_step
from harness.proof.tolerance import UNDERFLOW, Expected
from harness.proof.trials import Snapshots, evaluate_briefly, run_trial
from harness.proof.updates import UpdateBounds
from harness.worker import Array, Backend, Weights
from harness.worker.training import outputs

COARSEST_RESOLUTION = 0.05  # a check that would miss an update wrong by more is inconclusive
NEGLIGIBLE = 1e-4  # of the model's largest gradient


@dataclass(frozen=True)
class FirstSteps:
    """What the backend did in the checked steps, for the checks that build on them."""

    distinct_rows: int  # that the reference can afford in a batch
    losses: list[float | None]
    after_first: Path  # snapshots
    after_last: Path
    gradient_sizes: dict[str, float]  # each trained tensor's largest


def check_first_steps(
    findings: Findings,
    backend: Backend,
    start: Weights,
    batches: list[Array],
    distinct_rows: int,
    x: Array,
    snapshots: Snapshots,
) -> FirstSteps:
    """Train on the batches, compare every step, and then the outputs for the rows `x`."""
    setup = backend.setup
    files = []

    def after_epoch(epoch: int) -> None:
        files.append(snapshots.save(backend.weights()))
        evaluate_briefly(backend)

    findings.progress("proof: the backend takes its first steps")
    losses = run_trial(backend, start, batches, after_epoch)

    checker = _UpdateChecker(findings, backend)
    weights = start
    for number, (batch, file, loss) in enumerate(zip(batches, files, losses, strict=True), 1):
        findings.progress(f"proof: step {number} of {len(batches)}")
        before = weights
        weights = snapshots.load(file)
        step = follow_step(
            setup, at_step(setup.optimizer, number - 1, 0), batch, before, weights, loss
        )
        if step.has_diverged:
            findings.doubt(
                f"the checked steps overflow float32 by step {number}. "
                "Lower train.optimizer.learning_rate, or scale the data"
            )
            break
        check_statistics(findings, f"step {number}", setup, step)
        checker.check(step, before)
        check_loss(findings, f"step {number}", setup, step)
    else:
        when = f"after step {len(batches)}"
        check_outputs(findings, when, setup, weights, x, outputs(backend, x))
        checker.judge_resolution()
    return FirstSteps(distinct_rows, losses, files[0], files[-1], checker.gradient_sizes)


class _UpdateChecker:
    """Compares each step's updates, and keeps track of how small an error would have shown."""

    def __init__(self, findings: Findings, backend: Backend) -> None:
        self._findings = findings
        self._setup = backend.setup
        self._narrow = UpdateBounds(State())
        self._wide = UpdateBounds(State())
        self._steps: list[Step] = []
        self._resolutions: dict[str, float] = {}
        self.gradient_sizes: dict[str, float] = {}

    def check(self, step: Step, before: Weights) -> None:
        self._steps.append(step)
        with_kinks = {key: gradient.widened() for key, gradient in step.gradients.items()}
        narrow = self._narrow.advance(step, step.gradients)
        wide = self._wide.advance(step, with_kinks)
        for key, change in step.changes.items():
            # Where rounding alone explains the update, that much more has been shown.
            is_narrow = narrow[key].excess(change).max() <= 0.5
            expected = narrow[key] if is_narrow else wide[key]
            place = f"step {len(self._steps)}, {key}"
            guesses = causes.for_update(self._setup, self._steps, key, before)
            self._findings.compare(place, expected, change, guesses, noun="an update")
            best_so_far = self._resolutions.get(key, math.inf)
            self._resolutions[key] = min(best_so_far, _resolution(expected))
            size = np.abs(step.gradients[key].value).max()
            self.gradient_sizes[key] = max(self.gradient_sizes.get(key, 0.0), size)

    def judge_resolution(self) -> None:
        """Doubt the result if some tensor's updates could have been far off, and passed."""
        sizes = self.gradient_sizes
        # Some tensors have no gradient to get wrong, such as a bias that a batch norm removes.
        floor = NEGLIGIBLE * max(sizes.values())
        resolutions = {key: self._resolutions[key] for key in sizes if sizes[key] > floor}
        if not resolutions:
            self._findings.doubt("every gradient is zero, so the checked steps show nothing")
            return
        key = max(resolutions, key=resolutions.__getitem__)
        self._findings.resolution = resolutions[key]
        if resolutions[key] > COARSEST_RESOLUTION:
            size = "any size" if resolutions[key] >= 1 else f"{resolutions[key]:.0%}"
            self._findings.doubt(
                f"the updates of {key} are so small beside float32's rounding that an error of "
                f"{size} in them could pass"
            )


def _resolution(update: Expected) -> float:
    """The smallest share by which the whole update could be off, and be noticed."""
    return float(((update.slack + UNDERFLOW) / (np.abs(update.value) + UNDERFLOW)).min())
