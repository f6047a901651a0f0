"""What runs beside a framework, and all that a backend imports. It needs only NumPy."""

from harness.worker.contract import Backend, Setup, Unsupported
from harness.worker.epochs import Epochs
from harness.worker.graph import (
    Array,
    Layer,
    TensorSpec,
    Weights,
    Window,
    run_graph,
    tensor_specs,
    walk,
)
from harness.worker.optimizer import Optimizer

__all__ = [
    "Array",
    "Backend",
    "Epochs",
    "Layer",
    "Optimizer",
    "Setup",
    "TensorSpec",
    "Unsupported",
    "Weights",
    "Window",
    "run_graph",
    "tensor_specs",
    "walk",
]
