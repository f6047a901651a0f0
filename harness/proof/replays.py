"""Compares a backend with itself: the same batches must end alike, however epochs divide them.

That shows that an epoch's length and number change nothing, in the timed run too. It needs no
reference, and on a CPU the built-in backends repeat themselves bit for bit.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from harness.autodiff.arithmetic import ROUNDOFF
from harness.proof.batches import join_into_epochs
from harness.proof.dropout import has_dropout
from harness.proof.findings import Findings, Mismatch
from harness.proof.first_steps import FirstSteps
from harness.proof.last_steps import ExtraSteps, check_last_steps, hard_batches, should_move
from harness.proof.rates import at_step
from harness.proof.tolerance import MARGIN, Expected
from harness.proof.trials import MAX_EPOCHS, Snapshots, evaluate_briefly, run_trial
from harness.worker import Array, Backend, Setup, Weights, tensor_specs
from harness.worker.jobs import Job
from harness.worker.training import copied

SAME_END = 1e-3  # of the distance that the weights moved
JITTER = 16 * ROUNDOFF
LATE_EPOCH_STEPS = 16  # where there is room, a replay's last epochs have at least so many in all

# `verify` has no timed run to pay for its replay, and keeps to these.
UNTIMED_FLOPS = 3e10
UNTIMED_MIN_STEPS = 13
UNTIMED_MAX_STEPS = 600

Epoch = list[Array]  # its batches


@dataclass(frozen=True)
class ReplayPlan:
    """How much of a run's beginning is replayed."""

    epochs: int
    steps_per_epoch: int


