"""Where the model's links keep each of the harness's tensors."""

from typing import NamedTuple

import numpy as np

import chainer
from harness.worker import Array, Optimizer, TensorSpec, Weights

from .layout import Variable

# Chainer's names for each tensor that the harness calls something else. A link uses one of them.
_ATTRIBUTES = {
    "kernel": ["W"],
    "table": ["W"],
    "scale": ["gamma"],
    "bias": ["b", "beta"],
    "mean": ["avg_mean"],
    "variance": ["avg_var"],
}

# The order in which Chainer keeps whichever of these axes a kernel has.
_KERNEL_AXES = ("out", "in", "height", "width")


class Place(NamedTuple):
    """Where a tensor is kept. A link that is made of other links says so in a `place` method."""

    holder: Variable  # a variable, or the array of a running statistic
    # The parts of the holder's "out" axis that make up the tensor's, in order.
    columns: tuple[slice, ...] = (slice(None),)


def find_places(model: chainer.Link) -> dict[TensorSpec, Place]:
    """The place of every tensor of the model."""
    places = {}
    for link in model.links():
        if hasattr(link, "layer"):
            for spec in link.layer.specs:
                places[spec] = _place_in(link, spec.part)
    return places


def read_weights(model: chainer.Link) -> Weights:
    """Copies of the model's tensors, with the harness's keys and axes."""
    places = find_places(model)
    return {spec.key: np.concatenate(_views(spec, place), -1) for spec, place in places.items()}


def write_weights(model: chainer.Link, weights: Weights) -> None:
    """Copy the weights into the arrays that the model has, which recordings refer to."""
    for spec, place in find_places(model).items():
        views = _views(spec, place)
        for view, values in zip(views, np.split(weights[spec.key], len(views), -1), strict=True):
            view[...] = values


def decaying_parameters(model: chainer.Link, optimizer: Optimizer) -> list[Variable]:
    """The parameters to which L2 and weight decay apply."""
    places = find_places(model)
    decaying = {id(place.holder) for spec, place in places.items() if optimizer.decays(spec)}
    return [parameter for parameter in model.params() if id(parameter) in decaying]


def freeze(link: chainer.Link) -> None:
    """Turn the link's parameters into constants.

    With Chainer's `disable_update`, their gradients would still count in a clipped norm.
    """
    for child in link.children():
        freeze(child)
    for parameter in list(link.params()):
        delattr(link, parameter.name)
        setattr(link, parameter.name, chainer.Variable(parameter.array, requires_grad=False))


def _place_in(link: chainer.Link, part: str) -> Place:
    if hasattr(link, "place"):
        return link.place(part)
    (attribute,) = (name for name in _ATTRIBUTES.get(part, [part]) if hasattr(link, name))
    return Place(getattr(link, attribute))


def _views(spec: TensorSpec, place: Place) -> list[Array]:
    """Views with the harness's axes, which make the tensor when joined along the last."""
    array = chainer.as_array(place.holder)
    if spec.part.endswith("kernel"):
        stored_axes = sorted(spec.axes, key=_KERNEL_AXES.index)
        array = array.transpose([stored_axes.index(axis) for axis in spec.axes])
    return [array[..., columns] for columns in place.columns]
