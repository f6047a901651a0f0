from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from harness.data.loading import load_examples
from harness.data.preparation import prepare
from harness.layers import KINDS
from harness.layers.activations import ACTIVATIONS
from harness.measure.probes import probes
from harness.proof.optimizers import State, build_optimizer
from harness.proof.reference import LOSSES, differentiate, infer
from harness.proof.tolerance import Expected
from harness.proof.updates import UpdateBounds
from harness.task.files import load_task
from harness.task.model import resolve_layers
from harness.task.weights import initial_weights
from harness.worker import Epochs, Optimizer, Setup, metrics
from tests.making import dense, write_task
from tests.random_models import write_random_task

NUDGE = 1e-7


def setup_of(layers, loss, x, y):
    return Setup(layers, loss, Optimizer("sgd", 1.0), np.asarray(x), np.asarray(y), len(x), 1)


def weights_for(layers, seed):
    """Weights that are off zero, so that no unit sits on a kink."""
    random = np.random.RandomState(seed)
    return {
        key: value + random.uniform(0.05, 0.2, value.shape)
        for key, value in initial_weights(layers, "he_normal", seed).items()
    }


def random_setup(seed):
    task = load_task(write_random_task(Path(), seed)).task
    data = prepare(task, load_examples(task.data, Path(), offline=True), seed)
    setup = setup_of(data.layers, task.train.loss, data.x_train, data.y_train)
    return setup, weights_for(data.layers, seed)


def probe_setups():
    """Each probe's model, straight from its arrays."""
    for task, examples in probes():
        layers = resolve_layers(task.model, examples.x.shape[1:])
        setup = setup_of(layers, task.train.loss, examples.x[:6], examples.y[:6])
        yield (
            replace(setup, label_smoothing=task.train.label_smoothing or 0.0),
            weights_for(layers, 0),
        )


def test_gradients_match_finite_differences_for_the_whole_vocabulary():
    random = np.random.RandomState(0)
    seen = set()
    for seed, (setup, weights) in enumerate([*map(random_setup, range(60)), *probe_setups()]):
        batch = np.arange(len(setup.x))
        for key, gradient in differentiate(setup, weights, batch).gradients.items():
            # A padding token's row is denied its gradient on purpose.
            direction = random.standard_normal(gradient.shape) * (
                gradient != 0 if "table" in key else 1
            )
            up = differentiate(setup, {**weights, key: weights[key] + NUDGE * direction}, batch)
            down = differentiate(setup, {**weights, key: weights[key] - NUDGE * direction}, batch)
            slope = (up.loss - down.loss).item() / (2 * NUDGE)
            expected = pytest.approx((gradient * direction).sum(), rel=1e-4, abs=1e-7)
            assert slope == expected, (seed, key)
        seen |= setup.features
    assert seen >= {*KINDS, *ACTIVATIONS, *LOSSES, "inputs"}


@pytest.mark.parametrize("seed", range(12))
def test_a_repeated_row_counts_as_its_copies_would(seed):
    setup, weights = random_setup(seed)
    batch = np.array([0, 1, 1, 2, 2, 2, 2, 1, 2])
    copies = setup_of(setup.layers, setup.loss, setup.x[batch], setup.y[batch])
    weighted = differentiate(setup, weights, batch)
    spelt_out = differentiate(copies, weights, np.arange(len(batch)))
    assert weighted.loss == pytest.approx(spelt_out.loss)
    for key, values in {**weighted.gradients, **weighted.statistics}.items():
        assert values == pytest.approx({**spelt_out.gradients, **spelt_out.statistics}[key])


