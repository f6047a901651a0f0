import numpy as np
import pandas as pd
import pytest
from sklearn.neural_network import MLPRegressor

import harness
from harness.authoring.trial import Candidate, Trial
from harness.data.loading import load_examples
from harness.data.preparation import prepare
from harness.task.files import load_task


def table(x, y):
    return pd.DataFrame(x).add_prefix("x").assign(y=y)


def entropy(share):
    return -share * np.log(share) - (1 - share) * np.log(1 - share)


def train(file):
    return harness.run(file, "sklearn", threads=1)[0]


def test_a_noisy_table_is_learnt_about_as_well_as_it_can_be():
    random = np.random.RandomState(0)
    x = random.normal(size=(3_000, 30))
    chance = 1 / (1 + np.exp(2.2 - x[:, 0] - x[:, 1]))
    y = (random.uniform(size=3_000) < chance).astype(int)
    loss = train(harness.new(table(x, y), "y")).test_loss
    assert loss < 1.1 * entropy(chance).mean() < entropy(y.mean())


def test_pure_noise_in_classes_scores_what_guessing_does():
    random = np.random.RandomState(0)
    y = random.permutation([1] * 110 + [0] * 890)
    file = harness.new(table(random.normal(size=(1_000, 30)), y), "y")
    assert "clearly beat guessing" in file.read_text()
    assert train(file).test_loss < 1.01 * entropy(0.11)


def test_pure_noise_in_amounts_scores_what_guessing_does():
    random = np.random.RandomState(0)
    noise = table(random.normal(size=(1_000, 100)), random.normal(size=1_000))
    assert train(harness.new(noise, "y")).test_r2 > -0.02


def test_what_no_line_can_fit_gets_hidden_layers():
    random = np.random.RandomState(0)
    x = random.normal(size=(1_500, 4))
    y = x[:, 0] * x[:, 1] + 0.3 * random.normal(size=1_500)
    file = harness.new(table(x, y), "y")
    assert "WARNING" not in file.read_text()
    assert train(file).test_r2 > 0.85  # the noise leaves 0.92


def test_the_choice_is_repeatable_and_blind_to_the_test_rows():
    random = np.random.RandomState(0)
    x = random.normal(size=(300, 3))
    rows = table(x, x[:, 0] + random.normal(size=300))
    file = harness.new(rows, "y")
    text = file.read_text()
    task = load_task(file).task
    prepared = prepare(task, load_examples(task.data, file.parent, offline=True), seed=0)
    test_targets = prepared.encoding.target_scaling.undo(prepared.y_test)
    test_rows = np.abs(rows["y"].to_numpy() - test_targets).argmin(axis=1)

    rows.loc[test_rows, ["x0", "y"]] *= -3
    assert harness.new(rows, "y", force=True).read_text() == text
    rows.loc[rows.index.difference(test_rows)[:30], "y"] *= -3
    assert harness.new(rows, "y", force=True).read_text() != text


@pytest.mark.parametrize("rows", [2, 5, 13])
def test_a_tiny_table_gets_a_task(rows):
    x = np.random.RandomState(0).normal(size=(rows, 2))
    file = harness.new(table(x, x[:, 0]), "y", kind="regression")
    assert load_task(file).task.train.epochs > 0


def test_several_yes_or_no_targets_are_tried_together():
    x = np.random.RandomState(0).normal(size=(200, 3))
    file = harness.new((x, (x[:, :2] > 0).astype(int)))
    assert train(file).test_accuracy > 0.9


def test_numbers_too_large_to_train_on_ask_for_scaling():
    x = np.random.RandomState(0).normal(size=(100, 2))
    with pytest.raises(harness.InputError, match="overflowed"):
        harness.new(table(x * 1e30, x[:, 0]), "y", set={"data.scale": "none"})


def test_ctrl_c_ends_the_trial(monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(MLPRegressor, "_backprop", interrupt)
    x = np.ones((20, 1), np.float32)
    with pytest.raises(KeyboardInterrupt):
        Trial(x, x, "mse", outputs=1, batch_size=4).run(Candidate((), "relu", 0.01))
