"""Makes a probe: a small task, with random numbers for its data."""

import math
from typing import Any

import numpy as np

from harness.data.examples import Examples
from harness.task.schema import Task

Table = dict[str, Any]
Probe = tuple[Task, Examples]

BATCH_SIZE = 8
TRAIN_ROWS = 25  # so the last batch has one row
TEST_ROWS = 8
EPOCHS = 8


def dense(units: int, activation: str | None = None) -> Table:
    """A dense layer, as a task file has it."""
    return {"type": "dense", "units": units, "activation": activation}


def conv(
    filters: int, kernel: int | list[int], activation: str | None = None, **keys: Any
) -> Table:
    """A convolution with "same" padding, unless `keys` say otherwise."""
    usual = {"filters": filters, "kernel": kernel, "activation": activation, "padding": "same"}
    return {"type": "conv2d", **usual, **keys}


def probe(
    name: str,
    shape: tuple[int, ...],
    layers: list[Table],
    loss: str = "cross_entropy",
    size: float = 1,
    positions: tuple[int, ...] = (),
    train: Table | None = None,
    **optimizer: Any,
) -> Probe:
    """A task on rows of this shape, whose values have the deviation `size`, or are tokens.

    `positions` is the shape of a row's labels, and `train` has more keys for that section.
    """
    random = np.random.RandomState(0)
    rows = TRAIN_ROWS + TEST_ROWS
    outputs = layers[-1]["units"]
    x = size * random.standard_normal((rows, *shape))
    if len(shape) == 3:
        x[:, :3] = 0  # a blank margin, as images have, puts units right on their kinks
    x = x.astype(np.float32)
    if layers[0]["type"] == "embedding":
        x = random.randint(layers[0]["tokens"], size=x.shape).astype(np.int32)
    labels = random.permutation(rows * math.prod(positions)) % outputs
    classes = {
        "cross_entropy": labels.reshape(rows, *positions),
        "binary_cross_entropy": random.randint(2, size=(rows, outputs)),
    }
    y = classes.get(loss, size * random.standard_normal((rows, outputs)))
    train = {
        "loss": loss,
        "optimizer": {"type": "sgd", "learning_rate": 0.05, **optimizer},
        "batch_size": BATCH_SIZE,
        "epochs": EPOCHS,
        **(train or {}),
    }
    content = {"name": f"probe_{name}", "data": {}, "model": {"layers": layers}, "train": train}
    return Task.model_validate(content), Examples(x, y, TEST_ROWS)
