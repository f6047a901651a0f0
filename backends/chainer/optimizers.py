"""The task's optimizer, in Chainer."""

from typing import Any

import chainer
from chainer.optimizers import momentum_sgd
from harness.worker import Optimizer


class NesterovRule(momentum_sgd.MomentumSGDRule):
    """Nesterov momentum, as the task defines it.

    Chainer's NesterovAG is another algorithm: it steps ahead from a velocity that it has already
    advanced.
    """

    def update_core_cpu(self, parameter: Any) -> None:
        """Update one parameter and its velocity, in place."""
        velocity = self.state["v"]
        scaled_gradient = self.hyperparam.lr * parameter.grad
        velocity *= self.hyperparam.momentum
        velocity -= scaled_gradient
        parameter.array += self.hyperparam.momentum * velocity - scaled_gradient


class Nesterov(chainer.optimizers.MomentumSGD):
    """SGD that updates each parameter by NesterovRule."""

    def create_update_rule(self) -> NesterovRule:
        """The rule for one parameter."""
        return NesterovRule(self.hyperparam)


def build_optimizer(spec: Optimizer) -> chainer.Optimizer:
    """A fresh optimizer that makes the task's updates."""
    return OPTIMIZERS[spec.type](spec)


def _adam(spec: Optimizer) -> chainer.Optimizer:
    # Chainer does not scale the decay by the learning rate.
    decay = spec.weight_decay * spec.learning_rate
    return chainer.optimizers.Adam(
        spec.learning_rate, spec.beta1, spec.beta2, spec.epsilon, weight_decay_rate=decay
    )


def _sgd(spec: Optimizer) -> chainer.Optimizer:
    if not spec.momentum:
        return chainer.optimizers.SGD(spec.learning_rate)
    if spec.nesterov:
        return Nesterov(spec.learning_rate, spec.momentum)
    return chainer.optimizers.MomentumSGD(spec.learning_rate, spec.momentum)


OPTIMIZERS = {"sgd": _sgd, "adam": _adam, "adamw": _adam}
