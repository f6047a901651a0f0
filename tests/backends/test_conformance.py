"""One suite for every backend and mode. A verified record had the reference's initial outputs, batches and updates."""

from pathlib import Path

import numpy as np
import pytest

import harness
from harness.launch.manifests import built_in_backends
from tests.making import needs_data, small_task
from tests.random_models import write_random_task

FRAMEWORKS = ["keras", "torch", "chainer", "jax"]


def assert_all_verified(results, backend):
    refusals = {"unsupported"} if backend == "sklearn" else set()
    assert [
        (own.task, own.mode, own.reason)
        for own in results
        if not own.verified and own.status not in refusals
    ] == []
    assert any(record.verified for record in results)


@pytest.mark.parametrize("mode", ["stock", "tuned"])
@pytest.mark.parametrize("backend", [*FRAMEWORKS, "sklearn"])
def test_the_probes_pass(backend, mode):
    assert_all_verified(harness.verify(backend=backend, mode=mode), backend)


@pytest.mark.parametrize("backend", built_in_backends())
def test_random_models_agree_with_the_reference(backend):
    assert_all_verified(
        harness.verify([write_random_task(Path(), seed) for seed in (7, 102)], backend), backend
    )


def test_every_backend_and_mode_reaches_the_same_loss_in_each_epoch():
    task = small_task(
        rows=33, optimizer={"type": "adam", "learning_rate": 0.01}, epochs=3
    )  # a last batch of two rows
    results = harness.matrix(task, [*FRAMEWORKS, "sklearn"], mode="stock,tuned")
    losses = np.array([[row["train_loss"] for row in record.history] for record in results])
    assert losses.shape == (10, 3) and losses[0, 2] < losses[0, 0]
    assert np.ptp(losses, axis=0).max() < 1e-5
    for record in results:
        assert record.verified and record.train_seconds == pytest.approx(sum(record.epoch_seconds))
        assert bool(record.techniques) == (record.mode == "tuned" and record.backend != "sklearn")


def test_no_backend_stops_early():
    (record,) = harness.run(
        small_task(optimizer={"type": "sgd", "learning_rate": 1e-9}, epochs=30), "sklearn"
    )
    assert len(record.history) == 30


@needs_data
def test_the_full_mobile_price_recipe_learns_alike():
    accuracies = [
        record.test_accuracy for record in harness.matrix("mobile_price", "chainer,jax,sklearn")
    ]
    assert min(accuracies) >= 0.90 and max(accuracies) - min(accuracies) <= 0.01 + 1e-9
