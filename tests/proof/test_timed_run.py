"""Faults that leave a training's first steps right. Each backend runs alone, with the defaults."""

from pathlib import Path

import numpy as np
import pytest

import harness
from tests.making import changed_backend, dense, needs_data, plugin, write_task

LOOP = """
def train(self, epochs):
    for number, _ in enumerate(epochs, 1):
        batches = epochs.batches()
        {}
        for rows in batches:
            self.step(self.setup.x[rows], self.setup.y[rows])
        epochs.end()
"""
WRONG_BATCHES = {
    "only three batches": "batches = batches[:3]",
    "only twenty batches": "batches = batches[:20]",
    "nothing after epoch 2": "batches = batches if number <= 2 else []",
    "nothing after epoch 40": "batches = batches if number <= 40 else []",
    "epoch 2's order from then on": "self.kept = batches = batches if number <= 2 else self.kept",
    "every tenth batch is skipped": "del batches[9::10]",
    "late epochs are cut short": "batches = batches if number <= 30 else batches[:3]",
    "epochs 20 to 25 are skipped": "batches = [] if 20 <= number <= 25 else batches",
    "the batches are reversed": "batches.reverse()",
    "the last batch of several is dropped": "batches = batches[:-1] or batches",
    "every tenth step of the run is skipped": (
        "done = getattr(epochs, 'done', 0); epochs.done = done + len(batches); "
        "batches = [rows for at, rows in enumerate(batches, done + 1) if at % 10]"
    ),
    "only the first call is lazy": (
        "self.calls = getattr(self, 'calls', 0) + (number == 1); "
        "batches = batches[:3] if self.calls == 1 else batches"
    ),
}


def test_the_loop_that_the_faults_go_into_is_verified():
    (record,) = harness.run("iris", plugin(body=LOOP.format("pass")))
    assert record.verified is True


@pytest.mark.parametrize("fault", WRONG_BATCHES)
def test_wrong_batches_are_caught(fault):
    (record,) = harness.run("iris", plugin(body=LOOP.format(WRONG_BATCHES[fault])))
    assert record.verified is False
    assert record.test_accuracy is not None


EPOCH_START = "            loss_sum = 0.0\n"
STEP = "                optimizer.step()\n"
GROUP = "optimizer.param_groups[0]"


def at_each_epoch(line):
    """Put a line into PyTorch's stock loop, where `number` counts the epochs from 1."""
    counted = ("stock.py", "for order in epochs:", "for number, order in enumerate(epochs, 1):")
    return counted, ("stock.py", EPOCH_START, f"{EPOCH_START}            {line}\n")


def after_each_step(line):
    return (("stock.py", STEP, f"{STEP}                {line}\n"),)


WRONG_OPTIMIZERS = {
    "a leftover StepLR(3, 0.1)": at_each_epoch(
        f"{GROUP}['lr'] = spec.learning_rate * 0.1 ** ((number - 1) // 3)"
    ),
    "the rate times 10 from epoch 3": at_each_epoch(f"if number == 3: {GROUP}['lr'] *= 10"),
    "a new optimizer in each epoch from the third": at_each_epoch(
        "if number >= 3: optimizer = OPTIMIZERS[spec.type](spec, model.parameters())"
    ),
    "a new optimizer in epoch 9": at_each_epoch("if number == 9: optimizer.state.clear()"),
    "the rate is halved after 200 steps": after_each_step(f"if steps == 200: {GROUP}['lr'] /= 2"),
    "the rate is doubled after 200 steps": after_each_step(f"if steps == 200: {GROUP}['lr'] *= 2"),
    "a layer freezes after 200 steps": after_each_step(
        f"if steps == 200: del {GROUP}['params'][0]"
    ),
    "weight decay sets in after 200 steps": after_each_step(
        f"if steps == 200: {GROUP}['weight_decay'] = 0.01"
    ),
}


@needs_data
@pytest.mark.parametrize("fault", WRONG_OPTIMIZERS)
def test_an_optimizer_that_changes_later_is_caught(fault):
    backend = changed_backend("torch", *WRONG_OPTIMIZERS[fault])
    (record,) = harness.run("mobile_price", backend, mode="stock", epochs=10)
    assert record.verified is False, record.reason


def test_momentum_that_is_lost_late_is_caught():
    backend = changed_backend("torch", *after_each_step("if steps > 60: optimizer.state.clear()"))
    (record,) = harness.run("digits", backend, mode="stock", epochs=2)
    assert record.verified is False
    assert "after epoch 2" in record.reason


NO_TRAIN_CALL = (
    ("stock.py", "            model.train()\n", ""),
    ("stock.py", "        steps = 0\n", "        steps = 0\n        model.train()\n"),
)


def test_a_model_left_in_inference_mode_is_caught_and_named():
    (record,) = harness.run("digits", changed_backend("torch", *NO_TRAIN_CALL), mode="stock")
    assert record.verified is False
    assert "step 2" in record.reason
    assert "inference mode" in record.reason


