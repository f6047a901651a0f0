"""What runs beside a framework, and all that a backend imports. It needs only NumPy."""

from harness.worker.contract import Backend, Optimizer, Setup, Unsupported
from harness.worker.epochs import Epochs
from harness.worker.graph import Array, Layer, TensorSpec, Weights, run_graph, tensor_specs, walk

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
    "run_graph",
    "tensor_specs",
    "walk",
]
