"""Seeded random tasks that reach the awkward corners.

Among them are oblong images, even kernels, strides, and a last batch of one row. Tests name their
seeds, so changing the order of the random draws changes what they test.
"""

import random

import numpy as np

from tests.making import write_task

ACTIVATIONS = [None, "relu", "relu", "leaky_relu", "tanh", "sigmoid", "gelu"]
OPTIMIZERS = [
    {"type": "sgd"},
    {"type": "sgd", "momentum": 0.7},
    {"type": "sgd", "momentum": 0.9, "nesterov": True},
    {"type": "adam"},
    {"type": "adam", "beta1": 0.8, "beta2": 0.95, "epsilon": 1e-3},
    {"type": "adamw", "weight_decay": 0.1},
]
TEST_ROWS = 4


def write_random_task(folder, seed):
    """Write a task file and its data in `folder`, and return the file's path.

    A seed that divides by 3 gives a table, and any other gives images. One that divides by 6 gives
    layers that scikit-learn's MLP has: dense ones, with one activation among them.
    """
    pick = random.Random(seed)
    if seed % 3 == 0:
        shape = (pick.randint(1, 9),)
        layers = []
    else:
        shape = (pick.randint(5, 12), pick.randint(5, 12), pick.randint(1, 3))
        layers = _image_layers(pick, shape)
    layers += _hidden_layers(pick, plain_mlp=seed % 6 == 0)

    loss = pick.choice(["cross_entropy", "binary_cross_entropy", "mse"])
    fewest_outputs = 2 if loss == "cross_entropy" else 1
    outputs = pick.randint(fewest_outputs, 4)
    layers.append({"type": "dense", "units": outputs})

    batch_size = pick.randint(3, 9)
    full_batches = pick.randint(1, 4)
    leftover_rows = pick.choice([1, 1, 0, 2])
    train_rows = batch_size * full_batches + leftover_rows
    optimizer = pick.choice(OPTIMIZERS)
    return write_task(
        folder,
        f"random{seed}",
        _random_arrays(seed, train_rows, shape, loss, outputs),
        layers,
        init=pick.choice(["glorot_uniform", "lecun_normal", "he_normal"]),
        loss=loss,
        optimizer={**optimizer, "learning_rate": pick.choice([0.001, 0.03])},
        batch_size=batch_size,
        epochs=pick.choice([1, 10**6]),  # tuned modes choose their techniques by the run's length
    )


def _random_arrays(seed, train_rows, shape, loss, outputs):
    numbers = np.random.RandomState(seed)
    rows = train_rows + TEST_ROWS
    x = numbers.standard_normal((rows, *shape))
    targets_by_loss = {
        "cross_entropy": numbers.permutation(rows) % outputs,
        "binary_cross_entropy": numbers.permutation(rows * outputs).reshape(-1, outputs) % 2,
        "mse": numbers.standard_normal((rows, outputs)),
    }
    y = targets_by_loss[loss]
    return {
        "x_train": x[:train_rows],
        "y_train": y[:train_rows],
        "x_test": x[train_rows:],
        "y_test": y[train_rows:],
    }


def _hidden_layers(pick, *, plain_mlp):
    layers = []
    shared_activation = pick.choice(ACTIVATIONS)
    for _ in range(pick.randint(0, 2)):
        dense = {"type": "dense", "units": pick.randint(2, 9)}
        activation = shared_activation if plain_mlp else pick.choice(ACTIVATIONS)
        layers.append({**dense, "activation": activation})
        if not plain_mlp and pick.random() < 0.5:
            layers.append(_shape_keeping_layer(pick, {**dense, "activation": "tanh"}))
    return layers


def _image_layers(pick, shape):
    """One or two convolutions, each perhaps with a pool, and then a layer that makes flat rows."""
    height, width, _ = shape
    layers = []
    for _ in range(pick.randint(1, 2)):
        kernel = pick.randint(1, min(4, height, width))
        stride = pick.choice([1, 1, 2, 3])
        filters = pick.randint(2, 4)
        padding = pick.choice(["same", "valid"])
        activation = pick.choice(ACTIVATIONS)
        conv = {"type": "conv2d", "filters": filters, "kernel": kernel, "activation": activation}
        layers.append({**conv, "stride": stride, "padding": padding})
        # With "same" padding, the image shrinks as it would under a window of one pixel.
        window = 1 if padding == "same" else kernel
        height = _output_length(height, window, stride)
        width = _output_length(width, window, stride)

        if min(height, width) > 2 and pick.random() < 0.7:
            size, stride = pick.choice([(2, 2), (2, 2), (3, 2), (2, 1), (3, 3), (2, 3)])
            pool_type = pick.choice(["avg_pool", "max_pool"])
            layers.append({"type": pool_type, "size": size, "stride": stride})
            height = _output_length(height, size, stride)
            width = _output_length(width, size, stride)
        if pick.random() < 0.5:
            layers.append(_shape_keeping_layer(pick, {**conv, "padding": "same"}))
    layers.append({"type": pick.choice(["flatten", "flatten", "global_avg_pool"])})
    return layers


def _output_length(length, window, stride):
    return (length - window) // stride + 1


def _shape_keeping_layer(pick, inner):
    """A norm, a dropout, or a residual block around the layer `inner`."""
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
