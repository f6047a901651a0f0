"""Attention and the recurrent layers."""

import keras
from harness.worker import Layer
from harness.worker.graph import Shape
from keras import layers, ops

from .tensors import Tensor, Tensors

_ZERO_KERNELS = {"kernel_initializer": "zeros", "recurrent_initializer": "zeros"}


# Bidirectional copies a layer through its config, and finds the cell's class by its name.
@keras.saving.register_keras_serializable("harness")
class TwoBiasLSTMCell(layers.LSTMCell):
    """An LSTM's cell with PyTorch's second bias. Keras's own has only one."""

    def build(self, input_shape: Shape) -> None:
        """Make the usual weights, and then the second bias."""
        super().build(input_shape)
        self.recurrent_bias = self.add_weight(
            shape=self.bias.shape, initializer="zeros", name="recurrent_bias"
        )

    def call(
        self, x: Tensor, states: list[Tensor], training: bool = False
    ) -> tuple[Tensor, list[Tensor]]:
        """Take one step along the sequence."""
        state, memory = states
        from_input = ops.add(ops.matmul(x, self.kernel), self.bias)
        from_state = ops.add(ops.matmul(state, self.recurrent_kernel), self.recurrent_bias)
        admit, forget, candidate, emit = ops.split(from_input + from_state, 4, axis=-1)
        memory = ops.sigmoid(forget) * memory + ops.sigmoid(admit) * ops.tanh(candidate)
        state = ops.sigmoid(emit) * ops.tanh(memory)
        return state, [state, memory]


def attention(tensors: Tensors, layer: Layer, x: Tensor) -> Tensor:
    """Apply self-attention."""
    settings = layer.settings
    made = layers.MultiHeadAttention(
        settings["heads"],
        key_dim=settings["head_size"],
        use_bias=settings["bias"],
        kernel_initializer="zeros",
    )
    return tensors.call(layer, made, x, x, use_causal_mask=settings["causal"])


def lstm(layer: Layer) -> layers.Layer:
    """An LSTM, in one direction or both."""
    units = layer.settings["units"]
    keeps_all = layer.settings["output"] == "all"
    if layer.settings["two_biases"]:
        made = layers.RNN(TwoBiasLSTMCell(units, **_ZERO_KERNELS), return_sequences=keeps_all)
    else:
        made = layers.LSTM(units, return_sequences=keeps_all, **_ZERO_KERNELS)
    return _with_directions(layer, made)


def gru(layer: Layer) -> layers.Layer:
    """A GRU, in one direction or both."""
    made = layers.GRU(
        layer.settings["units"],
        return_sequences=layer.settings["output"] == "all",
        reset_after=layer.settings["reset_after"],
        **_ZERO_KERNELS,
    )
    return _with_directions(layer, made)


def _with_directions(layer: Layer, forwards: layers.Layer) -> layers.Layer:
    return layers.Bidirectional(forwards) if layer.settings["bidirectional"] else forwards
