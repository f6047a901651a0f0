"""Draws the weights that every backend starts from."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from harness.layers import KINDS
from harness.worker import Array, Layer, TensorSpec, Weights, tensor_specs, walk


def initial_weights(
    layers: Sequence[Layer], init: str, seed: int, deviation: float | None = None
) -> Weights:
    """The model's tensors. `deviation` is that of the initializer "normal"."""
    random = np.random.RandomState(seed)  # its stream is the same in every version of NumPy
    makers: dict[str, Callable[[TensorSpec], Array]] = {
        "zeros": lambda spec: np.zeros(spec.shape),
        "ones": lambda spec: np.ones(spec.shape),
        "random": lambda spec: _draw(spec, init, deviation, random),
    }
    specs = tensor_specs(layers)
    weights = {spec.key: makers[spec.initial](spec).astype(np.float32) for spec in specs}
    for layer in walk(layers):
        KINDS[layer.type].adjust_initial(layer, weights)
    return weights


def _draw(
    spec: TensorSpec, init: str, deviation: float | None, random: np.random.RandomState
) -> Array:
    lengths = dict(zip(spec.axes, spec.shape, strict=True))
    fan_in = math.prod(spec.shape) // lengths["out"]
    fan_out = math.prod(spec.shape) // lengths.get("in", 1)
    if init == "glorot_uniform":
        return random.uniform(-1, 1, spec.shape) * math.sqrt(6 / (fan_in + fan_out))
    deviations = {
        "lecun_normal": math.sqrt(1 / fan_in),
        "he_normal": math.sqrt(2 / fan_in),
        "normal": deviation or 0.0,
    }
    return random.standard_normal(spec.shape) * deviations[init]
