"""The losses in Keras."""

from collections.abc import Callable

from harness.worker import Setup
from keras import losses, ops

from .tensors import Tensor


class SmoothedCrossentropy(losses.CategoricalCrossentropy):
    """Takes the classes' numbers. Keras smooths only labels that are one-hot."""

    def call(self, labels: Tensor, logits: Tensor) -> Tensor:
        """The loss of each row, or of each of its positions."""
        return super().call(ops.one_hot(ops.cast(labels, "int32"), logits.shape[-1]), logits)


class MeanAbsoluteError(losses.Loss):
    """Has no gradient at an error of exactly zero. On JAX, Keras's own has one."""

    def call(self, targets: Tensor, outputs: Tensor) -> Tensor:
        """The loss of each row, or of each of its positions."""
        errors = outputs - targets
        return ops.mean(errors * ops.sign(errors), axis=-1)


def _cross_entropy(setup: Setup) -> losses.Loss:
    if setup.label_smoothing:
        return SmoothedCrossentropy(from_logits=True, label_smoothing=setup.label_smoothing)
    return losses.SparseCategoricalCrossentropy(from_logits=True)


def _binary_cross_entropy(setup: Setup) -> losses.Loss:
    return losses.BinaryCrossentropy(from_logits=True, label_smoothing=setup.label_smoothing)


LOSSES: dict[str, Callable[[Setup], losses.Loss]] = {
    "cross_entropy": _cross_entropy,
    "binary_cross_entropy": _binary_cross_entropy,
    "mse": lambda setup: losses.MeanSquaredError(),
    "mae": lambda setup: MeanAbsoluteError(),
    "huber": lambda setup: losses.Huber(setup.huber_delta),
}
