"""What defines a kind of layer, and the pass that runs a model by those definitions."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Literal

from harness.autodiff.tape import Tape, Value
from harness.layers.activations import ACTIVATIONS
from harness.worker import Array, Layer, TensorSpec, Weights, run_graph
from harness.worker.graph import Shape

KINDS: dict[str, type[Kind]] = {}

# Limits on a key's value, as the metadata of its field.
COUNT: dict[str, Any] = {"gt": 0, "le": 10**9}
POSITIVE: dict[str, Any] = {"gt": 0}
SHARE: dict[str, Any] = {"ge": 0, "lt": 1}

SEVERAL = range(2, 1000)


def feature(default: Any, limits: dict[str, Any] | None = None) -> Any:
    """A key that came later than its layer.

    Any value but the default is a feature of the key's name, which a backend must declare. Left
    out, the key is not stored in records, so that they compare with those from before it came.
    """
    return field(default=default, metadata={**(limits or {}), "is_feature": True})


class Misfit(Exception):
    """A layer cannot take its input. The message ends "it is given rows of this shape, but"."""


class Kind(ABC):
    """A kind of layer. A subclass is a dataclass, whose fields are its keys in a task file."""

    type: ClassVar[str]
    lists: ClassVar[tuple[str, ...]] = ()  # its keys that hold layers. All but one are optional
    input_counts: ClassVar[range] = range(1, 2)
    takes_tokens: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        if "type" in vars(cls):
            KINDS[cls.type] = cls

    @abstractmethod
    def resolve(self, layer: Layer, *shapes: Shape) -> Layer:
        """Give `layer` its output shape, settings, tensors and FLOPs, or raise `Misfit`.

        It comes with its name, activation and inner layers. `shapes` are those of its inputs.
        """

    @staticmethod
    @abstractmethod
    def forward(run: Pass, layer: Layer, *inputs: Any) -> Value:
        """The layer's meaning, before its activation. The tape derives the gradient."""

    @staticmethod  # noqa: B027
    def adjust_initial(layer: Layer, weights: Weights) -> None:
        """Change the layer's freshly drawn tensors in place, where its specs cannot say it all."""


def tensor(
    layer: Layer,
    part: str,
    initial: Literal["random", "zeros", "ones"],
    axes: dict[str, int],
    *,
    trained: bool = True,
) -> TensorSpec:
    """Describe one of a layer's tensors. `axes` gives each one's name and length, in order."""
    trained = trained and not layer.frozen
    return TensorSpec(layer.key(part), part, tuple(axes.values()), tuple(axes), initial, trained)


def matrix(layer: Layer, part: str, axes: dict[str, int]) -> TensorSpec:
    """Describe a kernel or a table, which starts at random."""
    return replace(tensor(layer, part, "random", axes), is_matrix=True)


def bias_if(wanted: bool, layer: Layer, length: int, part: str = "bias") -> tuple[TensorSpec, ...]:
    """Describe a bias, or nothing."""
    return (tensor(layer, part, "zeros", {"out": length}),) if wanted else ()


def batch_axis(layer: Layer, axis: int) -> int:
    """One of the axes of the layer's input, counted in a batch, whose own axis is 0."""
    if not -len(layer.input) <= axis < len(layer.input):
        raise Misfit(f"they have no axis {axis}")
    return axis % len(layer.input) + 1


@dataclass
class Pass:
    """One trip through a model, in float64."""

    tape: Tape
    weights: Weights
    training: bool
    # The tensors that a backend held after this very step, where they are known.
    observed: Weights = field(default_factory=dict)
    # The new values of the tensors that layers update themselves, and how far from each a
    # correct backend may be for reasons that the tape does not simulate.
    statistics: Weights = field(default_factory=dict)
    allowances: Weights = field(default_factory=dict)

    def outputs(self, layers: Sequence[Layer], x: Array) -> Value:
        """The last layer's values for these rows."""
        return self.apply(layers, self.tape.constant(x, per_row=True))

    def apply(self, layers: Sequence[Layer], x: Value) -> Value:
        """Pass a value through a list of layers."""
        return run_graph(layers, x, self._apply_one)

    def activate(self, layer: Layer, x: Value) -> Value:
        """Apply the layer's activation."""
        if layer.activation is None:
            return x
        return ACTIVATIONS[layer.activation](x, layer)

    def tensor(self, layer: Layer, part: str) -> Value:
        """One of the layer's tensors. In training, a trained one gets a gradient."""
        (spec,) = (spec for spec in layer.specs if spec.part == part)
        return self.value_of(spec)

    def value_of(self, spec: TensorSpec) -> Value:
        """Any of the model's tensors."""
        if self.training and spec.trained:
            return self.tape.variable(spec.key, self.weights[spec.key])
        return self.tape.constant(self.weights[spec.key])

    def add_bias(self, layer: Layer, x: Value, part: str = "bias") -> Value:
        """Add a bias along the last axis, if the layer has it."""
        if all(spec.part != part for spec in layer.specs):
            return x
        biased = x + self.tensor(layer, part)
        biased.bias_key = layer.key(part)
        return biased

    def _apply_one(self, layer: Layer, *inputs: Value) -> Value:
        return self.activate(layer, KINDS[layer.type].forward(self, layer, *inputs))
