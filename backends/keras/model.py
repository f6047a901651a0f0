"""The model, the loss and the optimizer in Keras, on any of its engines."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import keras
from harness.worker import Layer, Optimizer, Setup, run_graph
from harness.worker.folding import FOLD, Fold, fold_channels_last, with_folds
from keras import layers, ops

Tensor = Any
Variables = dict[str, Any]

# The harness's name for each variable that Keras calls something else.
_PARTS = {"gamma": "scale", "beta": "bias", "moving_mean": "mean", "moving_variance": "variance"}
# Kernels start at zero: drawing weights that `load` replaces would only waste time.
_ZERO_KERNEL = {"kernel_initializer": "zeros"}


class Translation(NamedTuple):
    """How one kind of layer is made in Keras."""

    # From the harness's layer, to a Keras layer or a function that applies some to its inputs.
    make: Callable[..., Callable[..., Tensor]]
    # Whether `make` also takes `activation`, as Dense does. Otherwise that is a layer of its own.
    takes_activation: bool = False


def build_model(setup: Setup, *, fold: bool) -> tuple[keras.Model, Variables]:
    """The model, and its variables by the harness's keys."""
    inputs = keras.Input(setup.layers[0].input)
    outputs = _apply_layers(with_folds(setup.layers, enabled=fold), inputs)
    model = keras.Model(inputs, outputs)
    return model, _variables(model)


def build_optimizer(spec: Optimizer) -> keras.optimizers.Optimizer:
    """The optimizer that makes the task's updates."""
    return OPTIMIZERS[spec.type](spec)


def _apply_layers(graph: Sequence[Layer], x: Tensor) -> Tensor:
    return run_graph(graph, x, _apply_layer)


def _apply_layer(layer: Layer, *inputs: Tensor) -> Tensor:
    translation = LAYERS[layer.type]
    activation = _activation(layer)
    made: Any
    if translation.takes_activation:
        made = translation.make(layer, activation=activation)
    else:
        made = translation.make(layer)
    if layer.specs:
        made.harness_layer = layer  # _variables finds the keys here
    x = made(*inputs)
    if activation is None or translation.takes_activation:
        return x
    return layers.Activation(activation)(x)


def _variables(model: keras.Model) -> Variables:
    variables = {}
    for made in model.layers:
        if not hasattr(made, "harness_layer"):
            continue
        by_part = {_PARTS.get(weight.name, weight.name): weight for weight in made.weights}
        for spec in made.harness_layer.specs:
            variables[spec.key] = by_part[spec.part]
    return variables


def _activation(layer: Layer) -> Any:
    if layer.activation is None:
        return None
    return ACTIVATIONS[layer.activation](layer)


class FoldedConv2D(layers.Conv2D):
    """A convolution, its activation and its pool in one layer. See harness.worker.folding."""

    def __init__(self, fold: Fold) -> None:
        conv = fold.conv
        options = {"activation": _activation(conv), **_ZERO_KERNEL}
        super().__init__(conv.output[-1], conv.size, padding="same", **options)
        self.fold = fold

    def call(self, x: Tensor) -> Tensor:
        """Convolve, activate and pool."""
        return fold_channels_last(ops, self.fold, x, self.kernel, self.bias, self.activation)

    def compute_output_shape(self, input_shape: tuple[int, ...]) -> tuple[int, ...]:
        """The shape after the pool, rather than after the convolution."""
        return (input_shape[0], *self.fold.pool.output)


def _dense(layer: Layer, activation: Any) -> layers.Layer:
    return layers.Dense(layer.output[0], activation=activation, **_ZERO_KERNEL)


def _conv2d(layer: Layer, activation: Any) -> layers.Layer:
    is_padded = any(before or after for before, after in layer.pads)
    padding = "same" if is_padded else "valid"
    filters = layer.output[-1]
    return layers.Conv2D(
        filters, layer.size, layer.stride, padding, activation=activation, **_ZERO_KERNEL
    )


def _residual(layer: Layer) -> Callable[[Tensor], Tensor]:
    return lambda x: x + _apply_layers(layer.layers, x)


def _add(layer: Layer) -> Callable[..., Tensor]:
    return lambda *inputs: layers.Add()(list(inputs))


def _sgd(spec: Optimizer) -> keras.optimizers.Optimizer:
    return keras.optimizers.SGD(spec.learning_rate, spec.momentum, spec.nesterov)


def _adam(spec: Optimizer) -> keras.optimizers.Optimizer:
    return keras.optimizers.Adam(
        spec.learning_rate,
        beta_1=spec.beta1,
        beta_2=spec.beta2,
        epsilon=spec.epsilon,
        weight_decay=spec.weight_decay or None,
    )


LAYERS = {
    "dense": Translation(_dense, takes_activation=True),
    "conv2d": Translation(_conv2d, takes_activation=True),
    "avg_pool": Translation(lambda layer: layers.AveragePooling2D(layer.size, layer.stride)),
    "max_pool": Translation(lambda layer: layers.MaxPooling2D(layer.size, layer.stride)),
    "flatten": Translation(lambda layer: layers.Flatten()),
    "global_avg_pool": Translation(lambda layer: layers.GlobalAveragePooling2D()),
    "batch_norm": Translation(
        lambda layer: layers.BatchNormalization(momentum=layer.momentum, epsilon=layer.epsilon)
    ),
    "layer_norm": Translation(lambda layer: layers.LayerNormalization(epsilon=layer.epsilon)),
    "dropout": Translation(lambda layer: layers.Dropout(layer.rate)),
    "residual": Translation(_residual),
    "add": Translation(_add),
    FOLD: Translation(FoldedConv2D),
}

# Each gives a layer's activation as Keras takes it: by name, or as a function.
ACTIVATIONS: dict[str, Callable[[Layer], Any]] = {
    "relu": lambda layer: "relu",
    # At exactly zero, Keras's own has the gradient 1 rather than the slope, on some engines.
    "leaky_relu": lambda layer: lambda x: ops.where(x > 0, x, layer.slope * x),
    "tanh": lambda layer: "tanh",
    "sigmoid": lambda layer: "sigmoid",
    "gelu": lambda layer: "gelu",
}

OPTIMIZERS = {"sgd": _sgd, "adam": _adam, "adamw": _adam}

LOSSES: dict[str, Callable[[], keras.losses.Loss]] = {
    "cross_entropy": lambda: keras.losses.SparseCategoricalCrossentropy(from_logits=True),
    "binary_cross_entropy": lambda: keras.losses.BinaryCrossentropy(from_logits=True),
    "mse": keras.losses.MeanSquaredError,
}
