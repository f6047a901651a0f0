"""The losses, before their mean is taken."""

from collections.abc import Callable

import optax

import jax
import jax.numpy as jnp
from harness.worker import Setup

from .forward_pass import Tensor


def _cross_entropy(setup: Setup, logits: Tensor, labels: Tensor) -> Tensor:
    if setup.mode == "stock" and not setup.label_smoothing:
        return optax.softmax_cross_entropy_with_integer_labels(logits, labels)
    # Picking the label's logit takes a gather, and its gradient a scatter. XLA fuses neither with
    # its neighbours, so tuned mode multiplies by one-hot labels even with nothing to smooth.
    targets = jax.nn.one_hot(labels, logits.shape[-1])
    if setup.label_smoothing:
        targets = optax.smooth_labels(targets, setup.label_smoothing)
    return optax.softmax_cross_entropy(logits, targets)


def _binary_cross_entropy(setup: Setup, logits: Tensor, targets: Tensor) -> Tensor:
    if setup.label_smoothing:
        # Each output has two classes of its own, where optax would smooth across the outputs.
        targets = (1 - setup.label_smoothing) * targets + setup.label_smoothing / 2
    return optax.sigmoid_binary_cross_entropy(logits, targets)


def _absolute_error(setup: Setup, outputs: Tensor, targets: Tensor) -> Tensor:
    errors = outputs - targets
    # At exactly zero, JAX's own abs has the gradient 1 rather than 0.
    return errors * jnp.sign(errors)


def _huber(setup: Setup, outputs: Tensor, targets: Tensor) -> Tensor:
    # The gradient of optax's huber_loss adds delta and takes it away again, which loses the digits
    # of an error much smaller than delta.
    delta = setup.huber_delta
    errors = outputs - targets
    size = jnp.abs(errors)
    return jnp.where(size <= delta, errors * errors / 2, delta * (size - delta / 2))


LOSSES: dict[str, Callable[[Setup, Tensor, Tensor], Tensor]] = {
    "cross_entropy": _cross_entropy,
    "binary_cross_entropy": _binary_cross_entropy,
    "mse": lambda setup, outputs, targets: optax.squared_error(outputs, targets),
    "mae": _absolute_error,
    "huber": _huber,
}
