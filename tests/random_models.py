"""Seeded random tasks that reach the awkward corners.

Among them are oblong images, even kernels, strides, branches, and a last batch of one row. Tests
name their seeds, so changing the order of the random draws changes what they test.

The runs are short, so a tuned mode uses its costlier techniques only with tune_for="step".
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
    layers that scikit-learn's MLP has: dense ones, with one activation among them. One that leaves
    1 when divided by 4 gives a model that branches.
    """
    pick = random.Random(seed)
    has_branches = seed % 4 == 1
    if seed % 3 == 0:
        shape = (pick.randint(1, 9),)
        layers = []
    else:
        shape = (pick.randint(5, 12), pick.randint(5, 12), pick.randint(1, 3))
        layers = _image_branches(pick, shape) if has_branches else _image_layers(pick, shape)
    if has_branches:
        layers += _dense_branches(pick)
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
        epochs=pick.randint(1, 8),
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
    # The harness refuses a test set that shares no label with the training rows.
    while loss != "mse" and not np.isin(y[train_rows:], y[:train_rows]).any():
        y = numbers.permutation(y)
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


def _image_branches(pick, shape):
    """Two branches that each halve the image, their sum, and then `_image_layers`.

    The first convolution feeds a pool and is named later, so it must not be folded. The other
    branch may end in a pair that can be.
    """
    height, width, _ = shape
    filters = pick.randint(2, 4)

    def conv(**keys):
        options = {"kernel": pick.randint(1, 4), "activation": pick.choice(ACTIVATIONS)}
        return {"type": "conv2d", "filters": filters, "padding": "same", **options, **keys}

    def pool(**keys):
        return {"type": pick.choice(["avg_pool", "max_pool"]), "size": 2, **keys}

    layers = [conv(name="trunk"), pool(name="pooled")]
    if pick.random() < 0.5:
        layers += [conv(inputs=["trunk"]), pool(name="halved")]
    else:
        layers.append(conv(inputs=["trunk"], name="halved", kernel=2, stride=2, padding="valid"))
    layers.append(_add(pick, ["pooled", "halved"]))
    if pick.random() < 0.5:
        layers.append(_branching_residual(pick, conv))
    return layers + _image_layers(pick, (height // 2, width // 2, filters))


def _dense_branches(pick):
    """A dense layer whose output skips another layer or a block, and is added to that one's."""
    units = pick.randint(2, 9)

    def dense(**keys):
        return {"type": "dense", "units": units, "activation": pick.choice(ACTIVATIONS), **keys}

    if pick.random() < 0.5:
        skipped = {**_branching_residual(pick, dense), "name": "deep"}
    else:
        skipped = dense(name="deep")
    return [dense(name="stem"), skipped, _add(pick, ["stem", "deep"])]


def _branching_residual(pick, make_layer):
    """A block that adds two layers on its input, and perhaps that input too."""
    left = make_layer(name="left")
    right = make_layer(name="right", inputs=["input"])
    terms = pick.choice([["left", "right"], ["left", "right", "input"]])
    return {"type": "residual", "layers": [left, right, _add(pick, terms)]}


def _add(pick, names):
    inputs = pick.sample(names, len(names))
    return {"type": "add", "inputs": inputs, "activation": pick.choice(ACTIVATIONS)}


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
