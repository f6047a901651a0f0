"""Stock mode's optimizers: those of torch.optim, and two in its style that it lacks."""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from harness.worker import Optimizer
from torch import Tensor, nn, optim

from .weights import trained_parameters

Groups = Iterable[dict[str, Any]]


def parameter_groups(model: nn.Module, spec: Optimizer) -> Groups:
    """The parameters that decay and then, if there are any, those that do not."""
    parameters = trained_parameters(model, spec)
    decaying = [parameter for parameter, decays in parameters.items() if decays]
    exempt = [parameter for parameter, decays in parameters.items() if not decays]
    if not exempt:
        return [{"params": decaying}]
    return [{"params": decaying}, {"params": exempt, "weight_decay": 0.0}]


class RateInVelocitySgd(optim.Optimizer):
    """SGD whose velocity sums the rate times the gradient. PyTorch's sums the gradient alone."""

    def __init__(self, spec: Optimizer, groups: Groups) -> None:
        super().__init__(groups, {"lr": spec.learning_rate, "weight_decay": spec.l2})
        self.momentum = spec.momentum
        self.nesterov = spec.nesterov

    @torch.no_grad()
    def step(self) -> None:
        """Update each parameter from its gradient."""
        for group in self.param_groups:
            for parameter in group["params"]:
                state = self.state[parameter]
                if not state:
                    state["velocity"] = torch.zeros_like(parameter)
                descent = group["lr"] * _with_l2(parameter, group["weight_decay"])
                velocity = state["velocity"].mul_(self.momentum).add_(descent)
                if self.nesterov:
                    parameter.sub_(descent.add_(velocity, alpha=self.momentum))
                else:
                    parameter.sub_(velocity)


class EpsilonInRootRmsProp(optim.Optimizer):
    """RMSprop that adds epsilon inside the root. PyTorch's adds it outside."""

    def __init__(self, spec: Optimizer, groups: Groups) -> None:
        super().__init__(groups, {"lr": spec.learning_rate, "weight_decay": spec.l2})
        self.rho = spec.rho
        self.epsilon = spec.epsilon

    @torch.no_grad()
    def step(self) -> None:
        """Update each parameter from its gradient."""
        for group in self.param_groups:
            for parameter in group["params"]:
                state = self.state[parameter]
                if not state:
                    state["mean_square"] = torch.zeros_like(parameter)
                gradient = _with_l2(parameter, group["weight_decay"])
                mean_square = state["mean_square"]
                mean_square.mul_(self.rho).addcmul_(gradient, gradient, value=1 - self.rho)
                root = (mean_square + self.epsilon).sqrt_()
                parameter.addcdiv_(gradient, root, value=-group["lr"])


def _with_l2(parameter: Tensor, l2: float) -> Tensor:
    return parameter.grad.add(parameter, alpha=l2) if l2 else parameter.grad


# Except in AdamW, what PyTorch calls weight_decay is the task's L2.
def _sgd(spec: Optimizer, groups: Groups) -> optim.Optimizer:
    if spec.rate_in_velocity:
        return RateInVelocitySgd(spec, groups)
    return optim.SGD(
        groups, spec.learning_rate, spec.momentum, weight_decay=spec.l2, nesterov=spec.nesterov
    )


def _rmsprop(spec: Optimizer, groups: Groups) -> optim.Optimizer:
    if not spec.epsilon_outside_root:
        return EpsilonInRootRmsProp(spec, groups)
    return optim.RMSprop(groups, spec.learning_rate, spec.rho, spec.epsilon, weight_decay=spec.l2)


def _adam(spec: Optimizer, groups: Groups) -> optim.Optimizer:
    betas = (spec.beta1, spec.beta2)
    return optim.Adam(groups, spec.learning_rate, betas, spec.epsilon, weight_decay=spec.l2)


def _adamw(spec: Optimizer, groups: Groups) -> optim.Optimizer:
    betas = (spec.beta1, spec.beta2)
    optimizer = optim.AdamW(groups, spec.learning_rate, betas, spec.epsilon, spec.weight_decay)
    decaying = optimizer.param_groups[0]["params"]

    def add_l2(*hook_arguments: Any) -> None:
        for parameter in decaying:
            parameter.grad.add_(parameter.detach(), alpha=spec.l2)

    if spec.l2:
        optimizer.register_step_pre_hook(add_l2)
    return optimizer


OPTIMIZERS: dict[str, Callable[[Optimizer, Groups], optim.Optimizer]] = {
    "sgd": _sgd,
    "rmsprop": _rmsprop,
    "adam": _adam,
    "adamw": _adamw,
}