@pytest.mark.parametrize(
    ("settings", "gradients", "change"),
    [
        (Optimizer("adam", 1, epsilon=1e-8), [1e-6], -0.760),
        (Optimizer("sgd", 0.1, momentum=0.9, nesterov=True), [1], -0.19),
        (Optimizer("sgd", 0.1, momentum=0.9), [1, 1], -0.19),
        (Optimizer("adamw", 0.1, weight_decay=0.5), [4], -0.1 - 0.1 * 0.5 * 2),
    ],
)
def test_optimizers_give_the_known_answers(settings, gradients, change):
    state = State()
    for gradient in gradients:
        updates, state = build_optimizer(settings)({"w": np.array(gradient)}, state, {"w": 2.0})
    assert updates["w"] == pytest.approx(change, abs=5e-4)


def test_an_unknown_optimizer_is_not_taken_for_another():
    with pytest.raises(KeyError, match="lion"):
        build_optimizer(Optimizer("lion", 0.1))


def layers_for(shape, *written):
    return resolve_layers(load_task(write_task(Path(), "t", {}, list(written))).task.model, shape)


def test_a_confident_mistake_keeps_its_loss_and_gradient():
    setup = setup_of(layers_for((3,), dense(3)), "cross_entropy", [[0, 50, 0]], [0])
    result = differentiate(setup, {"0.kernel": np.eye(3), "0.bias": np.zeros(3)}, np.arange(1))
    assert result.loss == pytest.approx([50])
    assert result.gradients["0.bias"] == pytest.approx([-1, 1, 0])


def test_a_flat_target_is_not_broadcast():
    arrays = {"x_train": [[1.0], [2.0]], "y_train": [1.0, 2.0], "x_test": [[1.0]], "y_test": [1.0]}
    task = load_task(write_task(Path(), "t", arrays, [dense(1)], loss="mse")).task
    data = prepare(task, load_examples(task.data, Path(), offline=True), 0)
    assert metrics.score("mse", data.x_train, data.y_train, np.ones(1))["loss"] == 0


def test_a_short_batch_counts_by_its_rows():
    epochs = Epochs(1, lambda epoch: np.arange(5), 4, wait=lambda: None)
    assert [len(rows) for rows in epochs.batches()] == [4, 1]
    epochs.end([0.0, 5.0])
    assert epochs.losses == [1.0]


def test_same_padding_puts_the_odd_pixel_last_and_flatten_goes_by_pixel():
    conv = {"type": "conv2d", "filters": 2, "kernel": 2, "padding": "same"}
    layers = layers_for((2, 2, 1), conv, {"type": "flatten"})
    weights = {"0.kernel": np.ones((2, 2, 1, 1)) * [1, 10], "0.bias": np.zeros(2)}
    outputs = infer(layers, weights, np.arange(1, 5).reshape(1, 2, 2, 1))
    assert outputs.tolist() == [[10, 100, 6, 60, 7, 70, 4, 40]]


def test_batch_norm_keeps_the_biased_variance():
    layers = layers_for((1,), {"type": "batch_norm"})
    setup = setup_of(layers, "mse", [[0.0], [4.0]], [[-1.0], [1.0]])
    result = differentiate(setup, initial_weights(layers, "he_normal", 0), np.arange(2))
    assert result.loss == pytest.approx([0], abs=1e-10)
    assert result.statistics["0.mean"] == pytest.approx([0.2])
    assert result.statistics["0.variance"] == pytest.approx([0.9 + 0.4])


def test_an_updates_slack_covers_every_gradient_within_its_own():
    settings = Optimizer("adam", 1.0)
    random = np.random.RandomState(0)
    bounds = UpdateBounds(State())
    state = State()
    weights = {"w": np.zeros(100_000)}
    step = SimpleNamespace(settings=settings, weights=weights, decaying=weights)
    for slack in (0.01, 10.0, 1.0):  # Adam's step peaks inside the second interval
        exact = random.standard_normal(100_000)
        found = exact + slack * random.uniform(-1, 1, 100_000)
        expected = bounds.advance(step, {"w": Expected(exact, slack)})["w"]
        updates, state = build_optimizer(settings)({"w": found}, state, weights)
        assert expected.excess(updates["w"]).max() <= 1
        if slack < 1:
            assert np.median(expected.slack) < 4 * slack  # it is not simply wide
