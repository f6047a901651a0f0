"""A deep model has ReLUs within rounding of zero, and sums long enough to drift."""

from pathlib import Path

import numpy as np
import pytest

import harness
from harness.autodiff.arithmetic import Exact
from harness.proof.batches import fill_batch
from harness.proof.reference import differentiate
from harness.task.files import load_task
from harness.task.model import resolve_layers
from harness.task.weights import initial_weights
from harness.worker import Optimizer, Setup
from tests.making import changed_backend, dense, write_task

SHAPE = (28, 28, 1)


def residual_cnn(optimizer):
    """On images that are mostly a plain background, whose equal terms make a total drift."""
    random = np.random.RandomState(0)
    x = np.zeros((160, *SHAPE))
    x[:, 8:20, 8:20] = random.uniform(size=(160, 12, 12, 1))
    conv = {"type": "conv2d", "filters": 24, "kernel": 3, "padding": "same"}
    norm = {"type": "batch_norm", "activation": "relu"}
    inner = [conv, norm, conv, {"type": "batch_norm"}]
    block = {"type": "residual", "activation": "relu", "layers": inner}
    layers = [conv, norm, block, block, {"type": "global_avg_pool"}, dense(4)]
    arrays = {"x": x, "y": np.arange(160) % 4}
    return write_task(
        Path(), "deep", arrays, layers, init="he_normal", optimizer=optimizer, batch_size=64
    )


def test_batch_norm_with_channels_last_is_no_false_alarm():
    (record,) = harness.run(residual_cnn({"type": "adam"}), "torch")
    assert "channels-last" in record.techniques
    assert record.verified is True, record.reason


@pytest.mark.parametrize(("index", "key"), [(0, "0.kernel"), (8, "2.2.kernel")])
def test_one_convolutions_gradient_that_is_one_percent_off_is_caught(index, key):
    line = "        gradients = torch.autograd.grad(loss, self.parameters)\n"
    backend = changed_backend(
        "torch", ("tuned.py", line, f"{line}        gradients[{index}].mul_(1.01)\n")
    )
    task = residual_cnn({"type": "sgd", "momentum": 0.9})
    (record,) = harness.verify(task, backend, mode="tuned")
    assert record.verified is False
    assert f"step 1, {key}" in record.reason
    assert "1.01 times" in record.reason


def test_the_references_work_does_not_grow_with_the_batch():
    layers = resolve_layers(load_task(residual_cnn({"type": "sgd"})).task.model, SHAPE)
    random = np.random.RandomState(0)
    x = random.uniform(size=(3, *SHAPE))
    setup = Setup(layers, "cross_entropy", Optimizer("sgd", 0.1), x, np.arange(3), 3, 1)
    weights = initial_weights(layers, "he_normal", 0)

    def relus_computed(batch_size):
        arithmetic = Exact()
        differentiate(setup, weights, fill_batch(np.arange(3), batch_size, random), arithmetic)
        return sum(margin.size for margin in arithmetic.margins)

    assert relus_computed(4) == relus_computed(4096) == 3 * 5 * 28 * 28 * 24


def test_batch_norm_on_unscaled_columns_is_no_false_alarm():
    random = np.random.RandomState(0)
    x = random.standard_normal((200, 3)) * [5, 2, 3] + [40, 17, 2008]  # the last is a year
    layers = [dense(8), {"type": "batch_norm", "activation": "relu"}, dense(3)]
    task = write_task(Path(), "years", {"x": x, "y": np.arange(200) % 3}, layers, batch_size=32)
    results = harness.matrix(task, "chainer", repeats=3)
    assert [record.reason for record in results if not record.is_sound] == []
