"""The task's optimizer in Keras, with its schedule, clipping and decay."""

from collections.abc import Callable
from typing import Any

import numpy as np

import keras
from harness.worker import Epochs, Optimizer, Setup
from keras import ops, optimizers

from .tensors import Tensor, Tensors
from .update_rules import (
    EpsilonAfterCorrectionAdam,
    EpsilonOutsideRootRMSprop,
    RateOutsideVelocitySGD,
)

# An optimizer's class, and the arguments that are its own.
Recipe = tuple[Any, dict[str, Any]]


def build_optimizer(setup: Setup, model: keras.Model, tensors: Tensors) -> optimizers.Optimizer:
    """The optimizer that makes the task's updates. Call `feed_rates` before each epoch."""
    spec = setup.optimizer
    exempt = [variable for variable, specs in tensors.held if not spec.decays(specs[0])]
    kind, options = OPTIMIZERS[spec.type](spec)
    if spec.weight_decay and len(exempt) < len(tensors.held):
        options["weight_decay"] = spec.weight_decay
    # Keras clips in only one way at a time. Its regularizers would come before the clipping, and
    # would join the reported loss.
    if spec.l2 or (spec.clip_value and spec.clip_norm):
        kind = _with_clipping_and_l2(kind, spec, model.trainable_variables, exempt)
    else:
        options.update(clipvalue=spec.clip_value, global_clipnorm=spec.clip_norm)

    optimizer = kind(spec.learning_rate, **options)
    optimizer.exclude_from_weight_decay(exempt)
    if spec.schedule:
        # A variable of the optimizer's own is part of the state that JAX passes to each step.
        optimizer.rates = optimizer.add_variable((setup.steps_per_epoch,), name="rates")
        optimizer.learning_rate = RateTable(optimizer.rates)
    return optimizer


def feed_rates(setup: Setup, optimizer: optimizers.Optimizer, epochs: Epochs) -> None:
    """Under a schedule, give the optimizer the rates of the epoch that is about to begin."""
    if setup.optimizer.schedule is None:
        return
    steps = int(optimizer.iterations.numpy()) + np.arange(len(epochs.rates))
    table = np.zeros(optimizer.rates.shape, np.float32)
    table[steps % len(table)] = epochs.rates
    optimizer.rates.assign(table)


class RateTable(optimizers.schedules.LearningRateSchedule):
    """A schedule that reads a ring of rates, which has room for one epoch's."""

    def __init__(self, rates: keras.Variable) -> None:
        self.rates = rates

    def __call__(self, step: Tensor) -> Tensor:
        return ops.take(self.rates, ops.mod(step, self.rates.shape[0]))


def _with_clipping_and_l2(
    kind: Any, spec: Optimizer, trained: list[keras.Variable], exempt: list[keras.Variable]
) -> Any:
    """A subclass of an optimizer, for these variables, that first clips and then adds L2."""
    exempt_ids = {id(variable) for variable in exempt}

    class ClippingAndL2(kind):
        def apply(self, gradients: list[Tensor], variables: Any = None) -> None:
            gradients = _clipped(spec, list(gradients))
            for index, variable in enumerate(trained):
                if spec.l2 and id(variable) not in exempt_ids:
                    gradients[index] = gradients[index] + variable * spec.l2
            super().apply(gradients, trained)

    return ClippingAndL2


def _clipped(spec: Optimizer, gradients: list[Tensor]) -> list[Tensor]:
    if spec.clip_value:
        limit = spec.clip_value
        gradients = [ops.clip(gradient, -limit, limit) for gradient in gradients]
    if spec.clip_norm:
        norm = ops.sqrt(sum(ops.sum(ops.square(gradient)) for gradient in gradients))
        factor = spec.clip_norm / ops.maximum(norm, spec.clip_norm)
        gradients = [gradient * factor for gradient in gradients]
    return gradients


def _sgd(spec: Optimizer) -> Recipe:
    # At a constant rate, or with no momentum, the two forms are the same.
    differs = spec.schedule and spec.momentum and not spec.rate_in_velocity
    kind = RateOutsideVelocitySGD if differs else optimizers.SGD
    return kind, {"momentum": spec.momentum, "nesterov": spec.nesterov}


def _adam(spec: Optimizer) -> Recipe:
    kind = EpsilonAfterCorrectionAdam if spec.epsilon_after_correction else optimizers.Adam
    return kind, {"beta_1": spec.beta1, "beta_2": spec.beta2, "epsilon": spec.epsilon}


def _rmsprop(spec: Optimizer) -> Recipe:
    kind = EpsilonOutsideRootRMSprop if spec.epsilon_outside_root else optimizers.RMSprop
    return kind, {"rho": spec.rho, "epsilon": spec.epsilon}


OPTIMIZERS: dict[str, Callable[[Optimizer], Recipe]] = {
    "sgd": _sgd,
    "adam": _adam,
    "adamw": _adam,
    "rmsprop": _rmsprop,
}
