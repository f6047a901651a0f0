"""Where each of the task's tensors is in the model, and how PyTorch lays it out."""

from collections.abc import Iterator
from dataclasses import dataclass
from operator import attrgetter

import numpy as np

import torch
from harness.worker import Array, Layer, Optimizer, TensorSpec, Weights
from torch import Tensor, nn

# The path from a layer's module to each of its tensors.
_PATHS = {
    "kernel": "weight",
    "table": "weight",
    "value": "weight",
    "scale": "weight",
    "bias": "bias",
    "mean": "running_mean",
    "variance": "running_var",
    "query_kernel": "query_key_value.weight",
    "key_kernel": "query_key_value.weight",
    "value_kernel": "query_key_value.weight",
    "query_bias": "query_key_value.bias",
    "key_bias": "query_key_value.bias",
    "value_bias": "query_key_value.bias",
    "output_kernel": "output.weight",
    "output_bias": "output.bias",
}
_RECURRENT_PATHS = {
    "kernel": "cells.weight_ih_l0",
    "recurrent_kernel": "cells.weight_hh_l0",
    "bias": "cells.bias_ih_l0",
    "recurrent_bias": "cells.bias_hh_l0",
    "reverse_kernel": "cells.weight_ih_l0_reverse",
    "reverse_recurrent_kernel": "cells.weight_hh_l0_reverse",
    "reverse_bias": "cells.bias_ih_l0_reverse",
    "reverse_recurrent_bias": "cells.bias_hh_l0_reverse",
}

# The thirds of attention's fused projection.
_THIRDS = ("query", "key", "value")

# The order in which torch keeps whichever of these axes a kernel has.
_KERNEL_AXES = ("out", "in", "height", "width")


@dataclass(frozen=True)
class _Place:
    """One of the task's tensors, and the parameter or buffer that holds it."""

    layer: Layer
    spec: TensorSpec
    holder: Tensor

    def view(self) -> Tensor:
        """The tensor, with the task's axes."""
        tensor = self.holder.detach()
        projection = self.spec.part.partition("_")[0]
        if self.layer.type == "attention" and projection in _THIRDS:
            tensor = tensor.chunk(3)[_THIRDS.index(projection)]
        if not self.spec.part.endswith("kernel"):
            return tensor
        stored_axes = sorted(self.spec.axes, key=_KERNEL_AXES.index)
        return tensor.permute([stored_axes.index(axis) for axis in self.spec.axes])

    def swap_gates(self, values: Array) -> Array:
        """Convert to or from PyTorch's order, in which a GRU's first two gates change places."""
        if self.layer.type != "gru":
            return values
        first, second, candidate = np.split(values, 3, axis=-1)
        return np.concatenate([second, first, candidate], axis=-1)


def _layer_modules(model: nn.Module) -> list[nn.Module]:
    return [module for module in model.modules() if hasattr(module, "layer")]


def _places(model: nn.Module) -> Iterator[_Place]:
    for module in _layer_modules(model):
        layer = module.layer
        paths = _RECURRENT_PATHS if layer.type in ("lstm", "gru") else _PATHS
        for spec in layer.specs:
            yield _Place(layer, spec, attrgetter(paths[spec.part])(module))


def load_weights(model: nn.Module, weights: Weights) -> None:
    """Copy the weights into the model's own tensors."""
    for place in _places(model):
        values = place.swap_gates(weights[place.spec.key])
        place.view().copy_(torch.from_numpy(values))


def read_weights(model: nn.Module) -> Weights:
    """The model's tensors, with the task's keys and layout."""
    return {
        place.spec.key: place.swap_gates(place.view().cpu().numpy()) for place in _places(model)
    }


def tie_weights(model: nn.Module) -> None:
    """Give each tied layer its owner's matrix. A Linear stores its own as an Embedding does."""
    holders = {place.spec.key: place.holder for place in _places(model)}
    for module in _layer_modules(model):
        if module.layer.tied is not None:
            module.weight = holders[module.layer.tied.key]


def freeze_untrained(model: nn.Module) -> None:
    """Stop the gradient of frozen parameters, and of those that the task does not have."""
    model.requires_grad_(False)
    for place in _places(model):
        place.holder.requires_grad_(place.spec.trained)


def trained_parameters(model: nn.Module, optimizer: Optimizer) -> dict[Tensor, bool]:
    """Each parameter that is trained, and whether L2 and weight decay apply to it."""
    places = [place for place in _places(model) if place.spec.trained]
    return {place.holder: optimizer.decays(place.spec) for place in places}
