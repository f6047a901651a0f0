"""One suite for every backend and mode.

A record is verified if its initial outputs, its batches and its updates were the reference's.
"""

from pathlib import Path

import numpy as np
import pytest

import harness
from harness.launch.manifests import built_in_backends
from tests.making import dense, needs_data, small_task, write_task
from tests.random_models import write_random_task
from tests.random_modern_models import write_modern_task

FRAMEWORKS = ["keras", "torch", "chainer", "jax"]


def train_losses(record):
    """The training loss after each epoch."""
    return [row["train_loss"] for row in record.history]


def assert_all_verified(results, backend):
    """Every record is verified, except that scikit-learn may refuse some of the tasks."""
    failures = []
    for record in results:
        is_excused = backend == "sklearn" and record.status == "unsupported"
        if not record.verified and not is_excused:
            failures.append((record.task, record.mode, record.reason))
    assert failures == []
    assert any(record.verified for record in results)


@pytest.mark.parametrize("mode", ["stock", "tuned"])
@pytest.mark.parametrize("backend", [*FRAMEWORKS, "sklearn"])
def test_the_probes_pass(backend, mode):
    assert_all_verified(harness.verify(backend=backend, mode=mode), backend)


@pytest.mark.parametrize("backend", built_in_backends())
def test_random_models_agree_with_the_reference(backend):
    tasks = [write_random_task(Path(), seed) for seed in (7, 102, 1, 5)]  # the last two branch
    assert_all_verified(harness.verify(tasks, backend, tune_for="step"), backend)


@pytest.mark.parametrize("backend", FRAMEWORKS)
def test_random_modern_models_agree_with_the_reference(backend):
    tasks = [write_modern_task(Path(), seed) for seed in (3, 4, 5)]
    assert_all_verified(harness.matrix(tasks, backend), backend)


def test_a_softmax_before_a_pool_and_a_wide_huber_loss_are_exact_on_jax():
    random = np.random.RandomState(0)
    arrays = {"x": random.standard_normal((20, 6, 6, 1)), "y": random.standard_normal(20)}
    conv = {"type": "conv2d", "filters": 3, "kernel": 3, "activation": "softmax"}
    layers = [conv, {"type": "avg_pool", "size": 2}, {"type": "flatten"}, dense(1)]
    task = write_task(Path(), "corners", arrays, layers, loss="huber", huber_delta=1000.0)
    assert_all_verified(harness.verify(task, "jax", mode="tuned"), "jax")


def test_every_backend_and_mode_reaches_the_same_loss_in_each_epoch():
    # With 33 rows in all, the last batch of training rows has two.
    task = small_task(rows=33, optimizer={"type": "adam", "learning_rate": 0.01}, epochs=3)
    results = harness.matrix(task, [*FRAMEWORKS, "sklearn"], mode="stock,tuned")
    losses = np.array([train_losses(record) for record in results])
    assert losses.shape == (10, 3)
    assert losses[0, 2] < losses[0, 0]
    assert np.ptp(losses, axis=0).max() < 1e-5
    for record in results:
        assert record.verified
        assert record.train_seconds == pytest.approx(sum(record.epoch_seconds))
        has_tuned_loop = record.mode == "tuned" and record.backend != "sklearn"
        assert bool(record.techniques) == has_tuned_loop


def test_no_backend_stops_early():
    task = small_task(optimizer={"type": "sgd", "learning_rate": 1e-9}, epochs=30)
    (record,) = harness.run(task, "sklearn")
    assert len(record.history) == 30


@needs_data
def test_the_full_mobile_price_recipe_learns_alike():
    results = harness.matrix("mobile_price", "chainer,jax,sklearn")
    accuracies = [record.test_accuracy for record in results]
    assert min(accuracies) >= 0.90
    assert max(accuracies) - min(accuracies) <= 0.01 + 1e-9
