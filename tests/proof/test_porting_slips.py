"""The slips that people make when they port a model, each planted in the PyTorch backend."""

from pathlib import Path
from textwrap import dedent, indent

import numpy as np
import pytest

import harness
from tests.making import changed_backend, dense, write_task

SEQUENCE = {"type": "reshape", "shape": [4, 3]}
IMAGE = {"type": "reshape", "shape": [2, 3, 2]}
FLATTEN = {"type": "flatten"}
MLP = [dense(5, "tanh")]

PREAMBLE = """
from dataclasses import replace
import numpy as np
from harness.worker.graph import map_layers

def with_layers(setup, **fields):
    settings = fields.pop("settings", {})
    def change(layer):
        return replace(layer, settings=layer.settings | settings, **fields)
    return replace(setup, layers=map_layers(setup.layers, change))

def with_optimizer(setup, **fields):
    return replace(setup, optimizer=replace(setup.optimizer, **fields))

def with_second_bias(setup, **settings):
    shape, cell, last = setup.layers
    second = replace(cell.specs[-1], key="1.recurrent_bias", part="recurrent_bias")
    cell = replace(cell, specs=(*cell.specs, second), settings=cell.settings | settings)
    return replace(setup, layers=(shape, cell, last))

def swap_gates(weights):
    order = [2, 3, 0, 1, 4, 5]
    return {key: value[..., order] if key[0] == "1" else value for key, value in weights.items()}
"""
SUMMED_BIASES = """
    def load(self, weights):
        super().load({**weights, "1.recurrent_bias": 0 * weights["1.bias"]})

    def weights(self):
        weights = super().weights()
        weights["1.bias"] = weights["1.bias"] + weights.pop("1.recurrent_bias")
        return weights
"""


def built_from(setup):
    """A class body that builds the model from a changed setup, and keeps the task's."""
    return f"""
    def __init__(self, setup):
        super().__init__({setup})
        self.setup = setup
    """


def patching(line):
    """A class body that first changes PyTorch itself."""
    return f"""
    def __init__(self, setup):
        {line}
        super().__init__(setup)
    """


# Each is the model's layers, its training keys, and the body of a subclass with the slip.
SLIPS = {
    "a GRU's gates in another order": (
        [SEQUENCE, {"type": "gru", "units": 2}],
        {},
        """
    def load(self, weights):
        super().load(swap_gates(weights))

    def weights(self):
        return swap_gates(super().weights())
    """,
    ),
    "a GRU's reset gate after the product": (
        [SEQUENCE, {"type": "gru", "units": 2, "reset_after": False}],
        {},
        built_from("with_second_bias(setup, reset_after=True, two_biases=True)") + SUMMED_BIASES,
    ),
    "an LSTM's second bias": (
        [SEQUENCE, {"type": "lstm", "units": 2}],
        {},
        built_from("with_second_bias(setup, two_biases=True)") + SUMMED_BIASES,
    ),
    "batch norm's momentum the other way round": (
        [{"type": "batch_norm", "momentum": 0.99}],
        {},
        built_from("with_layers(setup, momentum=0.01)"),
    ),
    "a softmax before the loss": (
        MLP,
        {},
        patching(
            "from .losses import LOSSES; right = LOSSES['cross_entropy'](setup); "
            "LOSSES['cross_entropy'] = lambda setup: lambda z, y: right(z.softmax(-1), y)"
        ),
    ),
    "no zero_grad": (MLP, {}, patching("torch.optim.SGD.zero_grad = lambda self: None")),
    "L2 twice as strong": (
        MLP,
        {"optimizer": {"type": "sgd", "l2": 5e-4}},
        built_from("with_optimizer(setup, l2=1e-3)"),
    ),
    "each tensor clipped apart": (
        MLP,
        {"optimizer": {"type": "sgd", "clip_norm": 0.1}},
        patching(
            "right = torch.nn.utils.clip_grad_norm_; torch.nn.utils.clip_grad_norm_ = "
            "lambda tensors, *limit, **keys: [right([one], *limit, **keys) for one in tensors]"
        ),
    ),
    "RMSprop's epsilon outside the root": (
        MLP,
        {"optimizer": {"type": "rmsprop"}},
        built_from("with_optimizer(setup, epsilon_outside_root=True)"),
    ),
    "a pool that counts its padding": (
        [IMAGE, {"type": "avg_pool", "size": 3, "stride": 1, "padding": 1}, FLATTEN],
        {},
        built_from("with_layers(setup, settings={'count_padding': True})"),
    ),
    "the tanh form of GELU": (
        [dense(5, "gelu")],
        {},
        patching("ACTIVATIONS['gelu'] = ACTIVATIONS['gelu_tanh']"),
    ),
    "layer norm's epsilon left at the default": (
        [dense(5), {"type": "scale", "factor": 0.1}, {"type": "layer_norm", "epsilon": 1e-12}],
        {},
        built_from("with_layers(setup, epsilon=1e-5)"),
    ),
    "a cosine over one step fewer": (
        MLP,
        {"schedule": {"type": "cosine"}},
        """
    def train(self, epochs):
        right = self.setup.optimizer
        shorter = replace(right.schedule, total_steps=right.schedule.total_steps - 1)
        rates_of = epochs._rates_of = replace(right, schedule=shorter).rates
        epochs.rates = rates_of(0, len(epochs.rates))
        super().train(epochs)
    """,
    ),
    "a padding row that learns": (
        [{"type": "embedding", "tokens": 4, "units": 3, "padding_token": 0}, FLATTEN],
        {},
        built_from("with_layers(setup, settings={'padding_token': None})"),
    ),
}


@pytest.mark.parametrize("slip", SLIPS)
def test_a_slip_is_caught_where_the_right_backend_passes(slip):
    layers, train, body = SLIPS[slip]
    random = np.random.RandomState(0)
    x = random.standard_normal((40, 12))
    if layers[0]["type"] == "embedding":
        x = random.randint(4, size=x.shape)
    arrays = {"x": x, "y": np.arange(40) % 3}
    task = write_task(Path(), "task", arrays, [*layers, dense(3)], **train)
    backend = changed_backend("torch")
    with (backend / "__init__.py").open("a") as file:
        file.write(f"{PREAMBLE}\nclass Slipped(Torch):\n{indent(dedent(body), '    ')}\n")

    right, slipped = harness.matrix(task, ["torch", backend], mode="stock")
    assert right.verified is True, right.reason
    assert slipped.verified is False, slipped.reason
