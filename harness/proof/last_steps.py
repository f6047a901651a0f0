"""Checks a long training as it is at its end: its rate, its mode, and whether it still trains.

Once the final weights are recorded, the same `train` call gets a few more epochs of one step each.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from harness.autodiff.arithmetic import ROUNDOFF
from harness.proof.batches import fill_batch
from harness.proof.dropout import has_dropout
from harness.proof.findings import Findings, Mismatch
from harness.proof.forward_checks import check_loss, check_statistics
from harness.proof.gradients import prepared
from harness.proof.hidden_state import possible_states
from harness.proof.optimizers import State, build_optimizer
from harness.proof.rates import at_step
from harness.proof.reference import differentiate
from harness.proof.steps import Step, follow_step, sample
from harness.proof.tolerance import Expected
from harness.proof.trials import Snapshots
from harness.proof.updates import UpdateBounds, rounding_of_update
from harness.worker import Array, Backend, Setup, Weights, metrics, tensor_specs
from harness.worker.training import outputs

EXTRA_STEPS = 3  # two determine Adam's state, and the third tests it
CANDIDATES_PER_ROW = 8
# A state that is worked out from some updates passes their errors on to the others.
FITTING_MARGIN = 3
LARGEST_GRADIENT = 100  # that a run is taken to have had, as a multiple of the largest checked
VISIBLE_ROUNDOFFS = 100
SMALLEST_UPDATE = 1e-12


@dataclass(frozen=True)
class ExtraSteps:
    """Steps that followed a training in the same `train` call, each as an epoch of its own."""

    steps_before: int
    when: str  # what they followed, for messages
    start: Weights
    batches: list[Array]
    files: list[Path]  # the weights after each
    losses: list[float | None]


def hard_batches(backend: Backend, distinct: int, random: np.random.RandomState) -> list[Array]:
    """Batches of rows that the model still gets wrong. On the rest it would hardly move."""
    setup = backend.setup
    if distinct == len(setup.x):
        return [fill_batch(random.permutation(distinct), setup.batch_size, random)] * EXTRA_STEPS
    needed = EXTRA_STEPS * distinct
    candidates = random.permutation(len(setup.x))[: CANDIDATES_PER_ROW * needed]
    found = outputs(backend, setup.x[candidates])
    losses = metrics.row_losses(setup.loss, found, setup.y[candidates], setup.huber_delta)
    hardest = np.resize(candidates[np.argsort(-losses)], needed)
    return [
        fill_batch(hardest[index::EXTRA_STEPS], setup.batch_size, random)
        for index in range(EXTRA_STEPS)
    ]


def check_last_steps(
    findings: Findings, setup: Setup, extra: ExtraSteps, early_sizes: dict[str, float]
) -> None:
    """Compare the extra steps with the reference, as far as the model's dropout allows."""
    _check_still_training(setup, extra, early_sizes)
    if has_dropout(setup):
        return
    steps = []
    weights = extra.start
    for index, batch in enumerate(extra.batches):
        when = f"step {index + 1} after {extra.when}"
        findings.progress(f"proof: {when}")
        before = weights
        weights = Snapshots.load(extra.files[index])
        settings = at_step(setup.optimizer, extra.steps_before + index, extra.steps_before)
        step = follow_step(setup, settings, batch, before, weights, extra.losses[index])
        if step.has_diverged:
            findings.doubt(f"the steps after {extra.when} overflow float32")
            return
        check_statistics(findings, when, setup, step)
        check_loss(findings, when, setup, step)
        steps.append(step)
    _check_updates(findings, setup, extra, steps)


def should_move(
    setup: Setup, weights: Weights, batch: Array, steps_before: int, early_sizes: dict[str, float]
) -> list[str]:
    """The tensors that a step on this batch must visibly change, whatever the optimizer's state.

    Adam's state could hold any tensor still, with a second moment beyond all the gradients seen.
    """
    keys = []
    gradients = prepared(setup, differentiate(setup, weights, batch).gradients, weights)
    for key, whole_gradient in gradients.items():
        gradient = {key: sample(whole_gradient)}
        tensor = {key: sample(weights[key])}
        ceiling = LARGEST_GRADIENT * max(early_sizes.get(key, 0.0), np.abs(gradient[key]).max())
        state = State(steps_before, second_moment={key: np.array(ceiling**2)})
        updates, _ = build_optimizer(setup.optimizer)(gradient, state, {})
        visible = VISIBLE_ROUNDOFFS * ROUNDOFF * np.abs(tensor[key]) + SMALLEST_UPDATE
        if np.any(np.abs(updates[key]) > visible):
            keys.append(key)
    return keys


def _check_still_training(setup: Setup, extra: ExtraSteps, early_sizes: dict[str, float]) -> None:
    end = Snapshots.load(extra.files[-1])
    trained = [spec.key for spec in tensor_specs(setup.layers) if spec.trained]
    still = [key for key in trained if np.array_equal(extra.start[key], end[key])]
    # Dropout's masks may by chance keep every gradient from one tensor.
    if not still or (has_dropout(setup) and still != trained):
        return
    for key in should_move(setup, extra.start, extra.batches[0], extra.steps_before, early_sizes):
        if key in still:
            raise Mismatch(
                f"{EXTRA_STEPS} more steps after {extra.when} did not change {key}, "
                "which should have moved."
            )


def _check_updates(findings: Findings, setup: Setup, extra: ExtraSteps, steps: list[Step]) -> None:
    """Each weight's updates must follow from some state of the optimizer."""
    states = possible_states(steps, extra.steps_before)
    bounds = UpdateBounds(states)
    first, *later = steps
    # The first step's gradient goes into the state, so its slack holds for the others too.
    slacks = {
        key: max(float(step.gradients[key].widened().slack) for step in steps)
        for key in first.gradients
    }
    predictions = []
    for step in later:
        gradients = {key: Expected(step.gradients[key].value, slacks[key]) for key in slacks}
        predictions.append(bounds.advance(step, gradients))

    for key in first.gradients:
        inherited = rounding_of_update(setup.optimizer, first.weights[key], first.changes[key])
        # The axes are the step, the possible state and the weight.
        values = np.stack([prediction[key].value for prediction in predictions])
        slack = np.stack([prediction[key].slack for prediction in predictions])
        possible = Expected(values, FITTING_MARGIN * (slack + inherited))
        found = np.stack([step.changes[key] for step in later])
        best = possible.excess(found[:, None]).max(0).argmin(0)
        choice = np.s_[:, best, np.arange(len(best))]
        expected = Expected(values[choice], np.asarray(possible.slack)[choice])
        place = f"in the steps after {extra.when}, {key}"
        findings.compare(place, expected, found, noun="an update")
