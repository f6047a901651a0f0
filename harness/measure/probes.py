"""Small tasks on random numbers, each made to expose a way in which frameworks disagree."""

import math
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
    return [
        *_training_probes(),
        *_layer_probes(),
        *_optimizer_probes(),
        *_window_probes(),
        *_sequence_probes(),
    ]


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


def _optimizer_probes() -> list[tuple[Task, Examples]]:
    row = (6,)
    mlp = [_dense(7, "silu"), _dense(3)]
    cosine = {"schedule": {"type": "cosine", "warmup_steps": 3, "final_rate": 1e-3}}
    drops = {"schedule": {"type": "step", "epochs": 2, "factor": 0.5}}
    frozen = [
        {**_dense(7, "elu"), "frozen": True},
        {"type": "batch_norm", "frozen": True},
        {**_dense(7, "leaky_relu"), "slope": 0.2, "bias": False},
        {"type": "batch_norm", "unbiased": True},
        _dense(3),
    ]
    tiny: Table = {"size": 1e-3, "learning_rate": 1e-4}  # so that epsilon matters
    return [
        _probe(
            "cosine_and_l2",
            row,
            mlp,
            train={**cosine, "label_smoothing": 0.1},
            momentum=0.9,
            l2=0.1,
            clip_norm=0.2,
        ),
        _probe(
            "rate_in_velocity",
            row,
            mlp,
            "mae",
            train=drops,
            momentum=0.9,
            nesterov=True,
            rate_in_velocity=True,
            clip_value=0.03,
        ),
        _probe(
            "rmsprop", row, mlp, "huber", train={"huber_delta": 0.5}, type="rmsprop", epsilon=1e-3
        ),
        _probe(
            "rmsprop_outside_root",
            row,
            mlp,
            "mse",
            type="rmsprop",
            epsilon=1e-4,
            epsilon_outside_root=True,
            **tiny,
        ),
        _probe(
            "adam_after_correction",
            row,
            mlp,
            "mse",
            type="adam",
            epsilon=1e-5,
            epsilon_after_correction=True,
            **tiny,
        ),
        _probe(
            "frozen_and_decay",
            row,
            frozen,
            "binary_cross_entropy",
            train={**cosine, "label_smoothing": 0.2},
            type="adamw",
            weight_decay=0.3,
            decay_matrices_only=True,
        ),
    ]


def _window_probes() -> list[tuple[Task, Examples]]:
    flatten = {"type": "flatten"}
    convolutions: list[Table] = [
        _conv(4, [3, 2], "relu6", stride=[1, 2], padding=[[2, 0], 1]),
        _conv(8, 3, "hard_swish", groups=4, bias=False),
        {"type": "group_norm", "groups": 2},
        _conv(4, 2, "gelu_tanh", groups=2, dilation=2),
        {"type": "avg_pool", "size": 3, "stride": 2, "padding": "same"},
        {"type": "max_pool", "size": [2, 3], "stride": 1, "padding": [0, 1]},
        {"type": "avg_pool", "size": 3, "stride": 1, "padding": 1, "count_padding": True},
    ]
    strided = _conv(4, 3, "tanh", stride=2, padding=1)
    gated: list[Table] = [
        {
            "type": "residual",
            "name": "block",
            "layers": [strided],
            "shortcut": [_conv(4, 1, stride=2)],
        },
        {"type": "mean", "axes": [0, 1], "keep": True},
        {**_dense(4, "hard_sigmoid"), "name": "gate"},
        {"type": "multiply", "inputs": ["block", "gate"]},
        {"type": "repeat", "count": 2, "layers": [_conv(4, 3, "tanh"), {"type": "rms_norm"}]},
        {"type": "slice", "axis": 1, "start": 1, "activation": "softmax"},
    ]
    sequences: list[Table] = [
        {"type": "reshape", "shape": [12, 2]},
        {**_conv(4, 3, "tanh", dilation=2, groups=2, padding=[[4, 0]]), "type": "conv1d"},
        {"type": "batch_norm"},
        {"type": "max_pool1d", "size": 2},
        {"type": "avg_pool1d", "size": 3, "stride": 2, "padding": "same"},
        {"type": "global_avg_pool"},
    ]
    return [
        _probe("convolutions", (9, 8, 2), [*convolutions, flatten, _dense(3)], size=3),
        _probe("shortcut_and_gate", (7, 6, 2), [*gated, flatten, _dense(3)]),
        _probe("windows_on_sequences", (24,), [*sequences, _dense(3)]),
    ]


def _sequence_probes() -> list[tuple[Task, Examples]]:
    sequence = {"type": "reshape", "shape": [5, 4]}
    embedding = {"type": "embedding", "tokens": 7, "units": 8, "name": "words"}
    attention = {"type": "attention", "heads": 2, "causal": True}
    transformer: list[Table] = [
        embedding,
        {"type": "positions"},
        {"type": "residual", "layers": [{"type": "layer_norm"}, attention]},
        {"type": "attention", "heads": 3, "head_size": 2, "bias": False},
        {**_dense(7), "tied_to": "words"},
    ]
    lstms = [
        {**embedding, "padding_token": 0},
        {"type": "lstm", "units": 3, "output": "all", "bidirectional": True, "two_biases": True},
        {"type": "lstm", "units": 4},
    ]
    grus: list[Table] = [
        sequence,
        {"type": "gru", "units": 3, "output": "all", "reset_after": False},
        {"type": "gru", "units": 4, "bidirectional": True},
    ]
    by_hand: list[Table] = [
        {**sequence, "name": "rows"},
        {"type": "constant", "shape": [1, 4], "initial": "random", "name": "token"},
        {"type": "concatenate", "axis": 0, "inputs": ["token", "rows"], "name": "joined"},
        {"type": "transpose", "axes": [1, 0], "name": "turned"},
        {"type": "matmul", "inputs": ["joined", "turned"]},
        {"type": "scale", "factor": 0.5, "offset": 1.0},
        {"type": "softmax", "axis": 0, "name": "shares"},
        {"type": "matmul", "inputs": ["shares", "joined"]},
        {"type": "slice", "axis": 0, "step": 2},
        {"type": "mean", "axes": [0]},
    ]
    return [
        _probe("transformer", (5,), transformer, positions=(5,), type="adam", learning_rate=0.01),
        _probe("lstm", (5,), [*lstms, _dense(3)], learning_rate=0.5),
        _probe("gru", (20,), [*grus, _dense(3)], learning_rate=0.5),
        _probe("weightless", (20,), [*by_hand, _dense(3)]),
    ]


def _dense(units: int, activation: str | None = None) -> Table:
    return {"type": "dense", "units": units, "activation": activation}


def _conv(
    filters: int, kernel: int | list[int], activation: str | None = None, **keys: Any
) -> Table:
    usual = {"filters": filters, "kernel": kernel, "activation": activation, "padding": "same"}
    return {"type": "conv2d", **usual, **keys}


def _probe(
    name: str,
    shape: tuple[int, ...],
    layers: list[Table],
    loss: str = "cross_entropy",
    size: float = 1,
    positions: tuple[int, ...] = (),
    train: Table | None = None,
    **optimizer: Any,
) -> tuple[Task, Examples]:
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
