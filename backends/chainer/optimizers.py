"""The task's optimizer, in Chainer."""

from typing import Any

import chainer
from chainer.optimizers import momentum_sgd
from harness.worker import Optimizer


class NesterovRule(momentum_sgd.MomentumSGDRule):
    """Chainer's NesterovAG is another algorithm: it steps ahead from a velocity that it has already advanced."""

    def update_core_cpu(self, parameter: Any) -> None:
        velocity, push = self.state["v"], self.hyperparam.lr * parameter.grad
        velocity *= self.hyperparam.momentum
        velocity -= push
        parameter.array += self.hyperparam.momentum * velocity - push


class Nesterov(chainer.optimizers.MomentumSGD):
    def create_update_rule(self) -> NesterovRule:
        return NesterovRule(self.hyperparam)


def build_optimizer(spec: Optimizer) -> chainer.Optimizer:
    if spec.type != "sgd":
        # Chainer does not scale the decay by the learning rate.
        decay = spec.weight_decay * spec.learning_rate
        return chainer.optimizers.Adam(
            spec.learning_rate, spec.beta1, spec.beta2, spec.epsilon, weight_decay_rate=decay
        )
    if not spec.momentum:
        return chainer.optimizers.SGD(spec.learning_rate)
    return (Nesterov if spec.nesterov else chainer.optimizers.MomentumSGD)(
        spec.learning_rate, spec.momentum
    )
