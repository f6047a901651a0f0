"""Works out each layer's inputs and shapes from the data's, and draws the initial weights."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from harness.errors import InputError, suggest
from harness.layers import KINDS
from harness.layers.base import Misfit
from harness.task import schema
from harness.worker import Array, Layer, TensorSpec, Weights, tensor_specs, walk
from harness.worker.graph import INPUT, Shape, shape_text

MAX_PARAMETERS = 500_000_000


def resolve_layers(model: schema.Model, row_shape: Shape) -> tuple[Layer, ...]:
    """The model's layers, as backends are given them, for rows of this shape."""
    layers = _resolve_list(model.layers, row_shape, prefix="")
    parameters = sum(layer.parameters for layer in walk(layers))
    if parameters > MAX_PARAMETERS:
        raise InputError(
            f"the model has {parameters:,} parameters, and the limit is {MAX_PARAMETERS:,}."
        )
    if not parameters:
        raise InputError("the model has no weights to train. Add a dense layer.")
    if len(layers[-1].output) != 1:
        raise InputError(
            f"the model ends in an image of {shape_text(layers[-1].output)}. "
            "Add flatten and dense layers."
        )
    return layers


def _resolve_list(
    written: Sequence[schema.LayerSection], input_shape: Shape, prefix: str
) -> tuple[Layer, ...]:
    """Resolve a model's or a block's layers. A layer can name only those in its own list."""
    given_names = {INPUT: INPUT}  # from the task's name for a layer to the backends'
    shapes = {INPUT: input_shape}
    unused: set[str] = set()
    previous = INPUT
    layers = []
    for index, section in enumerate(written):
        name = f"{prefix}{index}"
        inputs = _find_inputs(section, name, given_names) or (previous,)
        named_inputs = () if inputs == (previous,) else inputs
        layer = _resolve(section, name, named_inputs, [shapes[source] for source in inputs])
        layers.append(layer)
        if section.name in given_names:
            raise InputError(f"{_place(name)}: the name {section.name!r} is taken. Choose another.")
        if section.name is not None:
            given_names[section.name] = name
        shapes[name] = layer.output
        unused = (unused - set(inputs)) | {name}
        previous = name
    unused.remove(previous)
    if unused:
        raise InputError(
            f"{_place(min(unused))}: no layer takes its output. "
            "Remove it, or name it in a later layer's inputs."
        )
    return tuple(layers)


def _find_inputs(
    section: schema.LayerSection, name: str, given_names: dict[str, str]
) -> tuple[str, ...]:
    inputs = section.inputs or []
    is_merge = KINDS[section.type].is_merge
    if is_merge and len(inputs) < 2:
        raise InputError(f"{_place(name)} ({section.type}) needs `inputs`, with two names or more.")
    if not is_merge and len(inputs) > 1:
        raise InputError(f"{_place(name)} ({section.type}) takes one input, not {len(inputs)}.")
    for source in inputs:
        if source not in given_names:
            raise InputError(
                f"{_place(name)}.inputs: no earlier layer in its list is named {source!r}. "
                f"{suggest(source, given_names)}"
            )
    return tuple(given_names[source] for source in inputs)


def _resolve(
    section: schema.LayerSection, name: str, inputs: tuple[str, ...], shapes: list[Shape]
) -> Layer:
    shape = shapes[0]
    inner: tuple[Layer, ...] = ()
    if isinstance(section, schema.BlockSection):
        inner = _resolve_list(section.layers, shape, prefix=f"{name}.")
    layer = Layer(section.type, name, shape, shape, section.activation, layers=inner, inputs=inputs)
    try:
        return section.kind().resolve(layer, *shapes)
    except Misfit as problem:
        raise InputError(
            f"{_place(name)} ({layer.type}) is given rows of {shape_text(shape)}, but {problem}."
        ) from None


def _place(name: str) -> str:
    """Where a layer stands in the task file."""
    return "model" + "".join(f".layers[{index}]" for index in name.split("."))


def initial_weights(layers: Sequence[Layer], init: str, seed: int) -> Weights:
    """The weights that every backend starts from."""
    random = np.random.RandomState(seed)  # its stream is the same in every version of NumPy
    makers: dict[str, Callable[[TensorSpec], Array]] = {
        "zeros": lambda spec: np.zeros(spec.shape),
        "ones": lambda spec: np.ones(spec.shape),
        "random": lambda spec: _draw(spec, init, random),
    }
    specs = tensor_specs(layers)
    return {spec.key: makers[spec.initial](spec).astype(np.float32) for spec in specs}


def _draw(spec: TensorSpec, init: str, random: np.random.RandomState) -> Array:
    lengths = dict(zip(spec.axes, spec.shape, strict=True))
    fan_in = math.prod(spec.shape) // lengths["out"]
    fan_out = math.prod(spec.shape) // lengths["in"]
    if init == "glorot_uniform":
        return random.uniform(-1, 1, spec.shape) * math.sqrt(6 / (fan_in + fan_out))
    gain = {"lecun_normal": 1, "he_normal": 2}[init]
    return random.standard_normal(spec.shape) * math.sqrt(gain / fan_in)
