"""The loop that PyTorch's tutorials teach: a DataLoader, backward() and torch.optim."""

import math

import torch
from harness.worker import Epochs, Optimizer, Setup
from torch import Tensor, nn
from torch.utils.data import DataLoader, TensorDataset

from .layout import channels_first
from .losses import LOSSES
from .stock_optimizers import OPTIMIZERS, parameter_groups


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
        criterion = LOSSES[setup.loss](setup)
        optimizer = OPTIMIZERS[spec.type](spec, parameter_groups(model, spec))
        on_gpu = setup.device != "cpu"
        steps = 0
        for order in epochs:
            model.train()
            loss_sum = 0.0
            loader = DataLoader(self.dataset, setup.batch_size, sampler=order.tolist())
            for (x, y), rate in zip(loader, epochs.rates.tolist(), strict=True):
                if on_gpu:
                    x = x.to(setup.device)
                    y = y.to(setup.device)
                steps += 1
                _set_for_step(optimizer, spec, steps, rate)
                optimizer.zero_grad()
                loss = criterion(model(x), y)
                loss.backward()
                if spec.clip_value:
                    nn.utils.clip_grad_value_(model.parameters(), spec.clip_value)
                if spec.clip_norm:
                    nn.utils.clip_grad_norm_(model.parameters(), spec.clip_norm)
                optimizer.step()
                loss_sum += loss.item() * len(x)
            epochs.end(loss_sum / len(order))


def _set_for_step(
    optimizer: torch.optim.Optimizer, spec: Optimizer, step: int, rate: float
) -> None:
    """Give the optimizer the settings that change from step to step. Steps count from 1."""
    for group in optimizer.param_groups:
        if spec.schedule is not None:
            group["lr"] = rate
        # PyTorch adds Adam's epsilon after the bias correction. For a task that adds it before,
        # dividing epsilon by that correction makes the two equal.
        if spec.type in ("adam", "adamw") and not spec.epsilon_after_correction:
            group["eps"] = spec.epsilon / math.sqrt(1 - spec.beta2**step)
