"""Works out each layer's shapes from the data's, and draws the initial weights."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from harness.errors import InputError
from harness.task import schema
from harness.worker import Array, Layer, Weights, walk

MAX_PARAMETERS = 500_000_000
Shape = tuple[int, ...]


def resolve_layers(model: schema.Model, row_shape: Shape) -> tuple[Layer, ...]:
    layers = _resolve_all(model.layers, row_shape, prefix="")
    parameters = sum(layer.parameters for layer in walk(layers))
    if parameters > MAX_PARAMETERS:
        raise InputError(
            f"the model has {parameters:,} parameters, and the limit is {MAX_PARAMETERS:,}."
        )
    if not parameters:
        raise InputError("the model has no weights to train. Add a dense layer.")
    if len(layers[-1].output) != 1:
        raise InputError(
            f"the model ends in an image of {shape_text(layers[-1].output)}. Add flatten and dense layers."
        )
    return layers


def initial_weights(layers: Sequence[Layer], init: str, seed: int) -> Weights:
    random = np.random.RandomState(seed)  # its stream is the same in every version of NumPy

    def draw(key: str, shape: Shape) -> Array:
        if not key.endswith("kernel"):
            return np.full(shape, float(key.endswith(("scale", "variance"))))
        fan_in, fan_out = (math.prod(shape[:-2]) * units for units in shape[-2:])
        if init == "glorot_uniform":
            return random.uniform(-1, 1, shape) * math.sqrt(6 / (fan_in + fan_out))
        return random.standard_normal(shape) * math.sqrt((2 if init == "he_normal" else 1) / fan_in)

    return {
        key: draw(key, shape).astype(np.float32)
        for layer in walk(layers)
        for key, shape in layer.tensors.items()
    }


def shape_text(shape: Shape) -> str:
    return "×".join(map(str, shape))


def _resolve_all(
    written: Sequence[schema.AnyLayer], shape: Shape, prefix: str
) -> tuple[Layer, ...]:
    layers = []
    for index, item in enumerate(written):
        layers.append(
            _resolve(item, Layer(item.type, f"{prefix}{index}", shape, shape, item.activation))
        )
        shape = layers[-1].output
    return tuple(layers)


def _resolve(item: schema.AnyLayer, layer: Layer) -> Layer:
    shape = layer.input
    if item.type in ("conv2d", "avg_pool", "max_pool", "global_avg_pool") and len(shape) != 3:
        raise _misfit(layer, "needs an image (height×width×channels). Use dense layers on a table")
    match item:
        case schema.Dense():
            if len(shape) != 1:
                raise _misfit(layer, "needs flat rows. Put a flatten layer before it")
            return replace(layer, output=(item.units,))
        case schema.Conv2d():
            return _slide(
                layer, item.kernel, item.stride, item.filters, same=item.padding == "same"
            )
        case schema.Pool():
            return _slide(layer, item.size, item.stride or item.size, shape[-1], same=False)
        case schema.Flatten():
            return replace(
                layer, output=(math.prod(shape) if item.type == "flatten" else shape[-1],)
            )
        case schema.Residual():
            inner = _resolve_all(item.layers, shape, f"{layer.name}.")
            if inner[-1].output != shape:
                raise _misfit(
                    layer,
                    f"its layers give {shape_text(inner[-1].output)}. They must keep the shape",
                )
            return replace(layer, layers=inner)
    return replace(layer, **item.model_dump(exclude={"type", "activation"}))


def _slide(layer: Layer, size: int, stride: int, channels: int, *, same: bool) -> Layer:
    def pad(length: int) -> tuple[int, int]:
        total = max(0, (math.ceil(length / stride) - 1) * stride + size - length) if same else 0
        return total // 2, total - total // 2

    pads = pad(layer.input[0]), pad(layer.input[1])
    sides = [
        (length + sum(both) - size) // stride + 1
        for length, both in zip(layer.input, pads, strict=False)
    ]
    if min(sides) < 1:
        raise _misfit(
            layer,
            f"its window is {size}×{size}. Use a smaller one, or shrink the image less before it",
        )
    return replace(layer, output=(*sides, channels), size=size, stride=stride, pads=pads)


def _misfit(layer: Layer, problem: str) -> InputError:
    where = "model" + "".join(f".layers[{index}]" for index in layer.name.split("."))
    return InputError(
        f"{where} ({layer.type}) is given rows of {shape_text(layer.input)}, but {problem}."
    )
