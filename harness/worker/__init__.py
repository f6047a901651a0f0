"""What runs beside a framework, and all that a backend imports. It needs only NumPy and Python 3.10."""

from harness.worker.contract import (
    Array,
    Backend,
    Layer,
    Optimizer,
    Setup,
    Unsupported,
    Weights,
    walk,
)
from harness.worker.epochs import Epochs

__all__ = [
    "Array",
    "Backend",
    "Epochs",
    "Layer",
    "Optimizer",
    "Setup",
    "Unsupported",
    "Weights",
    "walk",
]
