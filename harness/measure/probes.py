"""Small tasks on random numbers, each made to expose a way in which frameworks disagree."""

from typing import Any

import numpy as np

from harness.data.examples import Examples
from harness.task.schema import Task

Table = dict[str, Any]

BATCH_SIZE = 8
TRAIN_ROWS = 25  # so the last batch has one row
TEST_ROWS = 8
EPOCHS = 8


def probes() -> list[tuple[Task, Examples]]:
    """Each probe's task, with its data."""
    return [*_training_probes(), *_layer_probes()]


def _training_probes() -> list[tuple[Task, Examples]]:
    def mlp(activation: str, outputs: int) -> list[Table]:
        return [_dense(7, activation), _dense(outputs)]

    row = (6,)
    binary = "binary_cross_entropy"
    return [
        _probe("batches", row, mlp("relu", 3)),
        _probe("momentum", row, mlp("tanh", 3), "mse", momentum=0.8),
        _probe("nesterov", row, mlp("sigmoid", 1), binary, momentum=0.9, nesterov=True),
        _probe("adam_epsilon", row, mlp("relu", 1), "mse", 1e-3, type="adam", learning_rate=1e-4),
        _probe("weight_decay", row, mlp("gelu", 3), binary, type="adamw", weight_decay=0.3),
        _probe("confident_mistakes", row, [_dense(3)], size=50, learning_rate=1e-4),
    ]


def _layer_probes() -> list[tuple[Task, Examples]]:
    flatten = {"type": "flatten"}
    norm = {"type": "batch_norm", "activation": "relu"}
    avg_pool = {"type": "avg_pool", "size": 2}
    max_pool = {"type": "max_pool", "size": 2}
    overlapping_pool = {"type": "max_pool", "size": 3, "stride": 2}
    layer_norm = {"type": "layer_norm", "activation": "tanh"}
    block = {"type": "residual", "layers": [_conv(4, 3), layer_norm]}

    strided = [_conv(3, 4, "leaky_relu", stride=2), _conv(4, 2, "relu", padding="valid"), flatten]
    pooled = [_conv(4, 3, "tanh"), overlapping_pool, avg_pool, {"type": "global_avg_pool"}]
    lenet = [_conv(3, 5, "relu"), avg_pool, _conv(4, 3, "relu"), max_pool, flatten]
    norms = [_conv(4, 3), norm, block, flatten, _dense(6), norm]
    dropped = [_dense(7, "relu"), {"type": "dropout", "rate": 0.3}]
    dropped_image = [_conv(2, 3, "relu"), {"type": "dropout", "rate": 0.5}, flatten]
    branches = [
        {**_dense(6, "tanh"), "name": "left"},
        {**_dense(6, "relu"), "name": "right", "inputs": ["input"]},
        {"type": "add", "inputs": ["left", "right", "input"]},
    ]
    return [
        _probe("padding", (9, 7, 2), [*strided, _dense(3)]),
        _probe("pooling", (12, 10, 2), [*pooled, _dense(2)], "mse"),
        _probe("conv_and_pool", (12, 8, 1), [*lenet, _dense(3)], type="adam", learning_rate=0.01),
        _probe("norms", (6, 5, 2), [*norms, _dense(3)]),
        _probe("dropout", (6,), [*dropped, _dense(3)]),
        _probe("dropout_on_images", (6, 5, 1), [*dropped_image, _dense(3)]),
        _probe("branches", (6,), [*branches, _dense(3)]),
    ]


def _dense(units: int, activation: str | None = None) -> Table:
    return {"type": "dense", "units": units, "activation": activation}


def _conv(filters: int, kernel: int, activation: str | None = None, **keys: Any) -> Table:
    usual = {"filters": filters, "kernel": kernel, "activation": activation, "padding": "same"}
    return {"type": "conv2d", **usual, **keys}


def _probe(
    name: str,
    shape: tuple[int, ...],
    layers: list[Table],
    loss: str = "cross_entropy",
    size: float = 1,
    **optimizer: Any,
) -> tuple[Task, Examples]:
    """A task on rows of this shape, whose values have the deviation `size`."""
    random = np.random.RandomState(0)
    rows = TRAIN_ROWS + TEST_ROWS
    outputs = layers[-1]["units"]
    x = size * random.standard_normal((rows, *shape))
    if len(shape) == 3:
        x[:, :3] = 0  # a blank margin, as images have, puts units right on their kinks
    targets = {
        "cross_entropy": random.permutation(rows) % outputs,
        "binary_cross_entropy": random.randint(2, size=(rows, outputs)),
        "mse": size * random.standard_normal((rows, outputs)),
    }
    train = {
        "loss": loss,
        "optimizer": {"type": "sgd", "learning_rate": 0.05, **optimizer},
        "batch_size": BATCH_SIZE,
        "epochs": EPOCHS,
    }
    content = {"name": f"probe_{name}", "data": {}, "model": {"layers": layers}, "train": train}
    return Task.model_validate(content), Examples(x.astype(np.float32), targets[loss], TEST_ROWS)
