"""Small tasks on random numbers, each made to expose a way in which frameworks are known to disagree."""

from typing import Any

import numpy as np

from harness.data.examples import Examples
from harness.task.schema import Task

Table = dict[str, Any]
TRAIN_ROWS, TEST_ROWS, BATCH = 25, 8, 8  # the last batch has one row


def _dense(units: int, activation: str | None = None) -> Table:
    return {"type": "dense", "units": units, "activation": activation}


def _conv(filters: int, kernel: int, activation: str | None = None, **more: Any) -> Table:
    return {
        "type": "conv2d",
        "filters": filters,
        "kernel": kernel,
        "activation": activation,
        "padding": "same",
        **more,
    }


def _probe(
    name: str,
    shape: tuple[int, ...],
    layers: list[Table],
    loss: str,
    size: float = 1,
    **optimizer: Any,
) -> tuple[Task, Examples]:
    random, rows, outputs = np.random.RandomState(0), TRAIN_ROWS + TEST_ROWS, layers[-1]["units"]
    x = size * random.standard_normal((rows, *shape))
    if len(shape) == 3:
        x[:, :3] = 0  # a blank margin, as images have, puts units right on their kinks
    y = {
        "cross_entropy": random.permutation(rows) % outputs,
        "binary_cross_entropy": random.randint(2, size=(rows, outputs)),
        "mse": size * random.standard_normal((rows, outputs)),
    }[loss]
    # No probe is timed. So many epochs only make a tuned backend choose what it would for a long run.
    train = {
        "loss": loss,
        "optimizer": {"type": "sgd", "learning_rate": 0.05, **optimizer},
        "batch_size": BATCH,
        "epochs": 10**6,
    }
    task = Task.model_validate(
        {"name": f"probe_{name}", "data": {}, "model": {"layers": layers}, "train": train}
    )
    return task, Examples(x.astype(np.float32), y, TEST_ROWS)


def probes() -> list[tuple[Task, Examples]]:
    flatten, norm = {"type": "flatten"}, {"type": "batch_norm", "activation": "relu"}
    avg_pool, max_pool = {"type": "avg_pool", "size": 2}, {"type": "max_pool", "size": 2}
    block = {
        "type": "residual",
        "layers": [_conv(4, 3), {"type": "layer_norm", "activation": "tanh"}],
    }
    strided = [
        _conv(3, 4, "leaky_relu", stride=2),
        _conv(4, 2, "relu", padding="valid"),
        flatten,
        _dense(3),
    ]
    pooled = [
        _conv(4, 3, "tanh"),
        {**max_pool, "size": 3, "stride": 2},
        avg_pool,
        {"type": "global_avg_pool"},
        _dense(2),
    ]
    lenet = [_conv(3, 5, "relu"), avg_pool, _conv(4, 3, "relu"), max_pool, flatten, _dense(3)]
    return [
        _probe("batches", (6,), [_dense(7, "relu"), _dense(3)], "cross_entropy"),
        _probe("momentum", (6,), [_dense(7, "tanh"), _dense(3)], "mse", momentum=0.8),
        _probe(
            "nesterov",
            (6,),
            [_dense(7, "sigmoid"), _dense(1)],
            "binary_cross_entropy",
            momentum=0.9,
            nesterov=True,
        ),
        _probe(
            "adam_epsilon",
            (6,),
            [_dense(7, "relu"), _dense(1)],
            "mse",
            size=1e-3,
            type="adam",
            learning_rate=1e-4,
        ),
        _probe(
            "weight_decay",
            (6,),
            [_dense(7, "gelu"), _dense(3)],
            "binary_cross_entropy",
            type="adamw",
            weight_decay=0.3,
        ),
        _probe(
            "confident_mistakes", (6,), [_dense(3)], "cross_entropy", size=50, learning_rate=1e-4
        ),
        _probe("padding", (9, 7, 2), strided, "cross_entropy"),
        _probe("pooling", (12, 10, 2), pooled, "mse"),
        _probe(
            "conv_and_pool", (12, 8, 1), lenet, "cross_entropy", type="adam", learning_rate=0.01
        ),
        _probe(
            "norms",
            (6, 5, 2),
            [_conv(4, 3), norm, block, flatten, _dense(6), norm, _dense(3)],
            "cross_entropy",
        ),
        _probe(
            "dropout",
            (6,),
            [_dense(7, "relu"), {"type": "dropout", "rate": 0.3}, _dense(3)],
            "cross_entropy",
        ),
    ]
