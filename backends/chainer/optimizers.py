"""The task's optimizer, in Chainer."""

import math
from collections.abc import Sequence

import chainer
from chainer import optimizer_hooks
from chainer.optimizers import adam, corrected_momentum_sgd, momentum_sgd
from harness.worker import Optimizer

from .layout import Variable


class NesterovRule(momentum_sgd.MomentumSGDRule):
    """Nesterov momentum, as the task defines it.

    Chainer's NesterovAG is another algorithm: it steps ahead from a velocity that it has already
    advanced.
    """

    def update_core_cpu(self, parameter: Variable) -> None:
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


class CorrectedNesterovRule(corrected_momentum_sgd.CorrectedMomentumSGDRule):
    """Nesterov momentum whose velocity sums the gradients, without the learning rate."""

    def update_core_cpu(self, parameter: Variable) -> None:
        """Update one parameter and its velocity, in place."""
        velocity = self.state["v"]
        velocity *= self.hyperparam.momentum
        velocity -= parameter.grad
        ahead = self.hyperparam.momentum * velocity - parameter.grad
        parameter.array += self.hyperparam.lr * ahead


class CorrectedNesterov(chainer.optimizers.CorrectedMomentumSGD):
    """SGD that updates each parameter by CorrectedNesterovRule."""

    def create_update_rule(self) -> CorrectedNesterovRule:
        """The rule for one parameter."""
        return CorrectedNesterovRule(self.hyperparam)


class LateEpsilonRule(adam.AdamRule):
    """Adam whose epsilon is added after the bias correction. Chainer's own adds it before."""

    def update_core_cpu(self, parameter: Variable) -> None:
        """Scale epsilon by this step's correction, and update one parameter."""
        shared = self.hyperparam.parent
        self.hyperparam.eps = shared.eps * math.sqrt(1 - shared.beta2**self.t)
        super().update_core_cpu(parameter)


class LateEpsilonAdam(chainer.optimizers.Adam):
    """Adam that updates each parameter by LateEpsilonRule."""

    def create_update_rule(self) -> LateEpsilonRule:
        """The rule for one parameter."""
        return LateEpsilonRule(self.hyperparam)


def build_optimizer(
    spec: Optimizer, link: chainer.Link, decaying: Sequence[Variable]
) -> chainer.Optimizer:
    """A fresh optimizer for the link's parameters, of which only `decaying` get L2 or decay."""
    optimizer = OPTIMIZERS[spec.type](spec).setup(link)
    if spec.clip_value:
        optimizer.add_hook(optimizer_hooks.GradientHardClipping(-spec.clip_value, spec.clip_value))
    if spec.clip_norm:
        optimizer.add_hook(optimizer_hooks.GradientClipping(spec.clip_norm))

    # A rule's hooks run after the optimizer's, and its settings override the optimizer's.
    decaying_ids = {id(parameter) for parameter in decaying}
    for parameter in link.params():
        if id(parameter) not in decaying_ids:
            parameter.update_rule.hyperparam.weight_decay_rate = 0
        elif spec.l2:
            parameter.update_rule.add_hook(optimizer_hooks.WeightDecay(spec.l2))
    return optimizer


def set_rate(optimizer: chainer.Optimizer, spec: Optimizer, rate: float) -> None:
    """Give the optimizer the learning rate of its next step."""
    if isinstance(optimizer, chainer.optimizers.Adam):
        optimizer.alpha = rate
        optimizer.weight_decay_rate = spec.weight_decay * rate
    else:
        optimizer.lr = rate


def _adam(spec: Optimizer) -> chainer.Optimizer:
    adam_type = LateEpsilonAdam if spec.epsilon_after_correction else chainer.optimizers.Adam
    # Chainer does not scale the decay by the learning rate.
    decay = spec.weight_decay * spec.learning_rate
    return adam_type(
        spec.learning_rate, spec.beta1, spec.beta2, spec.epsilon, weight_decay_rate=decay
    )


def _sgd(spec: Optimizer) -> chainer.Optimizer:
    if not spec.momentum:
        return chainer.optimizers.SGD(spec.learning_rate)
    # The two forms of momentum differ only while the rate changes.
    if spec.schedule and not spec.rate_in_velocity:
        if spec.nesterov:
            return CorrectedNesterov(spec.learning_rate, spec.momentum)
        return chainer.optimizers.CorrectedMomentumSGD(spec.learning_rate, spec.momentum)
    if spec.nesterov:
        return Nesterov(spec.learning_rate, spec.momentum)
    return chainer.optimizers.MomentumSGD(spec.learning_rate, spec.momentum)


def _rmsprop(spec: Optimizer) -> chainer.Optimizer:
    return chainer.optimizers.RMSprop(
        spec.learning_rate, spec.rho, spec.epsilon, eps_inside_sqrt=not spec.epsilon_outside_root
    )


OPTIMIZERS = {"sgd": _sgd, "adam": _adam, "adamw": _adam, "rmsprop": _rmsprop}
