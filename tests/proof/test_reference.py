from pathlib import Path

import numpy as np
import pytest

from harness.data.loading import load_examples
from harness.data.preparation import prepare
from harness.proof.optimizers import update
from harness.proof.reference import LAYERS, Pass, forward, loss_and_gradients
from harness.task.files import load_task
from harness.task.model import initial_weights, resolve_layers
from harness.worker import Epochs, Optimizer, metrics, walk
from tests.making import dense, write_task
from tests.random_models import write_random_task


def test_gradients_match_finite_differences_for_the_whole_vocabulary():
    random, seen = np.random.RandomState(0), set()
    for seed in range(60):
        task = load_task(write_random_task(Path(), seed)).task
        data = prepare(task, load_examples(task.data, Path(), offline=True), seed)
        # Off zero, so that no unit sits on a kink.
        weights = {
            key: value + random.uniform(0.05, 0.2, value.shape)
            for key, value in initial_weights(data.layers, "he_normal", seed).items()
        }
        batch, run = (
            (data.layers, task.train.loss, data.x_train, data.y_train),
            Pass(weights, training=True),
        )
        loss_and_gradients(*batch, run)
        for key, gradient in run.gradients.items():
            nudge = 1e-7 * random.standard_normal(gradient.shape)
            up, down = (
                loss_and_gradients(*batch, Pass({**weights, key: weights[key] + way}, True))
                for way in (nudge, -nudge)
            )
            assert (up - down) / 2e-7 == pytest.approx(
                (gradient * nudge).sum() / 1e-7, rel=1e-4, abs=1e-7
            ), (seed, key)
        seen |= {
            word
            for layer in walk(data.layers)
            for word in (layer.type, layer.activation, task.train.loss)
        }
    assert seen >= {
        *LAYERS,
        "relu",
        "leaky_relu",
        "tanh",
        "sigmoid",
        "gelu",
        "mse",
        "cross_entropy",
        "binary_cross_entropy",
    }


@pytest.mark.parametrize(
    ("optimizer", "gradients", "change"),
    [
        (Optimizer("adam", 1, epsilon=1e-8), [1e-6], -0.760),
        (Optimizer("sgd", 0.1, momentum=0.9, nesterov=True), [1], -0.19),
        (Optimizer("sgd", 0.1, momentum=0.9), [1, 1], -0.19),
        (Optimizer("adamw", 0.1, weight_decay=0.5), [4], -0.1 - 0.1 * 0.5 * 2),
    ],
)
def test_optimizers_give_the_known_answers(optimizer, gradients, change):
    assert update(
        optimizer, [np.array(float(value)) for value in gradients], np.array(2.0)
    ) == pytest.approx(change, abs=5e-4)


def layers_for(shape, *written):
    return resolve_layers(load_task(write_task(Path(), "t", {}, list(written))).task.model, shape)


def test_a_confident_mistake_keeps_its_loss_and_gradient():
    run = Pass({"0.kernel": np.eye(3), "0.bias": np.zeros(3)}, training=True)
    assert loss_and_gradients(
        layers_for((3,), dense(3)), "cross_entropy", np.array([[0, 50, 0]]), np.array([0]), run
    ) == pytest.approx(50)
    assert run.gradients["0.bias"] == pytest.approx([-1, 1, 0])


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
    weights = {"0.kernel": np.ones((2, 2, 1, 1)) * [1, 10], "0.bias": np.zeros(2)}
    outputs, _ = forward(
        layers_for((2, 2, 1), conv, {"type": "flatten"}),
        np.arange(1, 5).reshape(1, 2, 2, 1),
        Pass(weights, False),
    )
    assert outputs.tolist() == [[10, 100, 6, 60, 7, 70, 4, 40]]


def test_batch_norm_keeps_the_biased_variance():
    layers = layers_for((1,), {"type": "batch_norm"})
    run = Pass(initial_weights(layers, "he_normal", 0), training=True)
    assert forward(layers, np.array([[0.0], [4.0]]), run)[0].ravel() == pytest.approx(
        [-1, 1], abs=1e-5
    )
    assert run.statistics == {
        "0.mean": pytest.approx([0.2]),
        "0.variance": pytest.approx([0.9 + 0.4]),
    }
