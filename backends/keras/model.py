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

    def apply_layers(specs: Sequence[Layer], x: Tensor) -> Tensor:
        for item in with_folds(specs, enabled=fold):
            if isinstance(item, Fold):
                layer = FoldedConv2D(item)
                x = layer(x)
                variables.update(zip(item.conv.tensors, layer.weights, strict=True))
                x = _apply_activation(item.pool, x)
            elif item.type == "residual":
                x = x + apply_layers(item.layers, x)
                x = _apply_activation(item, x)
            else:
                layer = LAYERS[item.type](item)
                x = layer(x)
                variables.update(zip(item.tensors, layer.weights, strict=True))
                x = _apply_activation(item, x)
        return x

    inputs = keras.Input(setup.layers[0].input)
    outputs = apply_layers(setup.layers, inputs)
    return keras.Model(inputs, outputs), variables


def build_optimizer(spec: Optimizer) -> keras.optimizers.Optimizer:
    """The optimizer that makes the task's updates."""
    if spec.type == "sgd":
        return keras.optimizers.SGD(spec.learning_rate, spec.momentum, spec.nesterov)
    return keras.optimizers.Adam(
        spec.learning_rate,
        beta_1=spec.beta1,
        beta_2=spec.beta2,
        epsilon=spec.epsilon,
        weight_decay=spec.weight_decay or None,
    )


def _activation(layer: Layer) -> Any:
    if layer.activation == "leaky_relu":
        # At exactly zero, Keras's own has the gradient 1 rather than the slope, on some engines.
        return lambda x: ops.where(x > 0, x, layer.slope * x)
    return layer.activation


def _apply_activation(layer: Layer, x: Tensor) -> Tensor:
    """Add the activation as a layer of its own, except where Dense or Conv2D has applied it."""
    if not layer.activation or layer.type in ("dense", "conv2d"):
        return x
    return layers.Activation(_activation(layer))(x)


def _kernel_options(layer: Layer) -> dict[str, Any]:
    """The keyword arguments that Dense and Conv2D share."""
    # The kernel starts at zero: drawing weights that `load` replaces would only waste time.
    return {"activation": _activation(layer), "kernel_initializer": "zeros"}


class FoldedConv2D(layers.Conv2D):
    """A convolution, its activation and its pool in one layer. See harness.worker.folding."""

    def __init__(self, fold: Fold) -> None:
        conv = fold.conv
        super().__init__(conv.output[-1], conv.size, padding="same", **_kernel_options(conv))
        self.fold = fold

    def call(self, x: Tensor) -> Tensor:
        """Convolve, activate and pool."""
        return fold_channels_last(ops, self.fold, x, self.kernel, self.bias, self.activation)

    def compute_output_shape(self, input_shape: tuple[int, ...]) -> tuple[int, ...]:
        """The shape after the pool, rather than after the convolution."""
        return (input_shape[0], *self.fold.pool.output)


def _conv2d(layer: Layer) -> layers.Layer:
    is_padded = any(before or after for before, after in layer.pads)
    padding = "same" if is_padded else "valid"
    filters = layer.output[-1]
    return layers.Conv2D(filters, layer.size, layer.stride, padding, **_kernel_options(layer))


LAYERS: dict[str, Callable[[Layer], layers.Layer]] = {
    "dense": lambda layer: layers.Dense(layer.output[0], **_kernel_options(layer)),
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