def cnn_with_dropout():
    random = np.random.RandomState(0)
    arrays = {"x": random.standard_normal((200, 8, 8, 1)), "y": np.arange(200) % 3}
    conv = {"type": "conv2d", "filters": 4, "kernel": 3, "activation": "relu"}
    layers = [conv, {"type": "dropout", "rate": 0.5}, {"type": "flatten"}, dense(3)]
    return write_task(
        Path(), "drop", arrays, layers, optimizer={"type": "adam"}, batch_size=32, epochs=12
    )


def dropout_as(expression, axes=4):
    """Make PyTorch's dropout this expression, on batches with at least so many axes."""
    module = f"""
import torch
from torch.nn import functional


class Wrong(nn.Dropout):
    def forward(self, x):
        if x.dim() < {axes} or not self.training or not self.p:
            return super().forward(x)
        return {expression}


LAYERS:"""
    return ("model.py", "nn.Dropout(layer", "Wrong(layer"), ("model.py", "\nLAYERS:", module)


# Each with the words that the mismatch's reason must contain.
WRONG_DROPOUT = {
    "whole channels": (dropout_as("functional.dropout2d(x, self.p)"), "share their masks"),
    "one mask for the batch": (
        dropout_as("x * functional.dropout(torch.ones_like(x[:1]), self.p)"),
        "the rows of a batch share their masks",
    ),
    "none on images": (dropout_as("x"), "0.0% of the values were dropped"),
    "no scaling": (dropout_as("functional.dropout(x, self.p) * (1 - self.p)"), "scaled by 1,"),
    "seeded anew in each epoch": (at_each_epoch("torch.manual_seed(0)"), "epochs share"),
    "off after an evaluation": (NO_TRAIN_CALL, "of the values were dropped"),
    "off in late epochs": (at_each_epoch("model.train(number < 9)"), "of the values were dropped"),
    "a rate that drops after 40 steps": (
        after_each_step(f"if steps == 40: {GROUP}['lr'] /= 10"),
        "in the steps after",
    ),
    "no mask in the backward pass": (
        dropout_as("x + (functional.dropout(x, self.p) - x).detach()", axes=2),
        "with the masks of its own forward pass",
    ),
    "no training after 50 steps": (
        after_each_step(f"if steps == 50: {GROUP}['lr'] = 0"),
        "should have moved",
    ),
}


@pytest.mark.parametrize("fault", WRONG_DROPOUT)
def test_wrong_dropout_is_caught_in_the_models_own_shape(fault):
    edits, words = WRONG_DROPOUT[fault]
    (record,) = harness.run(cnn_with_dropout(), changed_backend("torch", *edits), mode="stock")
    assert record.verified is False
    assert words in record.reason


def test_dropout_is_checked_with_the_tasks_own_loss_and_optimizer():
    refusal = """        super().__init__(setup)
        if setup.loss != "cross_entropy" or setup.optimizer.type != "adam":
            raise Unsupported("it has only cross_entropy and Adam")
"""
    backend = changed_backend(
        "torch",
        ("__init__.py", "        super().__init__(setup)\n", refusal),
        ("__init__.py", "Setup, Weights", "Setup, Unsupported, Weights"),
    )
    (record,) = harness.run(cnn_with_dropout(), backend)
    assert (record.status, record.verified) == ("ok", True)


def mlp_with_dropout(*rates, units=16):
    random = np.random.RandomState(0)
    arrays = {"x": random.standard_normal((40, 4)), "y": np.arange(40) % 3}
    layers = []
    for rate in rates:
        layers += [dense(units, "tanh"), {"type": "dropout", "rate": rate}]
    return write_task(Path(), "drop", arrays, [*layers, dense(3)])


def test_one_rate_for_every_dropout_layer_is_caught():
    first_rate = "nn.Dropout(layer.rate if int(layer.name) < 2 or not layer.rate else 0.5)"
    backend = changed_backend("torch", ("model.py", "nn.Dropout(layer.rate)", first_rate))
    (record,) = harness.run(mlp_with_dropout(0.5, 0.2), backend)
    assert record.verified is False


@pytest.mark.parametrize(("rate", "units"), [(0.01, 16), (0.05, 2), (0.005, 512), (0.95, 8)])
def test_extreme_rates_of_dropout_are_verified(rate, units):
    (record,) = harness.run(mlp_with_dropout(rate, rate, units=units), "chainer")
    assert record.verified is True, record.reason


def test_a_backend_may_ignore_the_order_of_a_batch_that_holds_every_row():
    body = """
        def train(self, epochs):
            for _ in epochs:
                epochs.end(self.step(self.setup.x, self.setup.y))
    """
    (record,) = harness.run("iris", plugin(body=body), set={"train.batch_size": 1000})
    assert record.verified is True, record.reason
