"""What a backend is given, and what it must do. docs/backends.md is the guide."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, ClassVar

from harness.worker.epochs import Epochs
from harness.worker.graph import Array, Layer, Weights, walk
from harness.worker.optimizer import Optimizer

# Every backend is offered tasks made of these. Any other feature needs its declaration.
BASE_FEATURES = frozenset(
    {
        *("dense", "conv2d", "avg_pool", "max_pool", "flatten", "global_avg_pool"),
        *("batch_norm", "layer_norm", "dropout", "residual"),
        *("relu", "leaky_relu", "tanh", "sigmoid", "gelu"),
        *("cross_entropy", "binary_cross_entropy", "mse"),
        *("sgd", "adam", "adamw"),
    }
)


class Unsupported(Exception):
    """The backend cannot compute this task exactly. The message says why."""


@dataclass(frozen=True)
class Setup:
    """One training.

    `x` is float32, or int32 for a model that embeds tokens. `y` is float32 in the outputs' shape
    or, for cross_entropy, int32 without their last axis. The loss is the mean over all of `y`.
    """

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
    label_smoothing: float = 0.0
    huber_delta: float = 1.0

    @property
    def steps_per_epoch(self) -> int:
        """The batches in an epoch, a short last one included."""
        return math.ceil(len(self.x) / self.batch_size)

    @property
    def step_flops(self) -> int:
        """The work in one training step, whose backward pass costs about two forward ones."""
        return 3 * self.batch_size * sum(layer.flops for layer in walk(self.layers))

    @property
    def features(self) -> set[str]:
        """All that a backend must know: kinds of layer, activations, the loss and so on."""
        features = {self.loss, *self.optimizer.features}
        if self.label_smoothing:
            features.add("label_smoothing")
        if len(self.layers[-1].output) > 1:
            features.add("sequence_loss")
        for layer in walk(self.layers):
            features.update(layer.features, [layer.type])
            if layer.activation:
                features.add(layer.activation)
            if layer.inputs:
                features.add("inputs")
        return features

    def has(self, layer_type: str) -> bool:
        """Whether the model has a layer of this type."""
        return any(layer.type == layer_type for layer in walk(self.layers))

    def pays(self, *, costs: float, saves: float) -> bool:
        """Whether to use a technique that `costs` seconds once and `saves` seconds in each step."""
        return self.tune_for == "step" or saves * self.steps_per_epoch * self.epochs > costs


class Backend(ABC):
    """Translates a training into one framework. Everything from `__init__` on is on the clock."""

    # What it computes beyond BASE_FEATURES. A task that needs anything else is unsupported.
    features: ClassVar[Collection[str]] = ()

    @classmethod  # noqa: B027
    def start_device(cls, setup: Setup) -> None:
        """Start the device's driver, such as CUDA. It is called once, before the clock starts."""

    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self.techniques: list[str] = []

    @abstractmethod
    def load(self, weights: Weights) -> None:
        """Give the model these weights."""

    @abstractmethod
    def train(self, epochs: Epochs) -> None:
        """With a fresh optimizer state, train on each order in `epochs`, and call `epochs.end`."""

    @abstractmethod
    def outputs(self, x: Array) -> Array:
        """The last layer's values for these rows, as at inference."""

    @abstractmethod
    def weights(self) -> Weights:
        """The model's weights as they are now, with the keys and layout that `load` takes."""

    def wait(self) -> None:
        """Return once the framework has no work left. Reading the weights does that, at a cost."""
        self.weights()

    def device_facts(self) -> dict[str, Any]:
        """A GPU's `device_name` and `device_memory_mb` (its peak), for the record."""
        return {}


def require_features(backend_type: type[Backend], setup: Setup) -> None:
    """Refuse a task that the backend might take for another, as it has never heard of a part."""
    missing = setup.features - BASE_FEATURES - set(backend_type.features)
    if missing:
        raise Unsupported(f"the backend does not declare {', '.join(sorted(missing))}")
