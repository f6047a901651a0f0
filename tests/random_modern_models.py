"""Seeded random tasks on the vocabulary beyond the base one: general windows, sequences, schedules.

Tests name their seeds, so changing the order of the random draws changes what they test.
"""

import random

import numpy as np

from harness.layers.activations import ACTIVATIONS
from harness.task.model import resolve_layers
from harness.task.schema import Model
from tests.making import dense, write_task

TEST_ROWS = 4
OPTIMIZERS = [
    {"type": "sgd", "momentum": 0.8, "rate_in_velocity": True},
    {"type": "sgd", "momentum": 0.9, "nesterov": True, "l2": 0.01},
    {"type": "sgd", "l2": 0.1, "decay_matrices_only": True},
    {"type": "adam", "epsilon": 1e-4, "epsilon_after_correction": True},
    {"type": "adamw", "weight_decay": 0.1, "decay_matrices_only": True},
    {"type": "rmsprop", "rho": 0.99},
    {"type": "rmsprop", "epsilon": 1e-4, "epsilon_outside_root": True, "l2": 0.01},
]
CLIPPING = [{}, {}, {"clip_norm": 0.1}, {"clip_norm": 10.0}, {"clip_value": 0.05}]
SCHEDULES = [
    None,
    {"type": "constant", "warmup_steps": 4},
    {"type": "cosine", "warmup_steps": 2, "final_rate": 1e-4},
    {"type": "step", "epochs": 1, "factor": 0.5},
]


def write_modern_task(folder, seed):
    """Write a task file and its data. Seeds take turns at images, sequences and tokens."""
    pick = random.Random(seed)
    numbers = np.random.RandomState(seed)
    batch_size = pick.randint(3, 9)
    train_rows = batch_size * pick.randint(2, 4) + pick.choice([0, 2, 3])
    rows = train_rows + TEST_ROWS
    length = pick.randint(4, 9)
    if seed % 3 == 0:
        x = numbers.standard_normal((rows, length, pick.randint(5, 9), pick.choice([1, 2, 4])))
        layers = []
    elif seed % 3 == 1:
        x = numbers.standard_normal((rows, length * 2))
        layers = [{"type": "reshape", "shape": [length, 2]}]
    else:
        x = numbers.randint(6, size=(rows, length))
        padding_token = pick.choice([None, 0])
        layers = [{"type": "embedding", "tokens": 6, "units": 4, "padding_token": padding_token}]

    def shape():
        if not layers:
            return x.shape[1:]
        ending = [{"type": "flatten"}, dense(1)]
        model = Model.model_validate({"layers": [*layers, *ending]})
        return resolve_layers(model, x.shape[1:])[-3].output

    for index in range(pick.randint(2, 4)):
        layers += _some_layers(pick, shape(), f"at{index}")

    positions = shape()[:1] if len(shape()) == 2 and pick.random() < 0.4 else ()
    if not positions:
        layers.append(_reduction(pick, shape()))
    outputs = pick.randint(3, 4)
    layers.append(dense(outputs))
    loss = pick.choice(["cross_entropy", "cross_entropy", "binary_cross_entropy", "mae", "huber"])
    y = _targets(numbers, loss, (rows, *positions), outputs)
    rate = {"learning_rate": pick.choice([0.01, 0.03])}
    return write_task(
        folder,
        f"modern{seed}",
        {"x_train": x[:train_rows], "y_train": y[:train_rows]}
        | {"x_test": x[train_rows:], "y_test": y[train_rows:]},
        layers,
        loss=loss,
        label_smoothing=pick.choice([None, 0.1]) if loss.endswith("entropy") else None,
        optimizer=pick.choice(OPTIMIZERS) | pick.choice(CLIPPING) | rate,
        schedule=pick.choice(SCHEDULES),
        batch_size=batch_size,
        epochs=pick.randint(1, 5),
    )


