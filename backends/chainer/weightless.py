"""The weightless layers that all backends share, on Chainer's functions."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import chainer
import chainer.functions as F
from harness.worker import Layer
from harness.worker.weightless import WEIGHTLESS

from .layout import Variable, channels_first, channels_last

OPERATORS: Any = SimpleNamespace(
    reshape=F.reshape,
    transpose=F.transpose,
    concatenate=F.concat,
    matmul=F.matmul,
    mean=F.mean,
    softmax=F.softmax,
)

# These work in any order of axes. The others are given images with their channels last.
_ELEMENTWISE = {"add", "multiply", "scale"}


def weightless(layer: Layer) -> Callable[..., Variable]:
    """The layer as a function of its inputs."""
    function = WEIGHTLESS[layer.type]

    def apply(*inputs: Variable) -> Variable:
        # The model's input is a bare array, and a recording would miss NumPy's arithmetic on it.
        variables = map(chainer.as_variable, inputs)
        if layer.type in _ELEMENTWISE:
            return function(OPERATORS, layer, *variables)
        return channels_first(function(OPERATORS, layer, *map(channels_last, variables)))

    return apply
