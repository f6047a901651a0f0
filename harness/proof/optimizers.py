"""The meaning of every optimizer, in float64."""

import math
from collections.abc import Sequence

import numpy as np

from harness.worker import Array, Optimizer


def update(optimizer: Optimizer, gradients: Sequence[Array], tensor: Array) -> Array:
    """What is added to `tensor` at the last of these steps, given its gradient at each."""
    rate, steps = optimizer.learning_rate, len(gradients)
    if optimizer.type == "sgd":
        velocity = decayed_sum(gradients, optimizer.momentum)
        return -rate * (
            gradients[-1] + optimizer.momentum * velocity if optimizer.nesterov else velocity
        )
    first = (1 - optimizer.beta1) * decayed_sum(gradients, optimizer.beta1)
    second = (1 - optimizer.beta2) * decayed_sum(
        [np.square(gradient) for gradient in gradients], optimizer.beta2
    )
    correction = math.sqrt(1 - optimizer.beta2**steps) / (1 - optimizer.beta1**steps)
    return -rate * (
        correction * first / (np.sqrt(second) + optimizer.epsilon) + optimizer.weight_decay * tensor
    )


def decayed_sum(values: Sequence[Array], decay: float) -> Array:
    total = values[0]
    for value in values[1:]:
        total = decay * total + value
    return total
