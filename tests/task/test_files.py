"""Task files: how mistakes are reported, and the layers and weights that a task gives."""

import re
import tomllib
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import harness
from harness.measure.options import Options
from harness.measure.plan import make_plan
from harness.records.record import flatten
from harness.task.files import load_task
from harness.task.model import resolve_layers
from harness.task.schema import Data
from harness.task.weights import initial_weights
from harness.worker import walk
from tests.making import EXAMPLE, ROOT, dense, small_task, write_task

IRIS = (ROOT / "tasks" / "iris.toml").read_text()


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        (
            "batch_size",
            "batchsize",
            "train.batchsize is not a known key. Did you mean 'batch_size'?",
        ),
        ("units = 3", "unit = 3", "model.layers[2].unit is not a known key. Did you mean 'units'?"),
        ('"sgd"', '"sdg"', "unknown type 'sdg'"),
        ("epochs = 50", "epochs = -1", "train.epochs is -1"),
        ("epochs = 50", "", "train.epochs is missing"),
        ("[data]", "[data", "not valid TOML"),
        ('name = "iris"', "format = 2", "task format 2"),
        ("units = 3", "units = 4", "Give the last layer units = 3"),
        (
            '"dense", units = 3',
            '"max_pool", size = 2',
            "model.layers[2] (max_pool) is given rows of 5",
        ),
        ('"species"', '"specis"', "Did you mean 'species'?"),
        ("units = 5", "units = 100000", "the limit is 500,000,000"),
        ('name = "iris"', "name = " + "[" * 5000 + "]" * 5000, "nested over 40 levels"),
        ('name = "iris"', "#" * 2**20, "over 1 MB"),
    ],
    ids=lambda value: value[:20],
)
def test_a_mistake_is_named_with_its_place(right, wrong, message):
    Path("task.toml").write_text(IRIS.replace(right, wrong))
    with pytest.raises(harness.InputError, match=re.escape(message)):
        harness.run("task.toml", EXAMPLE)
    assert not Path("results").exists()


def test_a_file_saved_on_windows_is_the_same_task():
    Path("task.toml").write_bytes(IRIS.replace("\n", "\r\n").encode("utf-8-sig"))
    assert load_task("task.toml").task == load_task("iris").task


def test_lenet_has_its_known_size():
    layers = resolve_layers(load_task("fashion_mnist").task.model, (28, 28, 1))
    assert sum(layer.parameters for layer in walk(layers)) == 107_786


@pytest.mark.parametrize(
    ("init", "variance"),
    [("glorot_uniform", 2 / 500), ("lecun_normal", 1 / 200), ("he_normal", 2 / 200)],
)
def test_initial_weights_have_their_variance(init, variance):
    model = load_task(write_task(Path(), "wide", {}, [dense(300)])).task.model
    weights = initial_weights(resolve_layers(model, (200,)), init, seed=1)
    assert weights["0.kernel"].var() == pytest.approx(variance, rel=0.03)
    assert weights["0.kernel"].dtype == np.float32
    assert not weights["0.bias"].any()


def test_a_huge_sweep_is_refused():
    values = list(range(1, 1001))
    sweep = {"train.batch_size": values, "train.epochs": values}
    with pytest.raises(harness.InputError, match="the limit is 100,000"):
        harness.matrix("iris", EXAMPLE, set=sweep)


LEAVES = st.booleans() | st.integers(-3, 40) | st.integers() | st.floats() | st.text(max_size=5)
LEAVES |= st.sampled_from(
    ["mse", "conv2d", "residual", "dropout", "standard", "adamw", "iris", ".", "small.toml"]
)
VALUES = st.recursive(
    LEAVES,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.just("type"), inner),
    max_leaves=4,
)


@settings(
    derandomize=True,
    max_examples=400,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
@given(st.data())
def test_any_task_is_planned_or_clearly_refused(data):
    file = Path("small.toml")
    if not file.exists():  # all the examples run in one folder
        file = small_task()
    keys_in_file = flatten(tomllib.loads(file.read_text()))
    data_keys = [f"data.{key}" for key in Data.model_fields]
    keys = st.sampled_from([*keys_in_file, *data_keys, "model.layers", "train"])
    sweeps_of_one_value = VALUES.map(lambda value: [value])
    changes = data.draw(st.dictionaries(keys, sweeps_of_one_value, min_size=1, max_size=2))
    try:
        plan = make_plan(Options(task=[file], backend=[EXAMPLE], set=changes))
    except harness.InputError as error:
        assert str(error).endswith((".", "?"))
    else:
        assert len(plan.cells()) == 1
