"""The loop that PyTorch's tutorials teach: a DataLoader, backward() and torch.optim."""

import math

import torch
from harness.worker import Epochs, Setup
from torch import Tensor, nn
from torch.utils.data import DataLoader, TensorDataset

from .model import LOSSES, channels_first


class StockLoop:
    def __init__(self, setup: Setup, model: nn.Module, x: Tensor, y: Tensor) -> None:
        self.setup, self.model, self.dataset = (
            setup,
            model,
            TensorDataset(channels_first(x).contiguous(), y),
        )
        self.techniques: list[str] = []

    def train(self, epochs: Epochs) -> None:
        setup, spec, model, criterion = (
            self.setup,
            self.setup.optimizer,
            self.model,
            LOSSES[self.setup.loss],
        )
        optimizer, steps, on_gpu = self._optimizer(), 0, setup.device != "cpu"
        for order in epochs:
            total = 0.0
            for x, y in DataLoader(self.dataset, setup.batch_size, sampler=order.tolist()):
                if on_gpu:
                    x, y = x.to(setup.device), y.to(setup.device)
                # PyTorch adds Adam's epsilon after the bias correction. Scaling it by that correction puts it before.
                steps += 1
                optimizer.param_groups[0]["eps"] = spec.epsilon / math.sqrt(1 - spec.beta2**steps)
                optimizer.zero_grad()
                loss = criterion(model(x), y)
                loss.backward()
                optimizer.step()
                total += loss.item() * len(x)
            epochs.end(total / len(order))

    def _optimizer(self) -> torch.optim.Optimizer:
        spec, parameters = self.setup.optimizer, self.model.parameters()
        if spec.type == "sgd":
            return torch.optim.SGD(
                parameters, spec.learning_rate, spec.momentum, nesterov=spec.nesterov
            )
        adam = torch.optim.AdamW if spec.type == "adamw" else torch.optim.Adam
        return adam(
            parameters, spec.learning_rate, (spec.beta1, spec.beta2), weight_decay=spec.weight_decay
        )
