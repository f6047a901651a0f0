"""The whole proof of one job: which checks run, on what, and in which order."""

import contextlib
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from harness.proof import last_steps
from harness.proof.batches import count_distinct_rows, first_batches
from harness.proof.dropout import check_dropout, check_dropout_acts, has_dropout, without_dropout
from harness.proof.dropout_gradients import check_dropout_gradients
from harness.proof.findings import Findings, Mismatch
from harness.proof.first_steps import FirstSteps, check_first_steps
from harness.proof.forward_checks import check_outputs, check_round_trip
from harness.proof.kinks import clear_of_kinks
from harness.proof.rates import rates_for
from harness.proof.replays import check_joined_steps, check_replay, plan_replay
from harness.proof.trials import Snapshots
from harness.worker import Array, Backend, Unsupported
from harness.worker.jobs import Job, Outcome, Verdict
from harness.worker.training import copied, outputs


class Proof:
    """Follows a timed run, off the clock, and then checks the backend that ran it."""

    extra_epochs = last_steps.EXTRA_STEPS

    def __init__(
        self, backend: Backend, job: Job, folder: Path, progress: Callable[[str], None]
    ) -> None:
        self._backend = backend
        self._job = job
        self._setup = job.setup
        self._snapshots = Snapshots(folder)
        self._findings = Findings(progress)
        self._random = np.random.RandomState(job.setup.seed)
        steps = job.setup.epochs * job.setup.steps_per_epoch
        self.rates_of = rates_for(job.setup.optimizer, scheduled_steps=steps)
        self._replayed_epochs = plan_replay(job).epochs
        self._after_replayed_epochs: Path | None = None
        self._extra_batches: list[Array] = []
        self._after_extra_steps: list[Path] = []

    def epoch_ended(self, epoch: int) -> None:
        """Keep the weights that the checks will need. Epochs count from 1."""
        if epoch > self._setup.epochs:
            self._after_extra_steps.append(self._snapshots.save(self._backend.weights()))
        elif epoch == self._replayed_epochs and not has_dropout(self._setup):
            # The training must not fail for this. The replay can train these epochs again.
            with contextlib.suppress(OSError, MemoryError):
                self._after_replayed_epochs = self._snapshots.save(self._backend.weights())

    def extra_order(self, index: int) -> Array:
        """The rows of one of the extra epochs, which follow the run's last."""
        if not self._extra_batches:
            distinct = count_distinct_rows(self._setup, self._job.weights)
            self._extra_batches = last_steps.hard_batches(self._backend, distinct, self._random)
        return self._extra_batches[index]

    def judge(self, outcome: Outcome, extra_losses: list[float | None]) -> Verdict:
        """Run every check, until one finds a mismatch."""
        try:
            with np.errstate(all="ignore"):
                self._run_checks(outcome, extra_losses)
        except Mismatch as mismatch:
            return self._findings.verdict(mismatch)
        except MemoryError:
            self._findings.doubt("the proof ran out of memory")
        return self._findings.verdict()

    def _run_checks(self, outcome: Outcome, extra_losses: list[float | None]) -> None:
        """The plainest checks come first, as their messages place a fault most exactly."""
        findings = self._findings
        job = self._job
        setup = self._setup
        findings.progress("proof: the initial outputs")
        self._backend.load(copied(job.weights))
        check_round_trip(job.weights, self._backend.weights())
        distinct = count_distinct_rows(setup, job.weights)
        rows = np.unique(np.linspace(0, len(job.x_test) - 1, distinct).astype(int))
        x = job.x_test[rows]
        check_outputs(findings, "before step 1", setup, job.weights, x, outputs(self._backend, x))

        # Masks cannot be compared, so steps are checked on a copy that drops nothing.
        backend = self._backend
        if has_dropout(setup):
            backend = type(backend)(replace(setup, layers=without_dropout(setup.layers)))
        first = self._check_first_steps(backend, distinct, x)

        if job.timed:
            final_outputs = outcome.test_outputs[rows]
            check_outputs(findings, "after training", setup, outcome.weights, x, final_outputs)
        if self._extra_batches:
            extra = last_steps.ExtraSteps(
                steps_before=setup.epochs * setup.steps_per_epoch,
                when=f"epoch {setup.epochs}",
                start=outcome.weights,
                batches=self._extra_batches,
                files=self._after_extra_steps,
                losses=extra_losses,
            )
            last_steps.check_last_steps(findings, setup, extra, first.gradient_sizes)

        file = self._after_replayed_epochs
        timed = Snapshots.load(file) if file else None
        check_replay(findings, backend, job, first, timed, self._snapshots)
        if has_dropout(setup):
            self._check_dropout()

    def _check_first_steps(self, backend: Backend, distinct: int, x: Array) -> FirstSteps:
        findings = self._findings
        batches = first_batches(self._setup, distinct, self._random)
        start = clear_of_kinks(self._setup, self._job.weights, batches[0])
        single = check_first_steps(findings, backend, start, batches, distinct, x, self._snapshots)
        check_joined_steps(findings, backend, start, batches, single)
        if has_dropout(self._setup):
            unmasked = Snapshots.load(single.after_first)
            check_dropout_acts(findings, self._backend, start, batches[0], unmasked)
        return single

    def _check_dropout(self) -> None:
        try:
            check_dropout(self._findings, type(self._backend), self._setup)
            check_dropout_gradients(self._findings, type(self._backend), self._setup)
        except Unsupported as refusal:
            self._findings.doubt(f"the backend refuses a model that checks dropout: {refusal}")
