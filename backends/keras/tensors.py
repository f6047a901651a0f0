"""Which of Keras's variables holds each of the harness's tensors."""

import math
from typing import Any

import numpy as np

import keras
from harness.worker import Layer, TensorSpec, Weights

Tensor = Any


class Tensors:
    """A model's tensors, collected as its layers are made.

    Keras keeps a layer's values in the harness's order, though not always in its shapes: attention
    has an axis for the heads, and a GRU stacks its two biases in one variable.
    """

    def __init__(self) -> None:
        self.held: list[tuple[keras.Variable, list[TensorSpec]]] = []

    def call(self, layer: Layer, made: keras.Layer, *inputs: Tensor, **options: Any) -> Tensor:
        """Call the Keras layer that was made for `layer`, and note the variables that it builds."""
        output = made(*inputs, **options)
        remaining = list(layer.specs)
        for variable in made.weights:
            count = math.prod(variable.shape) // remaining[0].size
            specs, remaining = remaining[:count], remaining[count:]
            variable.trainable = specs[0].trained
            self.held.append((variable, specs))
        return output

    def variable(self, spec: TensorSpec) -> keras.Variable:
        """The variable that holds this tensor."""
        return next(variable for variable, specs in self.held if spec in specs)

    def load(self, weights: Weights) -> None:
        """Give the variables these values."""
        for variable, specs in self.held:
            stacked = np.stack([weights[spec.key] for spec in specs])
            variable.assign(stacked.reshape(variable.shape))

    def read(self) -> Weights:
        """The variables' values, by the harness's keys and in its shapes."""
        weights = {}
        for variable, specs in self.held:
            stacked = variable.numpy().reshape(len(specs), *specs[0].shape)
            for spec, values in zip(specs, stacked, strict=True):
                weights[spec.key] = values
        return weights