def plan_replay(job: Job) -> ReplayPlan:
    """Enough whole epochs that, cut up, they make as many epochs as the run has."""
    setup = job.setup
    steps = setup.steps_per_epoch
    needed = min(setup.epochs, MAX_EPOCHS) + steps // 2 + min(steps // 2, LATE_EPOCH_STEPS)
    epochs = max(1, min(setup.epochs, math.ceil(needed / steps)))
    affordable = int(UNTIMED_FLOPS / max(1, setup.step_flops))
    budget = min(max(affordable, UNTIMED_MIN_STEPS), UNTIMED_MAX_STEPS)
    if job.timed and setup.epochs:
        if has_dropout(setup):
            # The timed run's own last steps cannot be checked, so its copy goes as far as it may.
            epochs = max(epochs, min(setup.epochs, budget // steps))
        return ReplayPlan(epochs, steps)
    return ReplayPlan(max(1, min(epochs, budget // steps)), min(steps, budget))


def check_joined_steps(
    findings: Findings, backend: Backend, start: Weights, batches: list[Array], single: FirstSteps
) -> None:
    """The checked steps must end alike when they share an epoch, with no evaluation between."""
    findings.progress("proof: the same steps in one epoch")
    epochs = join_into_epochs(backend.setup, batches)
    losses = run_trial(backend, start, _orders(epochs))
    joined = copied(backend.weights())
    what = f"the first {len(batches)} steps end elsewhere when each is an epoch of its own"
    apart = Snapshots.load(single.after_last)
    is_same = _compare_ends(findings, backend, start, epochs, joined, apart, what)

    step_losses = [loss for loss in single.losses[: len(epochs[0])] if loss is not None]
    if is_same and losses[0] is not None and len(step_losses) == len(epochs[0]):
        mean = np.average(step_losses, weights=[len(batch) for batch in epochs[0]])
        expected = Expected(np.array([mean]), SAME_END * abs(mean) + MARGIN * ROUNDOFF)
        guesses = [("it is not weighted by the batches' rows", np.mean(step_losses, keepdims=True))]
        findings.compare("an epoch's mean loss", expected, np.array(losses[:1]), guesses)


def check_replay(
    findings: Findings,
    backend: Backend,
    job: Job,
    first: FirstSteps,
    timed: Weights | None,
    snapshots: Snapshots,
) -> None:
    """The run's first epochs must end alike when they are cut into many.

    `timed` is what the timed run held after them. Without it they are trained here, and the steps
    that follow them are checked in place of those that follow the timed run.
    """
    plan = plan_replay(job)
    size = job.setup.batch_size
    whole = []
    for epoch in range(plan.epochs):
        order = job.order(epoch)[: plan.steps_per_epoch * size]
        whole.append([order[start : start + size] for start in range(0, len(order), size)])
    cut = _cut_up(whole, min(job.setup.epochs, MAX_EPOCHS))
    steps = plan.epochs * plan.steps_per_epoch

    findings.progress(f"proof: replaying {steps:,} steps in shorter epochs")
    cut_end = _train_cut(backend, job.weights, cut, first)
    if timed is None:
        findings.progress(f"proof: {steps:,} steps in whole epochs")
        extra = _train_whole(backend, job.weights, whole, first, snapshots)
        check_last_steps(findings, backend.setup, extra, first.gradient_sizes)
        timed = extra.start

    how = f"cut into {len(cut)} epochs, not {len(whole)}" if len(cut) > len(whole) else "repeated"
    what = f"the run's first {steps:,} steps end elsewhere when they are {how}"
    _compare_ends(findings, backend, job.weights, whole, timed, cut_end, what, steps)


def _train_cut(backend: Backend, start: Weights, cut: list[Epoch], first: FirstSteps) -> Weights:
    """Give the weights at the end. On the way, no epoch of a single step may be skipped."""
    setup = backend.setup
    trained = [spec.key for spec in tensor_specs(setup.layers) if spec.trained]
    latest = start
    idle: list[tuple[int, Weights]] = []

    def after_epoch(epoch: int) -> None:
        nonlocal latest
        before = latest
        latest = copied(backend.weights())
        is_still = all(np.array_equal(before[key], latest[key]) for key in trained)
        if is_still and len(cut[epoch - 1]) == 1 and not idle:
            idle.append((epoch, before))
        if epoch.bit_count() == 1:  # after epochs 1, 2, 4, 8 and so on
            evaluate_briefly(backend)

    steps = sum(map(len, cut))
    run_trial(backend, start, _orders(cut), after_epoch, scheduled_steps=steps)
    for epoch, weights in idle:
        number = sum(map(len, cut[:epoch]))
        batch = cut[epoch - 1][0]
        then = replace(setup, optimizer=at_step(setup.optimizer, number - 1, steps))
        if should_move(then, weights, batch, number - 1, first.gradient_sizes):
            raise Mismatch(f"step {number:,} of a replay, in its epoch {epoch}, changed no weight.")
    return latest


def _train_whole(
    backend: Backend, start: Weights, whole: list[Epoch], first: FirstSteps, snapshots: Snapshots
) -> ExtraSteps:
    """The backend must come with the weights of the replay, by which hard rows are chosen."""
    random = np.random.RandomState(backend.setup.seed)
    batches = hard_batches(backend, first.distinct_rows, random)
    files = []

    def after_epoch(epoch: int) -> None:
        if epoch >= len(whole):
            files.append(snapshots.save(backend.weights()))

    steps = sum(map(len, whole))
    losses = run_trial(backend, start, [*_orders(whole), *batches], after_epoch, steps)
    end = Snapshots.load(files[0])
    return ExtraSteps(steps, f"{steps:,} steps", end, batches, files[1:], losses[len(whole) :])


def _cut_up(whole: list[Epoch], run_epochs: int) -> list[Epoch]:
    """Half an epoch, then single steps until the run's last epoch number, then long epochs again.

    The first must be the longest, as the contract promises.
    """
    longest = math.ceil(len(whole[0]) / 2)
    steps_left = sum(map(len, whole))
    cut: list[Epoch] = []
    for batches in whole:
        while batches:
            is_early = 0 < len(cut) < max(run_epochs, 3)
            is_single = is_early and steps_left > min(longest // 2, LATE_EPOCH_STEPS)
            length = 1 if is_single else longest
            cut.append(batches[:length])
            batches = batches[length:]
            steps_left -= len(cut[-1])
    return cut


def _orders(epochs: list[Epoch]) -> list[Array]:
    return [np.concatenate(batches) for batches in epochs]


def _compare_ends(
    findings: Findings,
    backend: Backend,
    start: Weights,
    epochs: list[Epoch],
    end: Weights,
    other_end: Weights,
    what: str,
    scheduled_steps: int = 0,
) -> bool:
    """Whether two trainings ended alike. `end` is where `epochs` led."""
    setup = backend.setup
    gap = _relative_gap(setup, start, end, other_end)
    if gap <= SAME_END:
        return True

    # Training can magnify rounding without limit. See how far it does so here.
    findings.progress("proof: measuring how far rounding alone moves the weights")
    random = np.random.RandomState(setup.seed)
    jittered = {
        key: tensor * (1 + JITTER * random.uniform(-1, 1, tensor.shape)).astype(np.float32)
        for key, tensor in start.items()
    }
    run_trial(backend, jittered, _orders(epochs), scheduled_steps=scheduled_steps)
    control = backend.weights()
    drift = min(_relative_gap(setup, start, side, control) for side in (end, other_end))

    sizes = (
        f"The weights differ by {gap:.2%} of the distance that they moved, "
        f"and rounding alone moved them by {drift:.2%}"
    )
    if gap > MARGIN * drift:
        findings.worst = max(findings.worst, gap / max(SAME_END, MARGIN * drift))
        raise Mismatch(
            f"{what}. {sizes}. So what the backend trains depends on an epoch's length or "
            "number, on an evaluation, or on chance."
        )
    findings.doubt(f"{what}. {sizes}, so this may be a fault or may be rounding")
    return False


def _relative_gap(setup: Setup, start: Weights, end: Weights, other_end: Weights) -> float:
    """The distance between two ends, over that moved: the larger of trained tensors and others."""
    gaps = [0.0]
    for trained in (True, False):
        keys = [spec.key for spec in tensor_specs(setup.layers) if spec.trained == trained]
        apart = _distance(end, other_end, keys)
        if apart != 0:
            gaps.append(apart / max(_distance(start, end, keys), _distance(start, other_end, keys)))
    return float(np.nan_to_num(gaps, nan=np.inf).max())


def _distance(first: Weights, second: Weights, keys: list[str]) -> float:
    squares = (np.square(first[key] - second[key], dtype=np.float64).sum() for key in keys)
    return math.sqrt(sum(squares))
