"""Seeded random tasks that reach the awkward corners: oblong images, even kernels, strides, a last batch of one row."""

import random

import numpy as np

from tests.making import write_task

ACTIVATIONS = [None, "relu", "relu", "leaky_relu", "tanh", "sigmoid", "gelu"]


def write_random_task(folder, seed):
    pick, numbers = random.Random(seed), np.random.RandomState(seed)
    shape = (
        (pick.randint(5, 12), pick.randint(5, 12), pick.randint(1, 3))
        if seed % 3
        else (pick.randint(1, 9),)
    )
    layers = _image_layers(pick, shape) if len(shape) == 3 else []
    plain = pick.choice(ACTIVATIONS)  # some models keep to what scikit-learn can express
    for _ in range(pick.randint(0, 2)):
        units = pick.randint(2, 9)
        layers.append(
            {
                "type": "dense",
                "units": units,
                "activation": plain if seed % 6 == 0 else pick.choice(ACTIVATIONS),
            }
        )
        if seed % 6 and pick.random() < 0.5:
            layers.append(
                _keeping_shape(pick, {"type": "dense", "units": units, "activation": "tanh"})
            )
    loss = pick.choice(["cross_entropy", "binary_cross_entropy", "mse"])
    outputs = pick.randint(2 if loss == "cross_entropy" else 1, 4)
    batch = pick.randint(3, 9)
    rows = batch * pick.randint(1, 4) + pick.choice([1, 1, 0, 2])
    x = numbers.standard_normal((rows + 4, *shape))
    y = {
        "cross_entropy": numbers.permutation(rows + 4) % outputs,
        "binary_cross_entropy": numbers.permutation((rows + 4) * outputs).reshape(-1, outputs) % 2,
        "mse": numbers.standard_normal((rows + 4, outputs)),
    }[loss]
    optimizer = pick.choice(
        [
            {"type": "sgd"},
            {"type": "sgd", "momentum": 0.7},
            {"type": "sgd", "momentum": 0.9, "nesterov": True},
            {"type": "adam"},
            {"type": "adam", "beta1": 0.8, "beta2": 0.95, "epsilon": 1e-3},
            {"type": "adamw", "weight_decay": 0.1},
        ]
    )
    return write_task(
        folder,
        f"random{seed}",
        {"x_train": x[:rows], "y_train": y[:rows], "x_test": x[rows:], "y_test": y[rows:]},
        [*layers, {"type": "dense", "units": outputs}],
        init=pick.choice(["glorot_uniform", "lecun_normal", "he_normal"]),
        loss=loss,
        optimizer={**optimizer, "learning_rate": pick.choice([0.001, 0.03])},
        batch_size=batch,
        epochs=pick.choice([1, 10**6]),  # tuned modes choose by the run's length
    )


def _image_layers(pick, shape):
    (height, width, channels), layers = shape, []
    for _ in range(pick.randint(1, 2)):
        kernel, stride, channels = (
            pick.randint(1, min(4, height, width)),
            pick.choice([1, 1, 2, 3]),
            pick.randint(2, 4),
        )
        padding = pick.choice(["same", "valid"])
        conv = {
            "type": "conv2d",
            "filters": channels,
            "kernel": kernel,
            "activation": pick.choice(ACTIVATIONS),
        }
        layers.append({**conv, "stride": stride, "padding": padding})
        height, width = (
            (side - (1 if padding == "same" else kernel)) // stride + 1 for side in (height, width)
        )
        if min(height, width) > 2 and pick.random() < 0.7:
            size, stride = pick.choice([(2, 2), (2, 2), (3, 2), (2, 1), (3, 3), (2, 3)])
            layers.append(
                {"type": pick.choice(["avg_pool", "max_pool"]), "size": size, "stride": stride}
            )
            height, width = ((side - size) // stride + 1 for side in (height, width))
        if pick.random() < 0.5:
            layers.append(_keeping_shape(pick, {**conv, "padding": "same"}))
    return [*layers, {"type": pick.choice(["flatten", "flatten", "global_avg_pool"])}]


def _keeping_shape(pick, inner):
    extra = pick.choice(
        [
            {"type": "batch_norm"},
            {"type": "batch_norm", "momentum": 0.5, "epsilon": 1e-3},
            {"type": "layer_norm"},
            {"type": "dropout", "rate": 0.25},
            {"type": "residual", "layers": [inner]},
            {"type": "residual", "layers": [inner, {"type": "batch_norm"}]},
        ]
    )
    return {**extra, "activation": pick.choice([None, *ACTIVATIONS])}
