"""The model as torch modules, on NCHW images."""

from collections.abc import Callable, Sequence

import torch
from harness.worker import Layer
from torch import Tensor, nn
from torch.nn import functional

Tensors = dict[str, Tensor]
_ATTRIBUTES = {
    "kernel": "weight",
    "scale": "weight",
    "bias": "bias",
    "mean": "running_mean",
    "variance": "running_var",
}


def build_model(layers: Sequence[Layer]) -> nn.Sequential:
    modules = []
    for layer in layers:
        if _has_uneven_pads(layer):
            modules.append(nn.ZeroPad2d((*layer.pads[1], *layer.pads[0])))
        modules.append(LAYERS[layer.type](layer))
        modules[-1].layer = layer
        if layer.activation:
            modules.append(ACTIVATIONS[layer.activation](layer))
    return nn.Sequential(*modules)


def neutral_tensors(model: nn.Module) -> Tensors:
    """Views of the model's tensors, with the harness's keys and axes."""
    tensors = {}
    for module in model.modules():
        for key in module.layer.tensors if hasattr(module, "layer") else ():
            tensor = getattr(module, _ATTRIBUTES[key.rpartition(".")[2]]).detach()
            tensors[key] = tensor.permute({4: (2, 3, 1, 0), 2: (1, 0), 1: (0,)}[tensor.dim()])
    return tensors


def _has_uneven_pads(layer: Layer) -> bool:
    return any(before != after for before, after in layer.pads)


def _conv2d(layer: Layer) -> nn.Module:
    padding = 0 if _has_uneven_pads(layer) else (layer.pads[0][0], layer.pads[1][0])
    return nn.Conv2d(layer.input[-1], layer.output[-1], layer.size, layer.stride, padding)


class Flatten(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return (x.permute(0, 2, 3, 1) if x.dim() == 4 else x).flatten(1)


class GlobalAveragePool(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x.mean((2, 3))


class BatchNorm(nn.BatchNorm2d):
    """PyTorch's own keeps the unbiased variance, and refuses a batch with one value in each channel."""

    def forward(self, x: Tensor) -> Tensor:
        count, mean, affine = x.numel() // x.shape[1], self.running_mean, (self.weight, self.bias)
        if not self.training:
            return functional.batch_norm(x, mean, self.running_var, *affine, False, 0.0, self.eps)
        if count == 1:
            mean.lerp_(x.detach().flatten(), self.momentum)
            self.running_var.mul_(1 - self.momentum)
            return ((x - x).flatten() * self.weight + self.bias).view(x.shape)
        unbiased = self.running_var * (count / (count - 1))
        y = functional.batch_norm(x, mean, unbiased, *affine, True, self.momentum, self.eps)
        self.running_var.copy_(unbiased * ((count - 1) / count))
        return y


class LayerNorm(nn.LayerNorm):
    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x.movedim(1, -1)).movedim(-1, 1)


class Residual(nn.Module):
    def __init__(self, layer: Layer) -> None:
        super().__init__()
        self.inner = build_model(layer.layers)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.inner(x)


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
    """A view: in memory the channels stay last."""
    return x.permute(0, 3, 1, 2) if x.dim() == 4 else x
