"""The model, the loss and the optimizer in Keras, on any of its engines."""

from collections.abc import Callable, Sequence
from typing import Any

import keras
from harness.worker import Layer, Optimizer, Setup
from harness.worker.folding import Fold, fold_channels_last, with_folds
from keras import layers, ops

Tensor = Any
Variables = dict[str, Any]


def build_model(setup: Setup, *, fold: bool) -> tuple[keras.Model, Variables]:
    """The model, and its variables by the harness's keys."""
    variables: Variables = {}

    def stack(specs: Sequence[Layer], x: Tensor) -> Tensor:
        for item in with_folds(specs, enabled=fold):
            owner, last = (item.conv, item.pool) if isinstance(item, Fold) else (item, item)
            if owner.type == "residual":
                x = x + stack(owner.layers, x)
            else:
                layer = FoldedConv2D(item) if isinstance(item, Fold) else LAYERS[item.type](item)
                x = layer(x)
                variables.update(zip(owner.tensors, layer.weights, strict=True))
            if last.activation and last.type not in ("dense", "conv2d"):
                x = layers.Activation(_activation(last))(x)
        return x

    inputs = keras.Input(setup.layers[0].input)
    return keras.Model(inputs, stack(setup.layers, inputs)), variables


def build_optimizer(spec: Optimizer) -> keras.optimizers.Optimizer:
    if spec.type == "sgd":
        return keras.optimizers.SGD(spec.learning_rate, spec.momentum, spec.nesterov)
    settings = {"beta_1": spec.beta1, "beta_2": spec.beta2, "epsilon": spec.epsilon}
    return keras.optimizers.Adam(
        spec.learning_rate, weight_decay=spec.weight_decay or None, **settings
    )


def _activation(layer: Layer) -> Any:
    if layer.activation == "leaky_relu":  # Keras's own has the slope 1 at zero on some engines
        return lambda x: ops.where(x > 0, x, layer.slope * x)
    return layer.activation


def _own(layer: Layer) -> dict[str, Any]:
    """Drawing weights that `load` replaces would only waste time."""
    return {"activation": _activation(layer), "kernel_initializer": "zeros"}


class FoldedConv2D(layers.Conv2D):
    def __init__(self, fold: Fold) -> None:
        super().__init__(fold.conv.output[-1], fold.conv.size, padding="same", **_own(fold.conv))
        self.fold = fold

    def call(self, x: Tensor) -> Tensor:
        return fold_channels_last(ops, self.fold, x, self.kernel, self.bias, self.activation)

    def compute_output_shape(self, input_shape: tuple[int, ...]) -> tuple[int, ...]:
        return (input_shape[0], *self.fold.pool.output)


def _conv2d(layer: Layer) -> layers.Layer:
    padding = "same" if any(map(any, layer.pads)) else "valid"
    return layers.Conv2D(layer.output[-1], layer.size, layer.stride, padding, **_own(layer))


LAYERS: dict[str, Callable[[Layer], layers.Layer]] = {
    "dense": lambda layer: layers.Dense(layer.output[0], **_own(layer)),
    "conv2d": _conv2d,
    "avg_pool": lambda layer: layers.AveragePooling2D(layer.size, layer.stride),
    "max_pool": lambda layer: layers.MaxPooling2D(layer.size, layer.stride),
    "flatten": lambda layer: layers.Flatten(),
    "global_avg_pool": lambda layer: layers.GlobalAveragePooling2D(),
    "batch_norm": lambda layer: layers.BatchNormalization(
        momentum=layer.momentum, epsilon=layer.epsilon
    ),
    "layer_norm": lambda layer: layers.LayerNormalization(epsilon=layer.epsilon),
    "dropout": lambda layer: layers.Dropout(layer.rate),
}

LOSSES: dict[str, Callable[[], keras.losses.Loss]] = {
    "cross_entropy": lambda: keras.losses.SparseCategoricalCrossentropy(from_logits=True),
    "binary_cross_entropy": lambda: keras.losses.BinaryCrossentropy(from_logits=True),
    "mse": keras.losses.MeanSquaredError,
}
