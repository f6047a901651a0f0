"""Checks the timed loop as it is at its end: its rate, its mode, and whether it still trains.

Once the final weights are recorded, the same `train` call gets a few more epochs of one step each.
"""

from pathlib import Path

import numpy as np

from harness.autodiff.arithmetic import ROUNDOFF
from harness.proof.batches import fill_batch
from harness.proof.dropout import has_dropout
from harness.proof.findings import Findings, Mismatch
from harness.proof.forward_checks import check_loss, check_statistics
from harness.proof.hidden_state import possible_states
from harness.proof.optimizers import State, build_optimizer
from harness.proof.reference import differentiate
from harness.proof.steps import Step, follow_step, sample
from harness.proof.tolerance import Expected
from harness.proof.trials import Snapshots
from harness.proof.updates import UpdateBounds, rounding_of_update
from harness.worker import Array, Backend, Setup, Weights, metrics
from harness.worker.training import outputs

EXTRA_STEPS = 3  # two determine Adam's state, and the third tests it
CANDIDATES_PER_ROW = 8
# A state that is worked out from some updates passes their errors on to the others.
FITTING_MARGIN = 3
LARGEST_GRADIENT = 100  # that a run is taken to have had, as a multiple of the largest checked
VISIBLE_ROUNDOFFS = 100
SMALLEST_UPDATE = 1e-12


def hard_batches(backend: Backend, distinct: int, random: np.random.RandomState) -> list[Array]:
    """Batches of rows that the model still gets wrong. On the rest it would hardly move."""
    setup = backend.setup
    needed = EXTRA_STEPS * distinct
    candidates = random.permutation(len(setup.x))[: CANDIDATES_PER_ROW * needed]
    found = outputs(backend, setup.x[candidates])
    losses = metrics.row_losses(setup.loss, found, setup.y[candidates])
    hardest = np.resize(candidates[np.argsort(-losses)], needed)
    return [
        fill_batch(hardest[index::EXTRA_STEPS], setup.batch_size, random)
        for index in range(EXTRA_STEPS)
    ]


def check_last_steps(
    findings: Findings,
    setup: Setup,
    final: Weights,
    batches: list[Array],
    files: list[Path],
    losses: list[float | None],
) -> None:
    """Compare the extra steps. `files` hold the weights after each."""
    steps = []
    weights = final
    for number, (batch, file, loss) in enumerate(zip(batches, files, losses, strict=True), 1):
        findings.progress(f"proof: step {number} of {len(batches)} after the last epoch")
        before = weights
        weights = Snapshots.load(file)
        step = follow_step(setup, batch, before, weights, loss)
        if step.has_diverged:
            findings.doubt("the steps after the last epoch overflow float32")
            return
        check_statistics(findings, _when(setup, number), setup, step)
        check_loss(findings, _when(setup, number), setup, step)
        steps.append(step)
    _check_updates(findings, setup, steps)


def check_still_training(
    setup: Setup, final: Weights, batch: Array, later: Weights, early_sizes: dict[str, float]
) -> None:
    """Tensors that should visibly move in the extra steps must not stand still.

    Adam's state could explain that away, with a second moment beyond any gradient that was seen.
    Under dropout, whose masks are unknown, nothing more than this can be checked.
    """
    gradients = differentiate(setup, final, batch).gradients
    frozen = []
    for key, whole_gradient in gradients.items():
        gradient = {key: sample(whole_gradient)}
        weights = {key: sample(final[key])}
        ceiling = LARGEST_GRADIENT * max(early_sizes.get(key, 0.0), np.abs(gradient[key]).max())
        state = State(_steps_taken(setup), second_moment={key: np.array(ceiling**2)})
        updates, _ = build_optimizer(setup.optimizer)(gradient, state, weights)
        visible = VISIBLE_ROUNDOFFS * ROUNDOFF * np.abs(weights[key]) + SMALLEST_UPDATE
        if np.any(np.abs(updates[key]) > visible) and np.array_equal(final[key], later[key]):
            frozen.append(key)
    # Masks may by chance keep every gradient from one tensor.
    has_moved = any(not np.array_equal(final[key], later[key]) for key in gradients)
    if frozen and not (has_moved and has_dropout(setup)):
        raise Mismatch(
            f"{EXTRA_STEPS} more steps after epoch {setup.epochs} did not change {frozen[0]}: "
            f"the backend had stopped training{' it' if has_moved else ''}."
        )


def _steps_taken(setup: Setup) -> int:
    return setup.epochs * setup.steps_per_epoch


def _when(setup: Setup, number: int) -> str:
    return f"step {number} after epoch {setup.epochs}"


def _check_updates(findings: Findings, setup: Setup, steps: list[Step]) -> None:
    """Each weight's updates must follow from some state of the optimizer."""
    states = possible_states(setup.optimizer, steps, _steps_taken(setup))
    bounds = UpdateBounds(setup.optimizer, states)
    first, *later = steps
    # The first step's gradient goes into the state, so its slack holds for the others too.
    slacks = {
        key: max(float(step.gradients[key].widened().slack) for step in steps)
        for key in first.gradients
    }
    predictions = []
    for step in later:
        gradients = {key: Expected(step.gradients[key].value, slacks[key]) for key in slacks}
        predictions.append(bounds.advance(gradients, step.weights))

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
        place = f"in the steps after epoch {setup.epochs}, {key}"
        findings.compare(place, expected, found, noun="an update")
