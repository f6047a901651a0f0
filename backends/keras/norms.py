"""The norms in Keras."""

import math

from harness.worker import Layer
from keras import layers, ops

from .tensors import Tensor


class UnbiasedBatchNormalization(layers.BatchNormalization):
    """A batch norm whose running variance follows the unbiased one, as PyTorch's does."""

    def call(self, x: Tensor, training: bool | None = None) -> Tensor:
        """Normalize the batch and, in training, update the running statistics."""
        if not (training and self.trainable):
            return super().call(x, training=False)
        mean, variance = ops.moments(x, axes=list(range(len(x.shape) - 1)))
        count = ops.cast(ops.shape(x)[0], x.dtype) * math.prod(x.shape[1:-1])
        unbiased = variance * count / ops.maximum(count - 1, 1)
        for running, statistic in ((self.moving_mean, mean), (self.moving_variance, unbiased)):
            running.assign(running * self.momentum + statistic * (1 - self.momentum))
        return ops.batch_normalization(x, mean, variance, -1, self.beta, self.gamma, self.epsilon)


def batch_norm(layer: Layer) -> layers.Layer:
    """A batch norm. One that is not trainable works as at inference."""
    kind = UnbiasedBatchNormalization if layer.settings["unbiased"] else layers.BatchNormalization
    return kind(momentum=layer.momentum, epsilon=layer.epsilon, trainable=not layer.frozen)


def layer_norm(layer: Layer) -> layers.Layer:
    """A layer norm over the last axis."""
    return layers.LayerNormalization(epsilon=layer.epsilon)


def rms_norm(layer: Layer) -> layers.Layer:
    """An RMS norm over the last axis."""
    return layers.RMSNormalization(epsilon=layer.epsilon)


def group_norm(layer: Layer) -> layers.Layer:
    """A group norm."""
    return layers.GroupNormalization(layer.settings["groups"], epsilon=layer.epsilon)
