import csv
import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import harness
from tests.making import EXAMPLE, ROOT, command, dense, needs_data, small_task, write_task

SAMPLES = ROOT / "tests" / "samples"


def test_no_epochs_saves_the_same_initial_weights_from_any_backend():
    layers = [{"type": "conv2d", "filters": 2, "kernel": 3}, {"type": "flatten"}, dense(3)]
    task = write_task(Path(), "images", {"x": np.ones((9, 4, 5, 1)), "y": np.arange(9) % 3}, layers)
    for backend in ("chainer", "jax"):
        harness.run(task, backend, epochs=0, save=backend)
    from_chainer = dict(np.load("chainer/weights.npz"))
    from_jax = dict(np.load("jax/weights.npz"))
    assert {key: value.shape for key, value in from_chainer.items()} == {
        "0.kernel": (3, 3, 1, 2),
        "0.bias": (2,),
        "2.kernel": (12, 3),
        "2.bias": (3,),
    }
    for key, tensor in from_chainer.items():
        assert np.array_equal(tensor, from_jax[key])
    with pytest.raises(harness.InputError, match="already holds a model"):
        harness.run(task, "jax", save="jax")


@needs_data
def test_the_churn_customer_stays_on_every_backend():
    harness.run("churn", "chainer", epochs=5, save="model")
    Path("customer.csv").write_text(
        "geography,CreditScore,Gender,Age,Tenure,Balance,"
        "NumOfProducts,HasCrCard,IsActiveMember,EstimatedSalary\n"
        "France,600,male,40,3,60000,2,1,1,50000\n"
    )
    answers = pd.concat(
        harness.predict("model", "customer.csv", backend=name)
        for name in (None, "keras", "torch", "jax", "sklearn")
    )
    assert set(answers["prediction"]) == {"0"}
    assert np.ptp(answers["probability_1"]) < 1e-5


def test_a_regression_with_two_outputs_is_answered_in_its_own_units():
    x = np.linspace(-1, 1, 200)[:, None]
    data = {"scale": "standard", "scale_target": "standard"}
    arrays = {"x": x, "y": x * [1000, -2] + [5000, 0]}
    task = write_task(Path(), "line", arrays, [dense(2)], data=data, loss="mse", epochs=30)
    (record,) = harness.run(task, "chainer", save="model")
    assert record.test_r2 > 0.999
    assert record.test_rmse < 1
    answers = harness.predict("model", np.array([[0.5]]))
    assert answers.to_numpy()[0] == pytest.approx([5500, -1], rel=1e-3)


def test_columns_match_by_name_and_an_unseen_category_is_reported():
    rows = pd.read_csv(SAMPLES / "rows.csv")
    expected = harness.predict(SAMPLES / "model-1", rows, backend=EXAMPLE)
    changed = rows.iloc[:, ::-1].rename(columns=str.upper)
    changed["SHAPE"] = ["star", *rows["shape"][1:].str.upper()]
    answers = harness.predict(SAMPLES / "model-1", changed, backend=EXAMPLE)
    assert answers[1:].equals(expected[1:])
    assert "'shape' has 'star' in 1 row(s)" in answers.attrs["notes"][0]
    with pytest.raises(harness.InputError, match="no column 'width'"):
        harness.predict(SAMPLES / "model-1", rows.drop(columns="width"), backend=EXAMPLE)


def test_a_class_name_never_becomes_a_formula():
    task = small_task()
    np.savez("small.npz", x=np.eye(6)[:, :4], y=["=a()", "+b", "@c"] * 2)
    harness.run(task, EXAMPLE, save="model")
    done = command("predict", "model", "small.npz", "--backend", EXAMPLE)
    _header, *rows = csv.reader(io.StringIO(done.stdout))
    assert len(rows) == 6
    assert {row[0] for row in rows} <= {"'=a()", "'+b", "'@c"}


def test_a_saved_model_cannot_name_code_to_run():
    harness.run(small_task(), EXAMPLE, save="model")
    file = Path("model/model.json")
    file.write_text(file.read_text().replace('"backend": null', f'"backend": "{EXAMPLE}"'))
    with pytest.raises(harness.InputError, match="--backend"):
        harness.predict("model", "small.npz")


def test_every_row_gets_its_answer_and_a_frame_keeps_its_index():
    Path("rows.csv").write_text("width,shape\ntbd,round\n,\n9,oval\n2,Total\n")
    assert len(harness.predict(SAMPLES / "model-1", "rows.csv", backend=EXAMPLE)) == 4
    frame = pd.read_csv(SAMPLES / "rows.csv").iloc[[9, 3]]
    assert harness.predict(SAMPLES / "model-1", frame, backend=EXAMPLE).index.tolist() == [9, 3]


def test_one_row_is_read_in_the_training_files_number_style():
    lines = [f"1.{100 + row * 20};{row},5;{'ab'[row % 2]}\n" for row in range(40)]
    Path("pay.csv").write_text("pay;rate;y\n" + "".join(lines))
    harness.run(harness.new("pay.csv", "y"), "chainer", epochs=1, save="model")
    Path("one.csv").write_text("pay;rate\n1.234;2\n")
    expected = harness.predict("model", pd.DataFrame({"pay": [1234], "rate": [2]}))
    assert harness.predict("model", "one.csv").equals(expected)
