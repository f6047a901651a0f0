"""Turns a task's layers into the graph that backends are given, for rows of a known shape."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass, replace

from harness.errors import InputError, suggest
from harness.layers import KINDS
from harness.layers.base import Kind, Misfit
from harness.task import schema
from harness.worker import Layer, TensorSpec, walk
from harness.worker.graph import INPUT, Shape, shape_text

MAX_PARAMETERS = 500_000_000
MAX_LAYERS = 20_000


def resolve_layers(model: schema.Model, row_shape: Shape) -> tuple[Layer, ...]:
    """The model's layers, as backends are given them, for rows of this shape."""
    count = _count_layers(model.layers)
    if count > MAX_LAYERS:
        raise InputError(f"the model has {count:,} layers, and the limit is {MAX_LAYERS:,}.")
    layers = _resolve_list(model.layers, row_shape, _Scope("", "model.layers", frozen=False))
    _check_tokens(layers)
    parameters = sum(layer.parameters for layer in walk(layers))
    stored = sum(spec.size for layer in walk(layers) for spec in layer.specs)
    if stored > MAX_PARAMETERS:
        raise InputError(
            f"the model has {stored:,} parameters, and the limit is {MAX_PARAMETERS:,}."
        )
    if not parameters:
        raise InputError("the model has no weights to train. Add a dense layer, or freeze fewer.")
    if len(layers[-1].output) > 2:
        raise InputError(
            f"the model ends in an image of {shape_text(layers[-1].output)}. "
            "Put a flatten layer before its dense layers."
        )
    return layers


def token_limit(layers: Sequence[Layer]) -> int | None:
    """How many different tokens the model takes, or None if its input is not tokens."""
    sizes = [layer.settings["tokens"] for layer in layers if KINDS[layer.type].takes_tokens]
    return min(sizes, default=None)


@dataclass(frozen=True)
class _Scope:
    """Where a list of layers stands."""

    prefix: str  # of its layers' names
    place: str  # in the task file
    frozen: bool


def _count_layers(written: Sequence[schema.LayerSection]) -> int:
    count = len(written)
    for section in written:
        for key in KINDS[section.type].lists:
            count += getattr(section, "count", 1) * _count_layers(getattr(section, key) or [])
    return count


def _check_tokens(layers: Sequence[Layer]) -> None:
    """Tokens are whole numbers, which only an embedding can take, and only the data can give."""
    first = layers[0]
    readers = [layer for layer in layers if INPUT in layer.inputs or layer is first]
    readers = [layer for layer in readers if KINDS[layer.type].input_counts[0] > 0]
    embeddings = [layer for layer in walk(layers) if KINDS[layer.type].takes_tokens]
    if embeddings and embeddings != readers:
        raise InputError(
            "an embedding must take the model's input, outside any block, and then no other kind "
            "of layer may take it."
        )


def _resolve_list(
    written: Sequence[schema.LayerSection], input_shape: Shape, scope: _Scope
) -> tuple[Layer, ...]:
    """Resolve a model's or a block's layers. A layer can name only those in its own list."""
    start = Layer(INPUT, INPUT, input_shape, input_shape)
    named = {INPUT: start}  # by the task's names
    unused: dict[str, str] = {}  # each one's place, by the backends' names
    previous = start
    layers = []
    for index, section in enumerate(written):
        place = f"{scope.place}[{index}]"
        sources = _find_inputs(section, place, named, previous)
        layer = Layer(
            section.type,
            f"{scope.prefix}{index}",
            sources[0].output,
            sources[0].output,
            section.activation,
            inputs=() if sources == [previous] else tuple(source.name for source in sources),
            tied=_find_tied(section, place, named),
            frozen=scope.frozen or bool(section.frozen),
        )
        layer = _resolve(section, layer, [source.output for source in sources], place)
        layers.append(layer)
        if section.name in named:
            raise InputError(f"{place}: the name {section.name!r} is taken. Choose another.")
        if section.name is not None:
            named[section.name] = layer
        for source in sources:
            unused.pop(source.name, None)
        unused[layer.name] = place
        previous = layer
    *others, _ = unused.values()
    if others:
        raise InputError(
            f"{others[0]}: no layer takes its output. "
            "Remove it, or name it in a later layer's inputs."
        )
    return tuple(layers)


