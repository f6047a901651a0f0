"""The norms that need more than PyTorch's modules do. They take the channels on axis 1."""

import torch
from harness.worker import Layer
from torch import Tensor, nn
from torch.nn import functional


class BatchNorm(nn.BatchNorm2d):
    """Batch norm on rows of any shape, which may be frozen or track the biased variance.

    PyTorch's own tracks the unbiased variance, and refuses a batch with one value in each channel.
    """

    def __init__(self, layer: Layer) -> None:
        super().__init__(layer.input[-1], layer.epsilon, momentum=1 - layer.momentum)
        self.is_frozen = layer.frozen
        self.is_unbiased = layer.settings["unbiased"]

    def forward(self, x: Tensor) -> Tensor:
        """Normalize each channel, and in training update the running statistics."""
        if self.is_frozen or not self.training:
            return self._normalize(x, self.running_var, training=False)
        count = x.numel() // x.shape[1]
        if count == 1:
            # The one value is its own mean, and its variance is zero.
            self.running_mean.lerp_(x.detach().flatten(), self.momentum)
            self.running_var.mul_(1 - self.momentum)
            centred = (x - x).flatten()  # zeros, through which earlier layers get a gradient
            return (centred * self.weight + self.bias).view(x.shape)
        if self.is_unbiased:
            return self._normalize(x, self.running_var, training=True)
        # Let PyTorch update an unbiased copy of the running variance, and convert that back.
        unbiased = self.running_var * (count / (count - 1))
        y = self._normalize(x, unbiased, training=True)
        self.running_var.copy_(unbiased * ((count - 1) / count))
        return y

    def _normalize(self, x: Tensor, variance: Tensor, *, training: bool) -> Tensor:
        mean = self.running_mean
        return functional.batch_norm(
            x, mean, variance, self.weight, self.bias, training, self.momentum, self.eps
        )


class GroupNorm(nn.GroupNorm):
    """Group norm that also takes a lone row with one value in each group, unlike PyTorch's own."""

    def __init__(self, layer: Layer) -> None:
        super().__init__(layer.settings["groups"], layer.input[-1], layer.epsilon)

    def forward(self, x: Tensor) -> Tensor:
        """Normalize each group of each row."""
        # The kernel for channels that are last in memory loses the variance beside a large mean.
        return torch.group_norm(x.contiguous(), self.num_groups, self.weight, self.bias, self.eps)
