"""Compares what a backend did with what the reference expects, and names the first difference."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from harness.proof import causes
from harness.proof.arithmetic import Exact
from harness.proof.dropout import dropout_fault, dropout_trials
from harness.proof.evidence import Evidence
from harness.proof.reference import Pass, forward, loss_and_gradients
from harness.proof.schedule import OUTPUT_ROWS, Step, plan_steps, step_trial
from harness.proof.tolerance import Expected, expect, expect_update
from harness.worker import Array, Setup, Weights
from harness.worker.contract import is_trained
from harness.worker.jobs import Job, Observation, Outcome, Trial


@dataclass(frozen=True)
class Verdict:
    mismatch: str | None
    worst: float | None = None  # the largest error, as a share of its tolerance


def trials_for(setup: Setup, weights: Weights, x_test: Array) -> tuple[Trial, ...]:
    return step_trial(setup, weights, x_test), *dropout_trials(setup)


def judge(job: Job, outcome: Outcome) -> Verdict:
    seen = outcome.observations[0]
    if problem := _wrong_weights(job.weights, seen[0].weights):
        return Verdict(problem)
    # Allowing for kinks takes many passes and is seldom needed, so it waits for a difference.
    for kinks in (False, True):
        worst, mismatch = 0.0, None
        with np.errstate(all="ignore"):
            for evidence in _evidence(job, outcome, kinks):
                worst = max(worst, evidence.excess)
                if worst > 1:
                    mismatch = evidence
                    break
        if mismatch is None:
            faults = map(dropout_fault, job.trials[1:], outcome.observations[1:])
            return Verdict(next(filter(None, faults), None), worst)
    assert mismatch is not None
    cause = causes.likely_cause(mismatch)
    return Verdict(
        mismatch.describe() + (f" Likely cause: {cause}." if cause else ""), min(worst, 1e30)
    )


def _wrong_weights(given: Weights, returned: Weights) -> str | None:
    for key, tensor in given.items():
        found = returned.get(key)
        if found is None or found.shape != tensor.shape:
            return f"before step 1, {key}: weights() gives {getattr(found, 'shape', 'nothing')}, not {tensor.shape}."
        if found.dtype != np.float32:
            return f"before step 1, {key}: weights() gives {found.dtype}, but training must be in float32."
        if not np.array_equal(found, tensor):
            return f"before step 1, {key}: weights() does not give back what load() was given."
    return None


def _evidence(job: Job, outcome: Outcome, kinks: bool) -> Iterator[Evidence]:
    setup, seen, x = job.setup, outcome.observations[0], job.trials[0].x
    yield _outputs("before step 1", setup, seen[0], x)
    steps, expected = plan_steps(setup), []
    for count, (step, before, after) in enumerate(zip(steps, seen, seen[1:], strict=False), 1):
        expected.append(_expect_step(setup, step, before.weights, kinks))
        yield from _step(setup, steps[:count], expected, seen[: count + 1])
        if count == len(steps):
            yield _outputs(f"after step {count}", setup, after, x)
    if job.timed:
        yield _outputs(
            "after training",
            setup,
            Observation(outcome.weights, outcome.test_outputs[:OUTPUT_ROWS]),
            x,
        )


def _outputs(when: str, setup: Setup, seen: Observation, x: Array) -> Evidence:
    expected = expect(
        lambda arithmetic: {"": forward(setup.layers, x, Pass(seen.weights, False, arithmetic))[0]}
    )
    return Evidence(when, "outputs", expected[""], seen.outputs, setup, seen.weights, x=x)


def _expect_step(setup: Setup, step: Step, weights: Weights, kinks: bool) -> dict[str, Expected]:
    x, y = setup.x[step.rows], setup.y[step.rows]

    def compute(arithmetic: Exact) -> Weights:
        run = Pass(weights, True, arithmetic)
        loss = loss_and_gradients(setup.layers, setup.loss, x, y, run)
        return {"loss": np.array(loss), **run.gradients, **run.statistics}

    return expect(compute, kinks=kinks)


def _step(
    setup: Setup,
    steps: list[Step],
    expected: list[dict[str, Expected]],
    seen: Sequence[Observation],
) -> Iterator[Evidence]:
    when, before, after = f"step {len(steps)}", seen[-2], seen[-1]
    for key, tensor in before.weights.items():
        if key not in expected[-1]:
            continue
        found, history = after.weights[key].astype(np.float64), [step[key] for step in expected]
        if is_trained(key):
            wanted, found = expect_update(setup.optimizer, history, tensor), found - tensor
        else:
            wanted = history[-1]
        gradients = [gradient.value for gradient in history]
        yield Evidence(
            when, key, wanted, found, setup, before.weights, steps[-1], gradients, after.weights
        )
    if after.loss is not None:
        shares = np.array([len(step.rows) * (step.epoch == steps[-1].epoch) for step in steps])
        losses = [[step["loss"].value, step["loss"].slack] for step in expected]
        wanted = Expected(*np.average(losses, axis=0, weights=shares))
        yield Evidence(when, "loss", wanted, np.array(after.loss), setup, before.weights, steps[-1])
