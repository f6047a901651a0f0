"""The layers that multiply by one learned tensor, look rows up in it, or give it out."""

from collections.abc import Callable

from harness.worker import Layer
from harness.worker.graph import Shape
from keras import layers, ops

from .activations import activate, activation_of
from .tensors import Tensor, Tensors


class TiedDense(layers.Layer):
    """A dense layer whose kernel belongs to another layer."""

    def __init__(self, layer: Layer, read_kernel: Callable[[], Tensor]) -> None:
        super().__init__()
        self.row_shape = layer.output
        self.is_transposed = layer.settings["transposed"]
        # Keras would count a variable that is kept here among this layer's own weights.
        self.read_kernel = read_kernel
        self.bias = None
        if layer.settings["bias"]:
            self.bias = self.add_weight(shape=layer.output[-1:], initializer="zeros", name="bias")

    def call(self, x: Tensor) -> Tensor:
        """Multiply by the shared kernel, and add the bias."""
        kernel = self.read_kernel()
        product = ops.matmul(x, ops.transpose(kernel) if self.is_transposed else kernel)
        return product if self.bias is None else ops.add(product, self.bias)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        """The batch's axis, and then the layer's output."""
        return (input_shape[0], *self.row_shape)


class Embedding(layers.Embedding):
    """Keras's embedding, with a dense gradient and a padding token that does not learn."""

    def __init__(self, layer: Layer) -> None:
        super().__init__(layer.settings["tokens"], layer.output[-1], "zeros")
        self.padding_token = layer.settings["padding_token"]

    def call(self, tokens: Tensor) -> Tensor:
        """Look up each token's row."""
        # On TensorFlow, a look-up's gradient has a slice for each use of a token, and Keras squares
        # or clips those one by one. The gradient of a reshape sums them first.
        table = ops.reshape(self.embeddings, self.embeddings.shape)
        rows = ops.take(table, tokens, axis=0)
        if self.padding_token is None:
            return rows
        is_padding = ops.expand_dims(ops.equal(tokens, self.padding_token), -1)
        return ops.where(is_padding, ops.stop_gradient(rows), rows)


class Positions(layers.Layer):
    """Adds a learned vector for each position."""

    def __init__(self, layer: Layer) -> None:
        super().__init__()
        self.table = self.add_weight(shape=layer.output, initializer="zeros", name="table")

    def call(self, x: Tensor) -> Tensor:
        """Add the table to each row."""
        return ops.add(x, self.table)


class Constant(layers.Layer):
    """Gives the same learned tensor for each row of its input."""

    def __init__(self, layer: Layer) -> None:
        super().__init__()
        self.value = self.add_weight(shape=layer.output, initializer="zeros", name="value")

    def call(self, x: Tensor) -> Tensor:
        """Repeat the tensor along the batch's axis."""
        return ops.broadcast_to(self.value, (ops.shape(x)[0], *self.value.shape))

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        """The batch's axis, and then the tensor's."""
        return (input_shape[0], *self.value.shape)


def dense(tensors: Tensors, layer: Layer, x: Tensor) -> Tensor:
    """Apply a dense layer and its activation."""
    if layer.tied is not None:
        kernel = tensors.variable(layer.tied)
        return activate(layer, tensors.call(layer, TiedDense(layer, lambda: kernel), x))
    made = layers.Dense(
        layer.output[-1],
        activation=activation_of(layer),
        use_bias=layer.settings["bias"],
        kernel_initializer="zeros",
    )
    return tensors.call(layer, made, x)
