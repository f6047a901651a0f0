"""The model as torch modules, on NCHW images."""

from collections.abc import Callable, Sequence

import torch
from harness.worker import Layer, run_graph
from torch import Tensor, nn
from torch.nn import functional

Tensors = dict[str, Tensor]

# Torch's name for each tensor that the harness calls something else.
_ATTRIBUTES = {
    "kernel": "weight",
    "scale": "weight",
    "mean": "running_mean",
    "variance": "running_var",
}

# The order in which torch keeps whichever of these axes a tensor has.
_AXES = ("out", "in", "height", "width")


def build_model(layers: Sequence[Layer]) -> nn.Module:
    """The layers and their activations: a Sequential, unless a layer names its inputs."""
    if any(layer.inputs for layer in layers):
        return Graph(layers)
    modules = []
    for layer in layers:
        modules += _modules_of(layer)
    return nn.Sequential(*modules)


def weight_views(model: nn.Module) -> Tensors:
    """Views of the model's tensors, with the harness's keys and axes."""
    views = {}
    for module in model.modules():
        if not hasattr(module, "layer"):
            continue
        for spec in module.layer.specs:
            tensor = getattr(module, _ATTRIBUTES.get(spec.part, spec.part)).detach()
            stored_axes = sorted(spec.axes, key=_AXES.index)
            views[spec.key] = tensor.permute([stored_axes.index(axis) for axis in spec.axes])
    return views


def _modules_of(layer: Layer) -> list[nn.Module]:
    """The layer's module, followed by its activation's if it has one."""
    module = LAYERS[layer.type](layer)
    module.layer = layer  # weight_views finds the module's keys here
    if layer.activation is None:
        return [module]
    return [module, ACTIVATIONS[layer.activation](layer)]


class Graph(nn.Module):
    """Layers of which some name their inputs."""

    def __init__(self, layers: Sequence[Layer]) -> None:
        super().__init__()
        self.layers = layers
        self.by_name = {layer.name: _modules_of(layer) for layer in layers}
        # Torch looks for parameters only in its own containers.
        self.registered = nn.ModuleList()
        for modules in self.by_name.values():
            self.registered.extend(modules)

    def forward(self, x: Tensor) -> Tensor:
        """Apply each layer to its inputs."""
        return run_graph(self.layers, x, self._apply_layer)

    def _apply_layer(self, layer: Layer, *inputs: Tensor) -> Tensor:
        first, *others = self.by_name[layer.name]
        x = first(*inputs)
        for module in others:
            x = module(x)
        return x


def _conv2d(layer: Layer) -> nn.Module:
    (top, bottom), (left, right) = layer.pads
    if top != bottom or left != right:
        return UnevenConv2d(layer)
    return nn.Conv2d(layer.input[-1], layer.output[-1], layer.size, layer.stride, (top, left))


class UnevenConv2d(nn.Conv2d):
    """A convolution with more padding after the image than before. Conv2d pads both sides alike."""

    def __init__(self, layer: Layer) -> None:
        super().__init__(layer.input[-1], layer.output[-1], layer.size, layer.stride)
        (top, bottom), (left, right) = layer.pads
        self.pad = nn.ZeroPad2d((left, right, top, bottom))

    def forward(self, x: Tensor) -> Tensor:
        """Pad and convolve."""
        return super().forward(self.pad(x))


class Flatten(nn.Module):
    """Flattens images in the task's order: height, width, channels."""

    def forward(self, x: Tensor) -> Tensor:
        """Make each image one row."""
        if x.dim() == 4:
            x = x.permute(0, 2, 3, 1)
        return x.flatten(1)


class GlobalAveragePool(nn.Module):
    """Reduces an image to one value for each channel."""

    def forward(self, x: Tensor) -> Tensor:
        """Average over the height and the width."""
        return x.mean((2, 3))


class BatchNorm(nn.BatchNorm2d):
    """Batch norm that tracks the biased variance, on images or flat rows.

    PyTorch's own tracks the unbiased variance, and refuses a batch with one value in each channel.
    """

    def forward(self, x: Tensor) -> Tensor:
        """Normalize each channel, and in training update the running statistics."""
        mean = self.running_mean
        if not self.training:
            return functional.batch_norm(
                x, mean, self.running_var, self.weight, self.bias, False, 0.0, self.eps
            )
        count = x.numel() // x.shape[1]
        if count == 1:
            # The one value is its own mean, and its variance is zero.
            mean.lerp_(x.detach().flatten(), self.momentum)
            self.running_var.mul_(1 - self.momentum)
            centred = (x - x).flatten()  # zeros, through which earlier layers get a gradient
            return (centred * self.weight + self.bias).view(x.shape)
        # Let PyTorch update an unbiased copy of the running variance, and convert that back.
        unbiased = self.running_var * (count / (count - 1))
        y = functional.batch_norm(
            x, mean, unbiased, self.weight, self.bias, True, self.momentum, self.eps
        )
        self.running_var.copy_(unbiased * ((count - 1) / count))
        return y


class LayerNorm(nn.LayerNorm):
    """Layer norm over the channels, which PyTorch's own expects as the last axis."""

    def forward(self, x: Tensor) -> Tensor:
        """Normalize each row, or the channels of each pixel."""
        return super().forward(x.movedim(1, -1)).movedim(-1, 1)


class Residual(nn.Module):
    """A skip connection around the block's layers."""

    def __init__(self, layer: Layer) -> None:
        super().__init__()
        self.inner = build_model(layer.layers)

    def forward(self, x: Tensor) -> Tensor:
        """Add the layers' output to their input."""
        return x + self.inner(x)


class Add(nn.Module):
    """The sum of tensors of one shape."""

    def forward(self, first: Tensor, *others: Tensor) -> Tensor:
        """Add the others to the first, in order."""
        return sum(others, start=first)


LAYERS: dict[str, Callable[[Layer], nn.Module]] = {
    "dense": lambda layer: nn.Linear(layer.input[0], layer.output[0]),
    "conv2d": _conv2d,
    "avg_pool": lambda layer: nn.AvgPool2d(layer.size, layer.stride),
    "max_pool": lambda layer: nn.MaxPool2d(layer.size, layer.stride),
    "flatten": lambda layer: Flatten(),
    "global_avg_pool": lambda layer: GlobalAveragePool(),
    "batch_norm": lambda layer: BatchNorm(layer.input[-1], layer.epsilon, 1 - layer.momentum),
    "layer_norm": lambda layer: LayerNorm(layer.input[-1], layer.epsilon),
    "dropout": lambda layer: nn.Dropout(layer.rate),
    "residual": Residual,
    "add": lambda layer: Add(),
}

ACTIVATIONS: dict[str, Callable[[Layer], nn.Module]] = {
    "relu": lambda layer: nn.ReLU(),
    "leaky_relu": lambda layer: nn.LeakyReLU(layer.slope),
    "tanh": lambda layer: nn.Tanh(),
    "sigmoid": lambda layer: nn.Sigmoid(),
    "gelu": lambda layer: nn.GELU(),
}

LOSSES: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "cross_entropy": functional.cross_entropy,
    "binary_cross_entropy": functional.binary_cross_entropy_with_logits,
    "mse": functional.mse_loss,
}


def channels_first(x: torch.Tensor) -> torch.Tensor:
    """A view of NHWC images as NCHW; in memory the channels stay last. Flat rows pass through."""
    return x.permute(0, 3, 1, 2) if x.dim() == 4 else x
