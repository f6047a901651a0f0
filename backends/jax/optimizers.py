"""The task's optimizer, in optax."""

from typing import Any

import optax

import jax.numpy as jnp
from harness.worker import Optimizer


def build_optimizer(spec: Optimizer) -> optax.GradientTransformation:
    """The transformation that makes the task's updates."""
    return OPTIMIZERS[spec.type](spec)


def _sgd(spec: Optimizer) -> optax.GradientTransformation:
    return optax.sgd(spec.learning_rate, spec.momentum or None, spec.nesterov)


def _adam(spec: Optimizer) -> optax.GradientTransformation:
    def update(gradients: Any, state: Any, parameters: Any = None) -> Any:
        # optax adds epsilon after the bias correction, and the task adds it before. Dividing
        # epsilon by that correction makes the two equal.
        epsilon = spec.epsilon / jnp.sqrt(1 - spec.beta2 ** (state.count + 1))
        return optax.scale_by_adam(spec.beta1, spec.beta2, epsilon).update(gradients, state)

    adam = optax.GradientTransformation(optax.scale_by_adam().init, update)
    transformations = [adam]
    if spec.weight_decay:
        transformations.append(optax.add_decayed_weights(spec.weight_decay))
    transformations.append(optax.scale(-spec.learning_rate))
    return optax.chain(*transformations)


OPTIMIZERS = {"sgd": _sgd, "adam": _adam, "adamw": _adam}
