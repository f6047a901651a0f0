"""The loop that PyTorch's tutorials teach: a DataLoader, backward() and torch.optim."""

import math
from collections.abc import Callable, Iterable
from functools import partial

import torch
from harness.worker import Epochs, Optimizer, Setup
from torch import Tensor, nn
from torch.utils.data import DataLoader, TensorDataset

from .model import LOSSES, channels_first


class StockLoop:
    """Trains one batch at a time from a DataLoader, in eager mode."""

    def __init__(self, setup: Setup, model: nn.Module, x: Tensor, y: Tensor) -> None:
        self.setup = setup
        self.model = model
        self.dataset = TensorDataset(channels_first(x).contiguous(), y)
        self.techniques: list[str] = []

    def train(self, epochs: Epochs) -> None:
        """Train on each epoch's order, with a fresh optimizer."""
        setup = self.setup
        spec = setup.optimizer
        model = self.model
        criterion = LOSSES[setup.loss]
        optimizer = OPTIMIZERS[spec.type](spec, model.parameters())
        on_gpu = setup.device != "cpu"
        steps = 0
        for order in epochs:
            model.train()
            loss_sum = 0.0
            for x, y in DataLoader(self.dataset, setup.batch_size, sampler=order.tolist()):
                if on_gpu:
                    x = x.to(setup.device)
                    y = y.to(setup.device)
                # PyTorch adds Adam's epsilon after the bias correction, and the task adds it
                # before. Dividing epsilon by that correction makes the two equal.
                steps += 1
                optimizer.param_groups[0]["eps"] = spec.epsilon / math.sqrt(1 - spec.beta2**steps)
                optimizer.zero_grad()
                loss = criterion(model(x), y)
                loss.backward()
                optimizer.step()
                loss_sum += loss.item() * len(x)
            epochs.end(loss_sum / len(order))


def _sgd(spec: Optimizer, parameters: Iterable[Tensor]) -> torch.optim.Optimizer:
    return torch.optim.SGD(parameters, spec.learning_rate, spec.momentum, nesterov=spec.nesterov)


def _adam(
    adam_type: type[torch.optim.Optimizer], spec: Optimizer, parameters: Iterable[Tensor]
) -> torch.optim.Optimizer:
    betas = (spec.beta1, spec.beta2)
    return adam_type(parameters, spec.learning_rate, betas, weight_decay=spec.weight_decay)


OPTIMIZERS: dict[str, Callable[[Optimizer, Iterable[Tensor]], torch.optim.Optimizer]] = {
    "sgd": _sgd,
    "adam": partial(_adam, torch.optim.Adam),
    "adamw": partial(_adam, torch.optim.AdamW),
}
