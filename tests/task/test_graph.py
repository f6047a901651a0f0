"""Layers that name their inputs: what they resolve to, and how mistakes are reported."""

import re
from pathlib import Path

import numpy as np
import pytest

import harness
from tests.making import ROOT, dense, write_task

ARRAYS = {"x": np.arange(120.0).reshape(30, 4), "y": np.arange(30) % 3}


def named(name, units=4, **keys):
    """A dense layer with a name."""
    return {**dense(units), "name": name, **keys}


def add(*inputs):
    """The sum of the named layers."""
    return {"type": "add", "inputs": list(inputs)}


def residual(*layers):
    """A residual block of these layers."""
    return {"type": "residual", "layers": list(layers)}


def describe(layers):
    """Describe a task that has these layers before its last one."""
    return harness.describe(write_task(Path(), "graph", ARRAYS, [*layers, dense(3)]))


# By the words that the message must contain.
MISTAKES = {
    "layers[1].inputs: no earlier layer in its list is named 'hiden'. Did you mean 'hidden'?": [
        named("hidden"),
        add("input", "hiden"),
    ],
    "layers[0].inputs: no earlier layer in its list is named 'later'": [
        add("input", "later"),
        named("later"),
    ],
    "layers[1].layers[0].inputs: no earlier layer in its list is named 'outer'": [
        named("outer"),
        residual(add("input", "outer")),
    ],
    "layers[1]: the name 'twice' is taken": [named("twice"), named("twice")],
    "layers[0]: the name 'input' is taken": [named("input")],
    "layers[0]: no layer takes its output": [named("a"), named("b", inputs=["input"])],
    "layers[0].layers[0]: no layer takes its output": [residual(dense(4), add("input", "input"))],
    "layers[1] (add) needs `inputs`, with two names or more": [named("a"), add("a")],
    "layers[0] (add) needs `inputs`": [{"type": "add"}],
    "layers[1] (dense) takes one input, not 2": [named("a"), named("b", inputs=["input", "a"])],
    "layers[1] (add) is given rows of 4, but also rows of 5": [named("a", 5), add("input", "a")],
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_in_the_graph_is_named_with_its_place(message):
    with pytest.raises(harness.InputError, match=re.escape(f"model.{message}")):
        describe(MISTAKES[message])


def test_describe_shows_the_inputs_that_layers_name():
    layers = [named("a"), residual(named("b"), add("input", "b")), named("c"), add("a", "c")]
    table = describe(layers).layers
    inputs = dict(zip(table["layer"], table["inputs"], strict=True))
    assert inputs == {
        "0": "",
        "1": "",
        "1.0": "",
        "1.1": "input, 1.0",
        "2": "",
        "3": "0, 2",
        "4": "",
    }


def test_naming_the_layer_before_is_still_a_chain():
    description = describe([named("a", inputs=["input"]), named("b", inputs=["a"])])
    assert "inputs" not in description.layers


def test_the_branching_model_in_the_docs_has_the_size_that_its_layers_give():
    section = (ROOT / "docs" / "models.md").read_text().partition("## Branches")[2]
    layers = section.split("```")[1].removeprefix("toml")
    digits = (ROOT / "tasks" / "digits.toml").read_text()
    Path("task.toml").write_text(re.sub(r"(?ms)^layers = \[.*?^\]", layers, digits))
    kernels = 9 * 16 + 9 * 16 * 16 + 16 + 16 * 10
    assert harness.describe("task.toml").parameters == kernels + 3 * 16 + 10
