import re

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets

import harness
from harness.authoring.leaks import leak_notes
from harness.data.examples import Examples
from harness.task.files import load_task

ROWS = 1_000


def features():
    random = np.random.RandomState(0)
    return pd.DataFrame(random.lognormal(3, 0.5, (ROWS, 12)), columns=list("abcdefghijkl"))


def noise():
    return np.random.RandomState(1).normal(size=ROWS)


def named(x, y, is_regression):
    """The columns of each warning."""
    notes = leak_notes(Examples(x, pd.DataFrame({"y": y})), is_regression)
    return [re.findall(r"'(.+?)'", note)[1:] for note in notes]


def test_a_total_that_includes_the_target_is_named_and_kept():
    rides = features().rename(columns={"a": "bus", "b": "rail"})
    rides["total"] = rides["bus"] + rides["rail"]
    file = harness.new(rides, "rail")
    assert "'rail' follows from 'bus' and 'total'." in file.read_text()
    assert load_task(file).task.data.drop == []


@pytest.mark.parametrize(
    ("formula", "columns"),
    [
        ("1.8 * c + 32", "c"),
        ("log(c)", "c"),
        ("a + b - 2 * e + k", "abek"),
        ("b * d", "bd"),
        ("b / d ** 2", "bd"),
    ],
)
def test_an_amount_that_follows_from_columns_names_just_those(formula, columns):
    x = features()
    assert named(x, x.eval(formula), True) == [list(columns)]


def test_blanks_do_not_hide_a_sum():
    x = features()
    y = x["a"] + x["b"]
    x.loc[:150, "a"] = np.nan
    x.loc[200:, "c"] = np.nan
    assert named(x, y, True) == [["a", "b"]]


def test_each_column_that_gives_the_class_away_is_named():
    left = noise() > 0.8
    x = features()
    x["status"] = pd.Categorical(np.where(left, "closed", np.where(x["a"] > 20, "busy", "idle")))
    x["day left"] = x["b"].sample(frac=1, random_state=0).to_numpy()
    x["day left"] = x["day left"].where(left)
    assert sorted(named(x, left, False)) == [["day left"], ["status"]]


@pytest.mark.parametrize("formula", ["a > f", "(a > 15) & (f > 18)"])
def test_a_class_that_follows_from_two_columns_names_both(formula):
    x = features().round()
    x = x[x["a"] != x["f"]]
    assert named(x, x.eval(formula), False) == [["a", "f"]]


@pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer", "digits"])
def test_an_easy_table_gets_no_warning(name):
    x, y = getattr(datasets, f"load_{name}")(return_X_y=True, as_frame=True)
    assert named(x, y, False) == []


def test_a_strong_feature_is_no_leak():
    x = features()
    assert named(x, x["a"] + 0.1 * x["a"].std() * noise(), True) == []


def test_repeated_rows_and_shared_outliers_are_no_leak():
    x = features()
    y = pd.Series(noise())
    copies = np.tile(np.arange(100), 10)
    assert named(x.iloc[copies], y.iloc[copies], True) == []
    x.loc[:9, "a"] = 1e4
    y[:10] = 1e3
    assert named(x, y, True) == []
