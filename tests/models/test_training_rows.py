"""`predict` must read the top of the training file as training did."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import harness
from harness.data.loading import load_examples
from harness.data.preparation import prepare
from harness.models.predicting import read_new_rows
from harness.models.saving import SavedModel
from harness.task.files import load_task
from tests.making import dense, write_task


def fitted(content, **keys):
    """The description of a model for this file, and the file's examples."""
    Path("all.csv").write_text(content, keys.get("encoding", "utf-8"))
    data = {"path": "all.csv", "target": "y", **keys}
    task = load_task(write_task(Path(), "t", {}, [dense(2)], data=data)).task
    examples = load_examples(task.data, Path(), offline=True)
    encoding = prepare(task, examples, seed=0).encoding
    return SavedModel(backend=None, task=task, encoding=encoding), examples


def lines(template):
    """500 rows. `rare` is empty in all but a few of them, far from the top."""
    rows = []
    for row in range(500):
        rare = str(row) if row % 100 == 99 else ""
        rows.append(template.format(y="ab"[row % 2], n=row % 7, rare=rare) + "\n")
    return "".join(rows)


# Each file with its task's keys, and the number of lines above its rows.
FILES = {
    "nearly empty": ("y,n,r\n" + lines("{y},{n},{rare}"), {}, 1),
    "nearly empty and unnamed": ("y,text,,\n" + lines("{y},so so,{rare},{rare}"), {"drop": [1]}, 1),
    "nearly empty text": ("y,n,r\n" + lines("{y},{n},{rare}"), {"categories": ["r"]}, 1),
    "nearly empty, no header": (lines("{y},{n},{rare},1{n}"), {"target": 0}, 0),
    "trailing separator, no header": (lines("{y},{n},{rare},"), {"target": 0}, 0),
    "commas in text": (lines("{y}\tone, two, {n}, four"), {"target": 0, "separator": "\t"}, 0),
    "an unusual separator": ("y:n\n" + lines("{y}:{n}"), {"separator": ":"}, 1),
    "numbers as names": ("1,40,41\n" + lines("{y},{n},4{n}"), {"target": 0, "header": True}, 1),
    "another encoding": ("y,вес\n" + lines("{y},{n}"), {"encoding": "cp1251"}, 1),
}


@pytest.mark.parametrize("count", [1, 2, 5])
@pytest.mark.parametrize("name", FILES)
def test_the_first_rows_get_the_features_that_they_had_in_training(name, count):
    content, keys, lines_above = FILES[name]
    saved, examples = fitted(content, **keys)
    top = Path("all.csv").read_bytes().splitlines(keepends=True)[: lines_above + count]
    Path("top.csv").write_bytes(b"".join(top))
    features = saved.encoding.features(read_new_rows(saved, ["top.csv"], {}).rows)
    np.testing.assert_array_equal(features, saved.encoding.features(examples.x[:count]))


@pytest.mark.parametrize(
    ("trained_on", "cell", "value"),
    [
        (["800", "3M"], "2M", 2e6),
        (["300K", "295K"], "280K", 280),
        (["5kg", "6kg"], "7", 7),
        (["5kg", "6kg"], "300g", np.nan),
    ],
)
def test_one_row_is_read_in_the_units_of_training(trained_on, cell, value):
    saved, _ = fitted("n,y\n" + f"{trained_on[0]},a\n{trained_on[1]},b\n" * 10)
    new_rows = read_new_rows(saved, [pd.DataFrame({"n": [cell]})], {})
    np.testing.assert_array_equal(new_rows.rows["n"], [value])


def test_a_file_that_lacks_a_column_is_still_refused():
    saved, _ = fitted("y,n,r\n" + lines("{y},{n},{rare}"))
    Path("top.csv").write_text("y;n\na;1\n")
    with pytest.raises(harness.InputError, match="no column 'r'"):
        read_new_rows(saved, ["top.csv"], {})
