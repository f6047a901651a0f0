"""The model in Keras, on any of its engines.

Every kernel starts at zero: drawing weights that `load` replaces would only waste time.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import keras
from harness.worker import Layer, Setup, run_graph
from harness.worker.folding import FOLD, with_folds
from harness.worker.graph import Shape
from harness.worker.weightless import WEIGHTLESS
from keras import layers, ops

from . import matrices, norms, sequences, windows
from .activations import activate
from .tensors import Tensor, Tensors


class Translation(NamedTuple):
    """How one kind of layer is made in Keras."""

    # From the model's tensors, the harness's layer and its inputs, to its output.
    apply: Callable[..., Tensor]
    # Whether that output has the activation, as Dense's does. Otherwise it is a layer of its own.
    activates: bool = False


class Weightless(layers.Layer):
    """A layer that only combines or rearranges the values of its inputs."""

    def __init__(self, layer: Layer) -> None:
        super().__init__()
        self.definition = layer

    def call(self, inputs: list[Tensor]) -> Tensor:
        """Compute the layer with Keras's operators."""
        return WEIGHTLESS[self.definition.type](ops, self.definition, *inputs)

    def compute_output_shape(self, input_shapes: list[Shape]) -> Shape:
        """The batch's axis, and then the layer's output."""
        return (input_shapes[0][0], *self.definition.output)


def build_model(setup: Setup, *, fold: bool) -> tuple[keras.Model, Tensors]:
    """The model, and its tensors."""
    tensors = Tensors()
    inputs = keras.Input(setup.layers[0].input, dtype=setup.x.dtype.name)
    outputs = _apply_layers(tensors, with_folds(setup.layers, enabled=fold), inputs)
    last = setup.layers[-1]
    if last.type != "dense" or last.activation:
        # On TensorFlow, a cross-entropy that is handed a softmax's or a sigmoid's own tensor takes
        # that function's input in its place. A product is another tensor.
        outputs = outputs * 1.0
    return keras.Model(inputs, outputs), tensors


def _apply_layers(tensors: Tensors, graph: Sequence[Layer], x: Tensor) -> Tensor:
    return run_graph(graph, x, functools.partial(_apply_layer, tensors))


def _apply_layer(tensors: Tensors, layer: Layer, *inputs: Tensor) -> Tensor:
    translation = LAYERS[layer.type]
    x = translation.apply(tensors, layer, *inputs)
    return x if translation.activates else activate(layer, x)


def _one_layer(make: Callable[[Any], layers.Layer]) -> Translation:
    """The translation into a single Keras layer, which `make` gives for the harness's."""
    return Translation(lambda tensors, layer, x: tensors.call(layer, make(layer), x))


def _residual(tensors: Tensors, layer: Layer, x: Tensor) -> Tensor:
    return _apply_layers(tensors, layer.shortcut, x) + _apply_layers(tensors, layer.layers, x)


def _repeat(tensors: Tensors, layer: Layer, x: Tensor) -> Tensor:
    return _apply_layers(tensors, layer.layers, x)


def _weightless(tensors: Tensors, layer: Layer, *inputs: Tensor) -> Tensor:
    return Weightless(layer)(list(inputs))


LAYERS: dict[str, Translation] = {
    "dense": Translation(matrices.dense, activates=True),
    "embedding": _one_layer(matrices.Embedding),
    "positions": _one_layer(matrices.Positions),
    "constant": _one_layer(matrices.Constant),
    "conv1d": Translation(windows.convolution, activates=True),
    "conv2d": Translation(windows.convolution, activates=True),
    "avg_pool": Translation(windows.average_pool),
    "avg_pool1d": Translation(windows.average_pool),
    "max_pool": Translation(windows.max_pool),
    "max_pool1d": Translation(windows.max_pool),
    "global_avg_pool": Translation(windows.global_average_pool),
    FOLD: _one_layer(windows.FoldedConv2D),
    "batch_norm": _one_layer(norms.batch_norm),
    "layer_norm": _one_layer(norms.layer_norm),
    "rms_norm": _one_layer(norms.rms_norm),
    "group_norm": _one_layer(norms.group_norm),
    "attention": Translation(sequences.attention),
    "lstm": _one_layer(sequences.lstm),
    "gru": _one_layer(sequences.gru),
    "flatten": _one_layer(lambda layer: layers.Flatten()),
    "dropout": _one_layer(lambda layer: layers.Dropout(layer.rate)),
    "residual": Translation(_residual),
    "repeat": Translation(_repeat),
    **dict.fromkeys(WEIGHTLESS, Translation(_weightless)),
}
