import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import harness
from harness.data.loading import load_examples
from harness.task.schema import Data
from tests.making import dense, write_task

SENSORS = "co,heat,site,y\n1,-200,a,5\n-200,7,n.d.,6\n-2e2,8,-200.0,7\n4,9,b,-200\n3,6,b,8\n"
PIXELS = "".join(f"{row % 2},{row},1,2,3,4,{10 * row}\n" for row in range(12))


def load(content, **keys):
    Path("rows.csv").write_text(content)
    return load_examples(Data(path="rows.csv", **keys), Path(), offline=True)


def blanks(examples):
    """The positions of the missing values in each feature."""
    return {name: np.flatnonzero(values.isna()).tolist() for name, values in examples.x.items()}


def test_a_list_of_missing_values_holds_for_every_column_and_the_target():
    examples = load(SENSORS, target="y", missing=[-200, "N.D."])
    assert blanks(examples) == {"co": [1, 2], "heat": [0], "site": [1, 2]}
    assert examples.y["y"].tolist() == [5, 6, 7, 8]
    assert "left out 1 row(s)" in examples.notes[-1]


def test_a_table_of_missing_values_holds_for_its_columns_alone():
    examples = load(SENSORS, target="y", missing={"CO": [-200]})
    assert blanks(examples) == {"co": [1, 2], "heat": [], "site": []}
    assert examples.y["y"].tolist() == [5, 6, 7, -200, 8]
    with pytest.raises(harness.InputError, match="Did you mean 'heat'"):
        load(SENSORS, target="y", missing={"heet": [-200]})


@pytest.mark.parametrize("missing", [[-200], {"co": [-200], "y": [-200]}])
def test_predict_applies_the_missing_values_of_training(missing):
    Path("rows.csv").write_text(SENSORS)
    data = {"path": "rows.csv", "target": "y", "drop": ["heat", "site"], "missing": missing}
    harness.run(write_task(Path(), "t", {}, [dense(1)], data=data, loss="mse"), "chainer", save="m")
    answers = harness.predict("m", pd.DataFrame({"co": [-200, np.nan, -199]}))
    marked, blank, real = answers["prediction"]
    assert marked == blank != real


@pytest.mark.parametrize("shape", [[2, 3], [2, 3, 1]])
def test_a_shape_makes_images_of_a_tables_rows(shape):
    examples = load(PIXELS, target=0, header=False, shape=shape)
    assert examples.x.shape == (12, 2, 3, 1)
    assert examples.x[5, :, :, 0].tolist() == [[5, 1, 2], [3, 4, 50]]


@pytest.mark.parametrize(
    ("content", "shape", "message"),
    [
        (PIXELS, [2, 2, 1], "takes 4 values, but rows.csv has 6 columns besides the target"),
        (PIXELS.replace(",4,", ",x,"), [2, 3], "'column6' holds text"),
        (PIXELS.replace(",50", ","), [2, 3], "'column7' has no number in row 6"),
    ],
    ids=["count", "text", "blank"],
)
def test_columns_that_do_not_fit_the_shape_are_refused(content, shape, message):
    with pytest.raises(harness.InputError, match=re.escape(message)):
        load(content, target=0, header=False, shape=shape)


def test_a_shaped_model_predicts_alike_from_a_table_and_from_arrays():
    Path("rows.csv").write_text(PIXELS)
    data = {"path": "rows.csv", "target": 0, "header": False, "shape": [2, 3, 1], "scale": "unit"}
    layers = [{"type": "conv2d", "filters": 2, "kernel": 2}, {"type": "flatten"}, dense(2)]
    harness.run(write_task(Path(), "t", {}, layers, data=data), "chainer", save="m", threads=1)
    flat = np.loadtxt("rows.csv", delimiter=",")[:, 1:]
    np.savetxt("unlabelled.csv", flat, delimiter=",")
    expected = harness.predict("m", flat.reshape(12, 2, 3, 1))
    assert expected["probability_1"].nunique() == 12
    for rows in ("rows.csv", "unlabelled.csv", flat):
        assert harness.predict("m", rows).equals(expected)