def _targets(numbers, loss, shape, outputs):
    if loss == "cross_entropy":
        return (np.arange(np.prod(shape)) % outputs).reshape(shape)
    values = numbers.standard_normal((*shape, outputs))
    return (values > 0).astype(int) if loss == "binary_cross_entropy" else values


def _some_layers(pick, shape, name):
    """One layer that suits rows of this shape, or a few that belong together."""
    *sides, channels = shape
    activation = pick.choice([None, *ACTIVATIONS])
    groups = pick.choice([count for count in (1, 2, 4) if channels % count == 0])
    choices = [
        [_convolution(pick, sides, groups, 4)],
        [_convolution(pick, sides, channels, channels)],
        [_pool(pick, sides)],
        [{"type": "residual", "layers": [dense(4, "tanh")], "shortcut": [dense(4)]}],
        [{"type": "repeat", "count": 2, "layers": [{**dense(4, "elu"), "bias": False}]}],
        [dense(8), pick.choice([{"type": "rms_norm"}, {"type": "group_norm", "groups": 2}])],
        [{**dense(4), "frozen": True}, {"type": "batch_norm", "unbiased": True}],
        [{**dense(4, "leaky_relu"), "slope": 0.3}, {"type": "dropout", "rate": 0.25}],
        _merged(pick, len(shape), name),
    ]
    if len(sides) == 1:
        attention = {"type": "attention", "heads": 2, "head_size": 3, "causal": pick.random() < 0.5}
        choices += [[attention], [{"type": "positions"}, attention]]
        choices += [[_recurrent(pick, "all")]] * 3
    *others, last = pick.choice(choices)
    return [*others, {**last, "activation": activation}]


def _convolution(pick, sides, groups, filters):
    kernel = [pick.randint(1, 3) for _ in sides]
    dilation = pick.choice([1, 1, 2])
    explicit = [[(size - 1) * dilation, pick.randint(0, 1)] for size in kernel]
    return {
        "type": f"conv{len(sides)}d",
        "filters": filters,
        "groups": groups,
        "kernel": kernel,
        "dilation": dilation,
        "stride": [pick.choice([1, 1, 2]) for _ in sides],
        "padding": pick.choice(["same", explicit]),
        "bias": pick.random() < 0.5,
    }


def _pool(pick, sides):
    kind = pick.choice(["avg_pool", "max_pool"])
    return {
        "type": kind if len(sides) == 2 else f"{kind}1d",
        "size": [pick.randint(2, 3) for _ in sides],
        "stride": pick.randint(1, 2),
        "padding": pick.choice(["same", 1]),
    } | ({"count_padding": pick.random() < 0.5} if kind == "avg_pool" else {})


def _recurrent(pick, output):
    cell = pick.choice(
        [
            {"type": "lstm", "two_biases": pick.random() < 0.5},
            {"type": "gru", "reset_after": pick.random() < 0.5},
        ]
    )
    return {**cell, "units": 4, "output": output, "bidirectional": pick.random() < 0.5}


def _merged(pick, axis_count, name):
    """A layer's output, joined with a function of it or with a learned constant."""
    trunk = {**dense(4, "tanh"), "name": name}
    constant = {"type": "constant", "shape": [1] * (axis_count - 1) + [4], "initial": "random"}
    branch, merge = pick.choice(
        [
            (constant, "add"),
            ({"type": "mean", "axes": [0], "keep": True}, "multiply"),
            ({"type": "softmax", "axis": 0}, "concatenate"),
            ({"type": "slice", "step": 2}, "concatenate"),
            ({"type": "scale", "factor": 0.5, "offset": 1.0}, "multiply"),
        ]
    )
    other = f"{name}_branch"
    return [trunk, {**branch, "name": other}, {"type": merge, "inputs": [name, other]}]


def _reduction(pick, shape):
    choices = [{"type": "flatten"}, {"type": "global_avg_pool"}]
    if len(shape) == 2:
        choices += [_recurrent(pick, "last")]
    return pick.choice(choices)
