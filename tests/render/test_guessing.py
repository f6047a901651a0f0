"""What guessing scores, from a real training's record to the note under its table."""

from math import log, sqrt
from pathlib import Path

import numpy as np
import pytest

import harness
from harness import Results
from tests.making import ROOT, dense, record, write_task

OWN = {"data": {"path": "rows.csv"}}


def trained(y_train, y_test, outputs, loss, **data):
    """Train on a feature that says nothing, with the test rows given apart."""
    np.savez("test.npz", x=np.ones((len(y_test), 1)), y=y_test)
    arrays = {"x": np.ones((len(y_train), 1)), "y": y_train}
    data = {"test_path": "test.npz", **data}
    task = write_task(Path.cwd(), "own", arrays, [dense(outputs)], data=data, loss=loss)
    return harness.run(task, "sklearn", threads=1, verify=False)


def own(backend="a", **changes):
    fields = {"resolved_task": OWN, "guess_accuracy": 0.8, "guess_loss": 0.5}
    return record(backend, **fields | changes)


def table(*records):
    return harness.report(Results(records))


def test_the_commonest_class_is_the_training_rows():
    results = trained([0, 0, 0, 0, 0, 1, 1, 2], [0, 1, 1, 2], 3, "cross_entropy")
    assert results[0].guess_accuracy == 0.25
    assert results[0].guess_loss == pytest.approx(-(log(5 / 8) + 2 * log(2 / 8) + log(1 / 8)) / 4)
    assert "commonest class scores accuracy 0.2500 and loss 1.331" in harness.report(results)


def test_a_class_that_training_lacks_has_a_finite_loss():
    (found,) = trained([0, 0, 0, 1], [0, 2], 3, "cross_entropy")
    assert found.guess_loss == pytest.approx(-(log(3 / 4.5) + log(0.5 / 4.5)) / 2)


def test_one_yes_or_no_target():
    results = trained([1, 1, 1, 0], [1, 0, 0, 0], 1, "binary_cross_entropy")
    assert results[0].guess_accuracy == 0.25
    assert results[0].guess_loss == pytest.approx(-(log(0.75) + 3 * log(0.25)) / 4)
    assert "commonest class" in harness.report(results)


def test_several_yes_or_no_targets_are_guessed_one_by_one():
    results = trained([[1, 0], [1, 0], [1, 1], [0, 0]], [[1, 0], [1, 1]], 2, "binary_cross_entropy")
    assert results[0].guess_accuracy == 0.75
    assert results[0].guess_loss == pytest.approx(-(3 * log(0.75) + log(0.25)) / 4)
    assert "each target's commonest answer" in harness.report(results)


@pytest.mark.parametrize("scale", ["none", "standard"])
def test_the_mean_is_scored_in_the_targets_units(scale):
    results = trained([10.0, 20.0, 30.0, 40.0], [20.0, 40.0], 1, "mse", scale_target=scale)
    assert results[0].guess_rmse == pytest.approx(sqrt((5**2 + 15**2) / 2))
    assert results[0].guess_r2 == pytest.approx(1 - 125 / 100)
    assert "mean scores RMSE 11.2 and R² -0.2500 on the test rows." in harness.report(results)


@pytest.mark.parametrize(
    ("accuracy", "loss", "ending"),
    [
        (0.9, 0.25, "accuracy 0.8000 and loss 0.5000 on the test rows."),
        (0.8, 0.6, "The model is no better than guessing."),
        (0.9, 0.6, "The model is no better than guessing in loss."),
        (0.8, 0.4, "The model is no better than guessing in accuracy."),
        (0.801, 0.499, "barely better than guessing: its loss is lower by under 2%."),
    ],
)
def test_a_classifier_that_is_no_better_is_told_so(accuracy, loss, ending):
    assert table(own(test_accuracy=accuracy, test_loss=loss)).endswith(ending)


@pytest.mark.parametrize(("rmse", "r2", "is_told"), [(5, 0.75, False), (11, -0.21, True)])
def test_a_regression_that_is_no_better_is_told_so(rmse, r2, is_told):
    text = table(own(test_rmse=rmse, test_r2=r2, guess_rmse=10, guess_r2=0))
    assert ("The model is no better than guessing." in text) == is_told


def test_the_note_names_the_backend_or_setting_that_falls_short():
    useless = {"test_accuracy": 0.7, "test_loss": 0.9}
    assert "The model from b (tuned) is no better" in table(own(), own("b", **useless))
    sweep = [own(settings={"n": 1}), own(settings={"n": 2})]
    assert table(*sweep).count("guessing") == 1
    last_note = table(*sweep, own(settings={"n": 3}, **useless)).splitlines()[-1]
    assert last_note.startswith("- demo, n=3: ")
    assert last_note.endswith("no better than guessing.")


def test_built_in_data_mismatches_and_released_records_have_no_note():
    assert "guessing" not in table(own(resolved_task={"data": {"dataset": "iris"}}))
    assert "guessing" not in table(own(verified=False))
    assert "guessing" not in harness.report(ROOT / "tests" / "samples" / "record-1.json")
