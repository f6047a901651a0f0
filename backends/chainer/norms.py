"""The norms, on rows of any shape."""

import chainer
import chainer.functions as F
import chainer.links as L
from harness.worker import Layer

from .layout import Variable, on_channels, with_channels_second


class BatchNorm(L.BatchNormalization):
    """Batch norm that can track the biased variance. Chainer's own tracks the unbiased one."""

    def __init__(self, layer: Layer) -> None:
        # Chainer's default suits flat rows and images, whose channels are on axis 1.
        axes = None if len(layer.input) in (1, 3) else tuple(range(len(layer.input)))
        super().__init__(layer.input[-1], decay=layer.momentum, eps=layer.epsilon, axis=axes)
        self.is_frozen = layer.frozen
        self.is_unbiased = layer.settings["unbiased"]

    def forward(self, x: Variable) -> Variable:
        """Normalize. While Chainer updates the running variance, it is scaled to be unbiased."""
        if self.is_frozen:
            with chainer.using_config("train", False):
                return super().forward(x)
        if self.is_unbiased or not chainer.config.train:
            return super().forward(x)
        count = x.size // self.avg_var.size
        correction = count / max(count - 1, 1)
        self.avg_var *= correction
        y = super().forward(x)
        self.avg_var /= correction
        return y


class LayerNorm(L.LayerNormalization):
    """Layer norm that also takes images and sequences. Chainer's own takes only flat rows."""

    def forward(self, x: Variable) -> Variable:
        """Normalize the channels of each pixel or position."""
        return on_channels(super().forward, x)


class GroupNorm(L.GroupNormalization):
    """Group norm that also takes rows whose channels are last."""

    def forward(self, x: Variable) -> Variable:
        """Normalize each group of channels over the whole row."""
        if x.ndim == 4:
            return super().forward(x)
        return with_channels_second(super().forward, x)


class RmsNorm(chainer.Link):
    """RMS norm, which Chainer lacks."""

    def __init__(self, layer: Layer) -> None:
        super().__init__()
        self.eps = layer.epsilon
        with self.init_scope():
            self.gamma = chainer.Parameter(1, layer.input[-1])

    def forward(self, x: Variable) -> Variable:
        """Normalize the channels of each pixel or position."""
        return on_channels(self._normalize, x)

    def _normalize(self, rows: Variable) -> Variable:
        mean_square = F.mean(F.square(rows), axis=1, keepdims=True)
        return rows * F.rsqrt(mean_square + self.eps) * self.gamma
