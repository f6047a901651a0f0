from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn import datasets

import harness
from harness.task.files import load_task


def passengers():
    """A table with an identifier, free text, a constant column and five missing fares."""
    random = np.random.RandomState(0)
    table = pd.DataFrame(
        {
            "PassengerId": range(1, 301),
            "fare": random.exponential(30, 300).round(2),
            "deck": random.choice(list("ABC"), 300),
        }
    )
    table.insert(1, "saved", np.where((table["fare"] > 25) ^ (table["deck"] == "A"), "yes", "no"))
    table["name"] = [f'Doe, "No. {index}"' for index in range(300)]
    table["ship"] = "the same"
    table.loc[:4, "fare"] = np.nan
    return table


def test_a_messy_table_becomes_a_task_that_learns():
    passengers().to_csv("list.csv", index=False)
    file = harness.new("list.csv", "Saved", "tasks/list.toml")
    task = load_task(file).task
    assert task.data.drop == ["PassengerId", "name", "ship"]
    assert task.train.loss == "binary_cross_entropy"
    assert "'fare' has 5 missing value(s)" in file.read_text()
    assert "# an identifier" in file.read_text()
    assert harness.run(file, "chainer")[0].test_accuracy > 0.9


def test_a_dataframe_and_arrays_serve_as_data():
    wine = harness.new(datasets.load_wine(as_frame=True).frame, "target", "wine.toml")
    diabetes = harness.new(datasets.load_diabetes(return_X_y=True), out="sugar.toml")
    results = harness.matrix([wine, diabetes], "chainer").to_frame().set_index("task")
    assert len(results) == 2
    assert results.loc["wine", "test_accuracy"] > 0.9
    assert results.loc["sugar", "test_r2"] > 0.3


def test_a_file_with_no_header_is_predicted_with_or_without_its_target():
    iris = datasets.load_iris(as_frame=True)
    table = iris.data.assign(kind=iris.target_names[iris.target])
    table.to_csv("iris.data", header=False, index=False)
    Path("one.data").write_text("5.1,3.5,1.4,0.2\n")
    harness.run(harness.new("iris.data", -1), "chainer", save="model")
    assert (harness.predict("model", "iris.data")["prediction"] == table["kind"]).mean() > 0.93
    assert harness.predict("model", "one.data")["prediction"].tolist() == ["setosa"]


def test_a_folder_of_images_is_learnt_and_predicted():
    random = np.random.RandomState(0)
    for index in range(40):
        is_light = index % 2 == 1
        folder = Path("pictures", "light" if is_light else "dark")
        folder.mkdir(parents=True, exist_ok=True)
        size = (12, 10) if index > 3 else (20, 20)
        pixels = random.randint(0, 100, (*size, 3))
        if is_light:
            pixels += 150
        suffix = ("png", "JPG", "bmp")[index % 3]
        Image.fromarray(pixels.astype(np.uint8)).save(folder / f"{index}.{suffix}")
    Path("pictures/dark/Thumbs.db").touch()
    file = harness.new("pictures")
    assert load_task(file).task.data.image_size == [12, 10]
    harness.run(file, "chainer", epochs=15, save="model")
    answers = harness.predict("model", "pictures/light/1.JPG", "pictures/dark/0.png")
    assert answers["prediction"].tolist() == ["light", "dark"]
    harness.describe(file, plot="samples.svg")
    assert Path("samples.svg").read_text().count("<image") == 30


def test_no_file_is_overwritten_unasked():
    passengers().to_csv("list.csv", index=False)
    Path("list.toml").write_text("mine")
    with pytest.raises(harness.InputError, match="--force"):
        harness.new("list.csv", "saved")
    with pytest.raises(harness.InputError, match="is the data itself"):
        harness.new("list.csv", "saved", "list.csv", force=True)
    assert Path("list.toml").read_text() == "mine"


@pytest.mark.parametrize(
    ("target", "message"),
    [("ship", "one class only"), ("name", "too many to be classes"), (None, "target is missing")],
)
def test_a_target_that_cannot_be_learnt_writes_nothing(target, message):
    with pytest.raises(harness.InputError, match=message):
        harness.new(passengers(), target)
    assert not any(Path().iterdir())


def test_hostile_names_stay_text_in_the_task_file():
    name = 'a"\\ ]#\x1b'
    table = passengers().rename(columns={"name": name}).replace({"yes": "x\n[train]"})
    assert name in load_task(harness.new(table, "saved")).task.data.drop


def test_describe_gives_the_classes_and_each_layers_cost():
    description = harness.describe("iris", plot="pairs.svg")
    assert description.classes["rows"].tolist() == [50, 50, 50]
    assert description.layers["parameters"].tolist() == [25, 30, 18]
    assert description.layers["FLOPs"].tolist() == [40, 50, 30]
    assert "73 parameters" in str(description)
    assert "petal width (cm)" in Path("pairs.svg").read_text()


def test_a_test_file_with_other_labels_is_refused():
    passengers().to_csv("train.csv", index=False)
    passengers().replace({"yes": "yes.", "no": "no."}).to_csv("test.csv", index=False)
    with pytest.raises(harness.InputError, match="no test label"):
        harness.new("train.csv", "saved", test="test.csv")


def test_years_are_a_feature_and_a_frames_index_is_not():
    table = pd.DataFrame({"year": range(1950, 2010), "y": np.arange(60) % 2})
    table.sample(frac=0.9, random_state=0).to_csv("years.csv")
    assert load_task(harness.new("years.csv", "y")).task.data.drop == ["unnamed1"]


def test_a_table_of_pixels_gets_a_short_file_and_with_a_shape_a_model_for_images():
    digits = datasets.load_digits()
    images = np.pad(digits.images[:100] * 15, ((0, 0), (4, 4), (4, 4)))
    rows = np.column_stack([digits.target[:100], images.reshape(100, -1)])
    np.savetxt("digits.csv", rows, "%d", ",")
    text = harness.new("digits.csv", 0).read_text()
    assert len(text.splitlines()) < 30
    assert "--set 'data.shape=[16,16,1]'" in text

    file = harness.new("digits.csv", 0, force=True, set={"data.shape": [16, 16, 1]})
    assert harness.describe(file).layers["type"][0] == "conv2d"


def test_a_wide_table_gets_a_short_file():
    random = np.random.RandomState(0)
    gappy = random.normal(size=(60, 100))
    gappy[0] = np.nan
    values = np.hstack([gappy, np.zeros((60, 100)), np.full((60, 100), np.nan)])
    file = harness.new(pd.DataFrame(values).add_prefix("x").assign(y=np.arange(60) % 2), "y")
    assert len(file.read_text().splitlines()) < 60
    assert "80 more columns" in file.read_text()
    assert "pixels" not in file.read_text()
    assert load_task(file).task.data.drop == [f"x{index}" for index in range(200, 300)]


def test_a_missing_category_is_explained():
    table = passengers()
    table.loc[:2, "deck"] = None
    text = harness.new(table, "saved").read_text()
    assert "'deck' has 3 categories; 3 row(s) have no value, and are put in no category" in text
