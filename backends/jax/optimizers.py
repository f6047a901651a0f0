"""The task's optimizer, in optax."""

from typing import Any

import optax

import jax.numpy as jnp
from harness.worker import Optimizer, Setup, tensor_specs

from .forward_pass import Tensor

Mask = dict[str, bool]  # for each trained tensor, by its key: whether it decays


def build_optimizer(setup: Setup, rate: Tensor = None) -> optax.GradientTransformation:
    """The transformation that makes the task's updates, at `rate` or else at the task's own.

    Its state does not depend on the rate, so a jitted step can build it around a traced one.
    """
    spec = setup.optimizer
    if rate is None:
        rate = spec.learning_rate
    trained = [tensor for tensor in tensor_specs(setup.layers) if tensor.trained]
    decays = {tensor.key: spec.decays(tensor) for tensor in trained}

    transformations = []
    if spec.clip_value:
        transformations.append(optax.clip(spec.clip_value))
    if spec.clip_norm:
        transformations.append(optax.clip_by_global_norm(spec.clip_norm))
    if spec.l2:
        transformations.append(optax.add_decayed_weights(spec.l2, decays))
    return optax.chain(*transformations, OPTIMIZERS[spec.type](spec, rate, decays))


def _sgd(spec: Optimizer, rate: Tensor, decays: Mask) -> optax.GradientTransformation:
    if spec.rate_in_velocity:
        return optax.chain(optax.scale(-rate), optax.trace(spec.momentum, spec.nesterov))
    return optax.sgd(rate, spec.momentum or None, spec.nesterov)


def _adam(spec: Optimizer, rate: Tensor, decays: Mask) -> optax.GradientTransformation:
    transformations = [_scale_by_adam(spec)]
    if spec.weight_decay:
        transformations.append(optax.add_decayed_weights(spec.weight_decay, decays))
    return optax.chain(*transformations, optax.scale(-rate))


def _scale_by_adam(spec: Optimizer) -> optax.GradientTransformation:
    adam = optax.scale_by_adam(spec.beta1, spec.beta2, spec.epsilon)
    if spec.epsilon_after_correction:
        return adam

    def update(gradients: Any, state: Any, parameters: Any = None) -> Any:
        # optax adds epsilon after the bias correction, and the task adds it before. Dividing
        # epsilon by that correction makes the two equal.
        epsilon = spec.epsilon / jnp.sqrt(1 - spec.beta2 ** (state.count + 1))
        return optax.scale_by_adam(spec.beta1, spec.beta2, epsilon).update(gradients, state)

    return optax.GradientTransformation(adam.init, update)


def _rmsprop(spec: Optimizer, rate: Tensor, decays: Mask) -> optax.GradientTransformation:
    return optax.rmsprop(rate, spec.rho, spec.epsilon, eps_in_sqrt=not spec.epsilon_outside_root)


OPTIMIZERS = {"sgd": _sgd, "adam": _adam, "adamw": _adam, "rmsprop": _rmsprop}
