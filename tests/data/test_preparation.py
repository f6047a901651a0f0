import io
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris

import harness
from harness.data.datasets import load_dataset
from harness.data.examples import Examples
from harness.data.loading import load_examples
from harness.data.preparation import prepare
from harness.data.splitting import split
from harness.task.files import load_task
from tests.making import EXAMPLE, dense, needs_data, write_task


def test_a_split_is_stratified_and_keeps_a_rare_class_for_training():
    strata = np.array([0] * 80 + [1] * 19 + [2])
    train, test = split(strata, 0.2, np.random.RandomState(0))
    assert np.bincount(strata[test], minlength=3).tolist() == [16, 4, 0]
    assert sorted([*train, *test]) == list(range(100))


def test_scaling_filling_and_categories_are_fitted_on_the_training_rows_alone():
    x = pd.DataFrame({"n": [1, 3, np.nan, 2, 1000, np.nan], "c": pd.Categorical(list("abcaza"))})
    y = pd.DataFrame({"y": np.arange(6.0)})
    file = write_task(Path(), "t", {}, [dense(1)], data={"scale": "standard"}, loss="mse")
    prepared = prepare(load_task(file).task, Examples(x, y, test_rows=2), seed=0)
    assert prepared.encoding.columns[1].categories == ["a", "b", "c"]
    # Filled with their median, the training values are 1, 3, 2 and 2: mean 2, and variance 0.5.
    assert prepared.x_test[:, 0] == pytest.approx([998 / 0.5**0.5, 0])


@needs_data
@pytest.mark.parametrize(
    ("task", "summary"),
    [
        ("mobile_price", "1,800 training rows and 200 test rows, each of 20 "),
        ("churn", "8,000 training rows and 2,000 test rows, each of 12 "),
        ("fashion_mnist", "60,000 training rows and 10,000 test rows, each of 28×28×1 "),
    ],
)
def test_the_recipes_have_their_sizes(task, summary):
    assert summary in harness.describe(task).summary


class Trap:
    """Creates the file "ran" if it is ever unpickled."""

    def __reduce__(self):
        return Path.touch, (Path("ran"),)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"x": np.array([Trap()] * 4), "y": np.arange(4)}, "pickled"),
        ({"x": np.ones((8, 2)), "y": np.arange(8) % 4}, "label 3 is beyond the model's outputs"),
        ({"x": np.ones((8, 2)), "y": np.ones(8)}, "one class only"),
        ({"x": np.full((8, 2), np.inf), "y": np.arange(8) % 3}, "infinity .* in row 1\\."),
        ({"x": np.ones((8, 2)), "y": np.arange(6) % 3}, "x has 8 rows, but y has 6"),
        ({"features": np.ones((8, 2))}, "It needs x_train"),
    ],
)
def test_bad_arrays_are_refused(arrays, message):
    with pytest.raises(harness.InputError, match=message):
        harness.run(write_task(Path(), "bad", arrays, [dense(3)]), EXAMPLE)
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("size", "message"), [(None, "smaller than its shape"), (2**40, "the limit is 16 GB")]
)
def test_an_archive_that_claims_to_be_huge_is_refused_unread(size, message):
    task = write_task(Path(), "bomb", {}, [dense(3)])
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": "<f8", "fortran_order": False, "shape": (2**37,)}
    )
    with zipfile.ZipFile("bomb.npz", "w") as archive:
        archive.writestr("x.npy", header.getvalue())
        archive.getinfo("x.npy").file_size = size or len(header.getvalue())
    with pytest.raises(harness.InputError, match=message):
        harness.run(task, EXAMPLE)


def test_iris_is_scikit_learns():
    iris = load_iris(as_frame=True)
    expected = iris.data.assign(species=iris.target_names[iris.target])
    assert load_dataset("iris", offline=True).equals(expected)


@pytest.mark.parametrize(
    ("task", "key", "value"),
    [
        ("iris", "skip_rows", 0),
        ("iris", "header", False),
        ("digits", "image_size", [4, 4]),
        ("digits", "target", "y"),
        ("digits", "drop", [0]),
        pytest.param("fashion_mnist", "test_fraction", 0.5, marks=needs_data),
    ],
)
def test_a_key_that_a_built_in_data_set_ignores_is_reported(task, key, value):
    data = load_task(task, {f"data.{key}": value}).task.data
    notes = load_examples(data, Path(), offline=True).notes
    assert f"data.{key} does not apply to {task!r}" in notes


def test_a_test_set_beside_a_built_in_data_set_is_refused():
    with pytest.raises(harness.InputError, match=r"data\.test_path does not apply"):
        harness.describe("iris", set={"data.test_path": "test.csv"})
