"""The order of a batch's axes: images are NCHW, and all other rows have their channels last."""

from collections.abc import Callable
from typing import Any

import chainer.functions as F

Variable = Any
Function = Callable[[Variable], Variable]


def channels_first(x: Variable) -> Variable:
    """A view of NHWC images as NCHW. Other rows stay as they are."""
    return x.transpose(0, 3, 1, 2) if x.ndim == 4 else x


def channels_last(x: Variable) -> Variable:
    """A view of NCHW images as NHWC. Other rows stay as they are."""
    return x.transpose(0, 2, 3, 1) if x.ndim == 4 else x


def on_channels(function: Function, x: Variable) -> Variable:
    """Apply a function of flat rows to the channels of each pixel or position."""
    if x.ndim == 2:
        return function(x)
    x = channels_last(x)
    y = function(F.reshape(x, (-1, x.shape[-1])))
    return channels_first(F.reshape(y, (*x.shape[:-1], -1)))


def with_channels_second(function: Function, x: Variable) -> Variable:
    """Apply a function that wants the channels on axis 1 to rows that have them last."""
    return F.moveaxis(function(F.moveaxis(x, -1, 1)), 1, -1)
