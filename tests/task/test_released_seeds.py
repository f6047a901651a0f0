"""A built-in task and a seed keep the split, initial weights and batch order of the release."""

import hashlib
from pathlib import Path

import numpy as np
import pytest

from harness.data.loading import load_examples
from harness.data.preparation import prepare
from harness.task.files import load_task
from harness.task.weights import initial_weights
from harness.worker.epochs import epoch_order
from tests.making import needs_data

SEED = 3
# The digests of the split, the weights and the order, as the code of commit 7c7a648 gives them.
RELEASED = {
    "iris": ("b2a12ab55c55", "fcde63428996", "6b77c47171f3"),
    "diabetes": ("c3fd5e7e173d", "62a9e49d68f9", "00767e0724f0"),
    "digits": ("d16b103650bb", "e69da80b8a01", "88edaf7946a9"),
    "mobile_price": ("f416b9e57c36", "d2e025f0cddc", "4ab555eb790c"),
    "churn": ("657e945a4c87", "4f21086ee420", "226bc1a71aea"),
    "fashion_mnist": ("c32f6a381bcd", "59ffe6e17f5a", "88a23fdb077d"),
}
BUNDLED = ["iris", "diabetes", "digits"]
DOWNLOADED = [pytest.param(name, marks=needs_data) for name in RELEASED if name not in BUNDLED]
# Scaled values may differ in their last digit from one processor to another.
UNSCALED = {"data.scale": "none", "data.scale_target": "none"}


def digest(arrays):
    """A short hash of the arrays' values."""
    content = b"".join(np.ascontiguousarray(array, "<f4").tobytes() for array in arrays)
    return hashlib.sha256(content).hexdigest()[:12]


@pytest.mark.parametrize("name", [*BUNDLED, *DOWNLOADED])
def test_a_seed_gives_the_released_split_weights_and_order(name):
    task = load_task(name, UNSCALED).task
    data = prepare(task, load_examples(task.data, Path(), offline=True), SEED)
    weights = initial_weights(data.layers, task.model.init, SEED)
    orders = [epoch_order(len(data.x_train), SEED, epoch) for epoch in (0, 1)]

    released_split, released_weights, released_order = RELEASED[name]
    assert digest([data.x_train, data.y_train, data.x_test, data.y_test]) == released_split
    assert digest(weights[key] for key in sorted(weights)) == released_weights
    assert digest(orders) == released_order
