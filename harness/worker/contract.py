"""What a backend is given, and what it must do. docs/backends.md is the guide."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

if TYPE_CHECKING:
    from harness.worker.epochs import Epochs

Array = NDArray[Any]
Weights = dict[str, Array]

STATISTICS = ("mean", "variance")  # batch norm's tensors, which no optimizer trains


class Unsupported(Exception):
    """The backend cannot compute this task exactly. The message says why."""


@dataclass(frozen=True)
class Layer:
    """A layer with every default and shape worked out. Shapes are those of one row; images are H, W, C."""

    type: str
    name: str  # its index in the task's layers; "2.0" is the first inside layer 2
    input: tuple[int, ...]
    output: tuple[int, ...]
    activation: str | None = None
    size: int = 1  # of a convolution's or a pool's square window
    stride: int = 1
    pads: tuple[tuple[int, int], tuple[int, int]] = ((0, 0), (0, 0))  # (top, bottom), (left, right)
    rate: float = 0.0  # the share that dropout drops
    epsilon: float = 1e-5  # added to a norm's variance
    momentum: float = 0.9  # batch norm's weight on the old statistic
    slope: float = 0.01  # leaky_relu's, at zero and below
    layers: tuple[Layer, ...] = ()

    @property
    def tensors(self) -> dict[str, tuple[int, ...]]:
        """The shape of each tensor of this layer's own, by its key in the weights."""
        kernel, vector = (self.input[-1], self.output[-1]), self.output[-1:]
        parts = {
            "dense": {"kernel": kernel, "bias": vector},
            "conv2d": {"kernel": (self.size, self.size, *kernel), "bias": vector},
            "layer_norm": dict.fromkeys(("scale", "bias"), vector),
            "batch_norm": dict.fromkeys(("scale", "bias", *STATISTICS), vector),
        }
        return {f"{self.name}.{part}": shape for part, shape in parts.get(self.type, {}).items()}

    @property
    def parameters(self) -> int:
        return sum(math.prod(shape) for key, shape in self.tensors.items() if is_trained(key))

    @property
    def flops(self) -> int:
        """Of this layer's own products in the forward pass of one row; a multiply and an add count as two."""
        kernel = self.tensors.get(f"{self.name}.kernel")
        return 2 * math.prod(kernel) * math.prod(self.output[:-1]) if kernel else 0


def walk(layers: Sequence[Layer]) -> Iterator[Layer]:
    """Every layer, those inside residual blocks included."""
    for layer in layers:
        yield layer
        yield from walk(layer.layers)


def is_trained(key: str) -> bool:
    return not key.endswith(STATISTICS)


@dataclass(frozen=True)
class Optimizer:
    type: str
    learning_rate: float
    momentum: float = 0.0
    nesterov: bool = False
    beta1: float = 0.9
    beta2: float = 0.999
    epsilon: float = 1e-7
    weight_decay: float = 0.0


@dataclass(frozen=True)
class Setup:
    """One training. `x` is float32; `y` is int32 (rows,) for cross_entropy, or else float32 (rows, outputs)."""

    layers: tuple[Layer, ...]
    loss: str
    optimizer: Optimizer
    x: Array
    y: Array
    batch_size: int  # never more than the rows
    epochs: int
    seed: int = 0
    mode: str = "tuned"
    tune_for: str = "total"
    threads: int = 1
    device: str = "cpu"

    @property
    def steps_per_epoch(self) -> int:
        return math.ceil(len(self.x) / self.batch_size)

    @property
    def step_flops(self) -> int:
        """Of one training step, whose backward pass costs about two forward ones."""
        return 3 * self.batch_size * sum(layer.flops for layer in walk(self.layers))

    def has(self, layer_type: str) -> bool:
        return any(layer.type == layer_type for layer in walk(self.layers))

    def pays(self, *, costs: float, saves: float) -> bool:
        """Whether to use a technique that `costs` seconds once and `saves` seconds in each step."""
        return self.tune_for == "step" or saves * self.steps_per_epoch * self.epochs > costs


class Backend(ABC):
    """Translates a training into one framework. Everything from `__init__` on is on the clock."""

    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self.techniques: list[str] = []

    @abstractmethod
    def load(self, weights: Weights) -> None:
        """Give the model these weights."""

    @abstractmethod
    def train(self, epochs: Epochs) -> None:
        """Train on each order in `epochs`, with a fresh optimizer state, and call `epochs.end` after each."""

    @abstractmethod
    def outputs(self, x: Array) -> Array:
        """The last layer's values for these rows, as at inference."""

    @abstractmethod
    def weights(self) -> Weights:
        """The model's weights, with the keys and layout that `load` takes."""

    def wait(self) -> None:
        """Return once the framework has no work left. Reading the weights does that, if not most cheaply."""
        self.weights()

    def device_facts(self) -> dict[str, Any]:
        """A GPU's `device_name` and `device_memory_mb` (its peak), for the record."""
        return {}
