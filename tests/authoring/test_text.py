"""`new` on tables with free text, and `predict` on raw text."""

import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import harness
from harness.data.datasets import SMS_SPAM
from harness.data.downloads import local_copy
from tests.making import dense, needs_data, write_task

EMBEDDING = {"type": "embedding", "tokens": 3, "units": 8}
ADAM = {"type": "adam", "learning_rate": 0.1}


def reviews(rows=150):
    """A table whose `mood` shows in its text alone, and whose `kind` in its `size` alone."""
    random = np.random.RandomState(0)
    mood = random.choice(["good", "bad"], rows)
    size = random.standard_normal(rows)
    filler = random.choice([f"word{index}" for index in range(12)], (rows, 4))
    text = [f"{' '.join(words)}, so {end}" for words, end in zip(filler, mood, strict=True)]
    kind = np.where(size + random.standard_normal(rows) / 2 > 0, "large", "small")
    return pd.DataFrame({"review": text, "size": size, "mood": mood, "kind": kind})


def written(task):
    return tomllib.loads(task.read_text())


def test_text_beside_other_columns_is_used_where_it_helps():
    task = harness.new(reviews().drop(columns="kind"), "mood")
    assert written(task)["data"]["text"] == "review"
    harness.run(task, "sklearn", save="model", verify=False)
    rows = pd.DataFrame({"size": [0, 0], "review": ["So GOOD!", "so bad, and unheard of"]})
    assert harness.predict("model", rows)["prediction"].tolist() == ["good", "bad"]


def test_text_that_does_not_help_is_dropped_unless_it_is_named():
    table = reviews().drop(columns="mood")
    data = written(harness.new(table, "kind"))["data"]
    assert data["drop"] == ["review"] and "text" not in data
    data = written(harness.new(table, "kind", force=True, set={"data.text": "review"}))["data"]
    assert data["vocabulary"] == 15 and "drop" not in data


def test_text_beside_useless_columns_goes_through_an_embedding():
    task = written(harness.new(reviews()[["review", "mood"]].assign(id=range(150)), "mood"))
    assert (task["data"]["drop"], task["data"]["context"]) == (["id"], 6)
    assert task["model"]["layers"][0] == {"type": "embedding", "tokens": 17, "units": 32}


@needs_data
def test_spam_is_told_from_raw_text():
    file = local_copy(SMS_SPAM)
    task = harness.new(file, 0)
    (record,) = harness.run(task, "chainer", save="model", verify=False, threads=1)
    assert record.test_accuracy >= 0.97
    texts = ["WINNER! Claim your free prize now, txt WIN to 80086", "Ok, see you at home later"]
    Path("lines.txt").write_text("\n".join(texts))
    Path("bare.tsv").write_text("\n".join(texts))
    for rows in (texts, "lines.txt", "bare.tsv"):
        assert harness.predict("model", rows)["prediction"].tolist() == ["spam", "ham"]


def test_a_model_of_characters_answers_with_the_next_one():
    Path("a.txt").write_text("abc" * 100)
    data = {"path": "a.txt", "context": 4}
    task = write_task(Path(), "t", {}, [EMBEDDING, dense(3)], data=data, optimizer=ADAM)
    (record,) = harness.run(task, "chainer", save="model", verify=False, threads=1)
    assert record.test_accuracy == 1
    assert np.sum(record.confusion) == 4 * record.test_rows
    assert record.guess_loss == pytest.approx(np.log(3), rel=0.01)
    assert "Confusion matrix" in harness.report(harness.Results([record]), format="html")
    answers = harness.predict("model", ["a", "ab", "abcabc"])
    assert answers["prediction"].tolist() == ["b", "c", "a"]
    with pytest.raises(harness.InputError, match="text 2 holds 'z'"):
        harness.predict("model", ["a", "az"])

    Path("a.txt").write_text("xyz" * 100)
    with pytest.raises(harness.InputError, match="other words or characters"):
        harness.describe(task, set={"model.weights": "model"})


def test_a_model_of_tokens_answers_for_each_position():
    x = np.random.RandomState(0).randint(3, size=(80, 2))
    task = write_task(Path(), "t", {"x": x, "y": 2 - x}, [EMBEDDING, dense(3)], optimizer=ADAM)
    harness.run(task, "chainer", save="model", verify=False, threads=1)
    answers = harness.predict("model", np.array([[0, 1], [2, 2]]))
    found = answers[["row", "position", "prediction"]].to_numpy().tolist()
    assert found == [[0, 0, "2"], [0, 1, "1"], [1, 0, "0"], [1, 1, "0"]]
    with pytest.raises(harness.InputError, match="row 1 holds 3"):
        harness.predict("model", np.array([[0, 3]]))
