"""Models whose layers name their inputs, on every backend and mode."""

from pathlib import Path

import numpy as np
import pytest

import harness
from harness.task.files import load_task
from harness.task.model import resolve_layers
from harness.task.weights import initial_weights
from harness.worker.folding import Fold, with_folds
from tests.making import EXAMPLE, dense, write_task

GRAPH_BACKENDS = ["keras", "keras-jax", "keras-torch", "torch", "chainer", "jax"]
IMAGE = (6, 4, 2)
ROWS = 7
LEARNING_RATE = 0.02


def conv(**keys):
    """A convolution that keeps the image's shape."""
    return {"type": "conv2d", "filters": 2, "kernel": 1, **keys}


def pool(**keys):
    """A pool that is worth folding into a convolution before it."""
    return {"type": "avg_pool", "size": 2, **keys}


def add(*inputs, **keys):
    """The sum of the named layers."""
    return {"type": "add", "inputs": list(inputs), **keys}


BRANCHES = [
    add("input", "input", name="doubled"),
    conv(name="shared", activation="tanh"),  # feeds the next pool, and is named later
    pool(name="first"),
    conv(inputs=["shared"], activation="sigmoid"),  # folds, with both of its ends named
    pool(name="second", activation="tanh"),
    conv(inputs=["doubled"], name="late"),
    pool(inputs=["input"], name="third"),  # follows a convolution, but does not take it
    pool(inputs=["late"], name="fourth"),
    add("first", "second", "third", "fourth", activation="tanh"),
    {"type": "flatten"},
    {"type": "residual", "layers": [{**dense(12, "tanh"), "name": "a"}, add("a", "input")]},
    dense(1),
]


def branches_in_numpy(weights, x):
    """What BRANCHES computes."""

    def affine(name, x):
        return x @ weights[f"{name}.kernel"].squeeze() + weights[f"{name}.bias"]

    def pooled(x):
        return x.reshape(-1, 3, 2, 2, 2, 2).mean((2, 4))

    doubled = 2 * x
    shared = np.tanh(affine("1", doubled))
    second = np.tanh(pooled(1 / (1 + np.exp(-affine("3", shared)))))
    merged = np.tanh(pooled(shared) + second + pooled(x) + pooled(affine("5", doubled)))
    flat = merged.reshape(len(x), -1)
    return affine("11", flat + np.tanh(affine("10.0", flat)) + flat)


def losses_in_numpy(weights, x, y, batch_size, epochs):
    """The loss after each epoch of SGD on BRANCHES, with gradients from finite differences."""
    weights = {key: value.astype(np.float64) for key, value in weights.items()}

    def loss(rows):
        return np.mean((branches_in_numpy(weights, x[rows]) - y[rows]) ** 2)

    def gradient(tensor, rows):
        slopes = np.zeros_like(tensor)
        for index in np.ndindex(tensor.shape):
            value = tensor[index]
            tensor[index] = value + 1e-6
            above = loss(rows)
            tensor[index] = value - 1e-6
            slopes[index] = (above - loss(rows)) / 2e-6
            tensor[index] = value
        return slopes

    losses = []
    for _ in range(epochs):
        for start in range(0, len(x), batch_size):
            rows = slice(start, start + batch_size)
            gradients = {key: gradient(tensor, rows) for key, tensor in weights.items()}
            for key in weights:
                weights[key] -= LEARNING_RATE * gradients[key]
        losses.append(loss(slice(None)))
    return losses


def layers_of(file, row_shape):
    """A task file's layers, as backends are given them."""
    return resolve_layers(load_task(file).task.model, row_shape)


@pytest.mark.parametrize("backend", GRAPH_BACKENDS)
def test_a_branching_model_trains_as_it_does_in_numpy(backend):
    random = np.random.RandomState(0)
    x = random.standard_normal((ROWS, *IMAGE)).astype(np.float32)
    y = random.standard_normal(ROWS).astype(np.float32)
    task = write_task(
        Path(),
        "branches",
        {"x_train": x, "y_train": y, "x_test": x, "y_test": y},
        BRANCHES,
        loss="mse",
        optimizer={"type": "sgd", "learning_rate": LEARNING_RATE},
        batch_size=3,
        epochs=2,
        shuffle=False,
    )
    weights = initial_weights(layers_of(task, IMAGE), "glorot_uniform", seed=0)
    expected = losses_in_numpy(weights, x.astype(np.float64), y, batch_size=3, epochs=2)

    results = harness.matrix(task, backend, mode="stock,tuned", tune_for="step", verify=False)

    assert [(record.status, record.reason) for record in results] == [("ok", None)] * 2
    for record in results:
        losses = [row["train_loss"] for row in record.history]
        assert losses == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("backend", ["sklearn", EXAMPLE], ids=["sklearn", "example"])
def test_a_backend_that_declares_no_graphs_is_unsupported(backend):
    arrays = {"x": np.random.RandomState(0).standard_normal((30, 4)), "y": np.arange(30) % 3}
    layers = [{**dense(4, "relu"), "name": "hidden"}, add("input", "hidden"), dense(3)]
    (record,) = harness.matrix(write_task(Path(), "skip", arrays, layers), backend)
    assert record.status == "unsupported"
    assert "does not declare add, inputs" in record.reason


def test_only_a_convolution_that_nothing_but_its_pool_takes_is_folded():
    layers = layers_of(write_task(Path(), "branches", {}, BRANCHES), IMAGE)
    folds = [layer for layer in with_folds(layers) if isinstance(layer, Fold)]
    assert [(fold.conv.name, fold.pool.name) for fold in folds] == [("3", "4")]
