"""Tokens, sequences, plain text and columns of text, from a file to a model's arrays."""

from pathlib import Path

import numpy as np
import pytest

import harness
from harness.data.loading import load_examples
from harness.data.preparation import prepare
from harness.measure.options import parse_options
from harness.measure.workloads import task_workloads
from harness.task.files import default_tasks, load_task
from tests.making import dense, needs_data, write_task

POOL = {"type": "global_avg_pool"}
LSTM = {"type": "lstm", "units": 3}
WORDS = {"path": "a.csv", "test_path": "b.csv", "target": "y", "text": "note", "vocabulary": 4}


def embedding(tokens):
    return {"type": "embedding", "tokens": tokens, "units": 4}


def prepared(arrays, layers, **keys):
    task = load_task(write_task(Path(), "t", arrays, layers, **keys)).task
    return prepare(task, load_examples(task.data, Path(), offline=True), seed=0)


def both_parts(x, y):
    return {"x_train": x, "y_train": y, "x_test": x, "y_test": y}


def test_tokens_are_not_scaled():
    arrays = both_parts(np.array([[0.0, 4], [3, 1]]), [0, 1])
    data = prepared(arrays, [embedding(5), POOL, dense(2)], data={"scale": "standard"})
    assert data.x_train.dtype == np.int32
    assert data.x_train.tolist() == [[0, 4], [3, 1]]


@pytest.mark.parametrize(
    ("value", "reason"), [(5, "tokens 0 to 4"), (-1, "tokens 0 to 4"), (1.5, "whole numbers")]
)
def test_a_bad_token_is_refused_with_its_row(value, reason):
    arrays = {"x": np.array([[0, 4], [1, 1], [value, 1], [2, 2]]), "y": [0, 1, 0, 1]}
    with pytest.raises(harness.InputError, match=f"row 3 holds {value}, but .*{reason}"):
        prepared(arrays, [embedding(5), POOL, dense(2)])


@pytest.mark.parametrize(
    ("first", "shape"),
    [
        ([LSTM], (5, 3)),
        ([{"type": "layer_norm"}, dense(4), POOL], (5, 3)),
        ([{"type": "conv2d", "filters": 2, "kernel": 2}, POOL], (5, 3, 1)),
        ([{"type": "flatten"}], (5, 3, 1)),
    ],
)
def test_rows_of_two_axes_are_sequences_or_images_as_the_model_needs(first, shape):
    x = np.arange(30.0).reshape(2, 5, 3)
    data = prepared(both_parts(x, [0, 1]), [*first, dense(2)])
    assert data.x_train.shape[1:] == shape
    assert data.x_train.ravel().tolist() == list(range(30))


def test_a_sequence_has_a_target_at_each_position():
    x = np.zeros((2, 3, 4))
    y = np.arange(12.0).reshape(2, 3, 2)
    assert prepared(both_parts(x, y), [dense(2)], loss="mae").y_train.tolist() == y.tolist()
    labels = [[0, 1, 1], [1, 0, 0]]
    assert prepared(both_parts(x, labels), [dense(2)]).y_train.tolist() == labels
    with pytest.raises(harness.InputError, match=r"target has rows of 2×3, but .* 3×2"):
        prepared(both_parts(x, y.transpose(0, 2, 1)), [dense(2)], loss="mae")
    with pytest.raises(harness.InputError, match="needs 3 values in each row, but it has 1"):
        prepared(both_parts(x, [0, 1]), [dense(2)])


def test_plain_text_is_cut_into_windows_and_its_end_is_the_test_set():
    Path("a.txt").write_bytes(b"abcab\r\nca" + b"bbca")
    keys = {"path": "a.txt", "context": 3, "test_fraction": 0.3}
    data = prepared({}, [embedding(4), dense(4)], data=keys)
    assert data.encoding.classes == ["\n", "a", "b", "c"]
    assert data.x_train.tolist() == [[1, 2, 3], [1, 2, 0]]
    assert data.y_train.tolist() == [[2, 3, 1], [2, 0, 3]]
    assert (data.x_test.tolist(), data.y_test.tolist()) == ([[2, 2, 3]], [[2, 3, 1]])
    with pytest.raises(harness.InputError, match=r"4 different characters.*tokens = 4"):
        prepared({}, [embedding(3), dense(4)], data=keys)
    with pytest.raises(harness.InputError, match="test text has 4 characters"):
        prepared({}, [embedding(4), dense(4)], data={**keys, "context": 4})


@pytest.fixture
def notes():
    Path("a.csv").write_text('y,size,note\np,1,"Red, red blue!"\nq,3,blue RED\np,1,green\nq,3,\n')
    Path("b.csv").write_text("y,size,note\np,1,pink pink pink blue\nq,3,pink red\n")


def test_words_are_tokens_by_their_count_in_the_training_rows(notes):
    keys = {**WORDS, "context": 3, "drop": ["size"]}
    data = prepared({}, [embedding(4), LSTM, dense(2)], data=keys)
    assert data.x_train.tolist() == [[2, 2, 3], [0, 3, 2], [0, 0, 1], [0, 0, 0]]
    assert data.x_test.tolist() == [[1, 1, 1], [0, 1, 2]]


def test_words_beside_other_columns_are_unscaled_features(notes):
    data = prepared({}, [dense(2)], data={**WORDS, "scale": "standard"})
    assert data.encoding.columns[1].words == ["red", "blue", "green"]
    assert data.x_test.tolist() == [[-1, 0, 1, 0], [1, 1, 0, 0]]


@pytest.mark.parametrize(
    ("keys", "first", "message"),
    [
        ({"context": 3}, [embedding(4), POOL], "the table also has size"),
        ({"context": 3, "drop": ["size"]}, [embedding(3), POOL], "has only 3 tokens"),
        ({"drop": ["size"]}, [embedding(4), POOL], "data.context is missing"),
        ({"context": 3}, [], "must start with an embedding"),
        ({"vocabulary": None}, [], "go together"),
        ({"drop": ["note"]}, [], "which is dropped"),
    ],
)
def test_keys_for_text_must_suit_the_model(notes, keys, first, message):
    with pytest.raises(harness.InputError, match=message):
        prepared({}, [*first, dense(2)], data={**WORDS, **keys})


def test_three_tasks_run_only_by_name_or_with_all():
    six = {"iris", "diabetes", "digits", "mobile_price", "churn", "fashion_mnist"}
    assert set(default_tasks()) == six
    assert set(parse_options({"task": "all"}).task) == six | {"resnet", "shakespeare", "sms_spam"}


@needs_data
@pytest.mark.parametrize(
    ("task", "summary"),
    [
        ("shakespeare", "15,685 training rows and 1,742 test rows, each of 64 values"),
        ("sms_spam", "4,459 training rows and 1,115 test rows, each of 40 values"),
    ],
)
def test_the_built_in_texts_have_their_rows(task, summary):
    assert summary in str(harness.describe(task))


@needs_data
def test_quick_gives_the_transformer_few_steps():
    (workload,) = task_workloads(parse_options({"task": "shakespeare", "quick": True}))
    rows = len(workload.prepared(0, quick=True).x_train)
    assert workload.task.train.epochs * rows / workload.task.train.batch_size < 100