def _find_inputs(
    section: schema.LayerSection, place: str, named: dict[str, Layer], previous: Layer
) -> list[Layer]:
    names = section.inputs or []
    counts = KINDS[section.type].input_counts
    if not names and counts[0] < 2:
        return [previous if counts[0] else named[INPUT]]
    if len(names) not in counts:
        wanted = {
            0: "takes no inputs",
            1: f"takes one input, not {len(names)}",
            2: f"needs `inputs`, with two names{' or more' if len(counts) > 1 else ''}",
        }
        raise InputError(f"{place} ({section.type}) {wanted[counts[0]]}.")
    return [_find(name, f"{place}.inputs", named) for name in names]


def _find_tied(
    section: schema.LayerSection, place: str, named: dict[str, Layer]
) -> TensorSpec | None:
    name = getattr(section, "tied_to", None)
    if name is None:
        return None
    owner = _find(name, f"{place}.tied_to", named)
    if owner.type not in ("dense", "embedding"):
        raise InputError(f"{place}.tied_to: {name!r} is neither a dense layer nor an embedding.")
    return owner.tied or owner.specs[0]


def _find(name: str, place: str, named: dict[str, Layer]) -> Layer:
    if name not in named:
        raise InputError(
            f"{place}: no earlier layer in its list is named {name!r}. {suggest(name, named)}"
        )
    return named[name]


def _resolve(section: schema.LayerSection, layer: Layer, shapes: list[Shape], place: str) -> Layer:
    kind = section.kind()
    if kind.lists:
        layer = _with_inner_layers(section, layer, place)
    if section.slope is not None:
        layer = replace(layer, slope=section.slope)
    try:
        layer = kind.resolve(layer, *shapes)
    except Misfit as problem:
        raise InputError(
            f"{place} ({layer.type}) is given rows of {shape_text(layer.input)}, but {problem}."
        ) from None
    return replace(layer, features=(*layer.features, *_features(section, kind, layer)))


def _with_inner_layers(section: schema.LayerSection, layer: Layer, place: str) -> Layer:
    def resolve(key: str, prefix: str, shape: Shape) -> tuple[Layer, ...]:
        written = getattr(section, key, None)
        scope = _Scope(prefix, f"{place}.{key}", layer.frozen)
        return _resolve_list(written, shape, scope) if written else ()

    if not hasattr(section, "count"):
        inner = resolve("layers", f"{layer.name}.", layer.input)
        shortcut = resolve("shortcut", f"{layer.name}.shortcut.", layer.input)
        return replace(layer, layers=inner, shortcut=shortcut)
    copies = []
    shape = layer.input
    for index in range(section.count):
        name = f"{layer.name}.{index}"
        inner = resolve("layers", f"{name}.", shape)
        copies.append(Layer(layer.type, name, shape, inner[-1].output, layers=inner))
        shape = inner[-1].output
    return replace(layer, layers=tuple(copies))


def _features(section: schema.LayerSection, kind: Kind, layer: Layer) -> list[str]:
    """What a backend must declare for this layer, besides its type and its activation."""
    features = [
        key.name
        for key in dataclasses.fields(kind)  # type: ignore[arg-type]
        if key.metadata.get("is_feature") and getattr(kind, key.name) != key.default
    ]
    if section.slope is not None:
        features.append("slope")
    if layer.frozen:
        features.append("frozen")
    # Before sequences came, rows with two axes could only be flattened.
    if layer.type != "flatten" and {len(layer.input), len(layer.output)} - {1, 3}:
        features.append("sequences")
    return features
