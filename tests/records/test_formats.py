"""tests/samples holds one file of each released format.

They are never rewritten: every release must open them.
"""

import contextlib
import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import harness
from harness.task.files import load_task
from tests.making import EXAMPLE, ROOT, command, record, rows_of, store

SAMPLES = ROOT / "tests" / "samples"


def test_a_stored_record_opens_whole():
    stored = json.loads((SAMPLES / "record-1.json").read_text())
    (found,) = json.loads(harness.report(SAMPLES / "record-1.json", format="json"))
    assert {key: found[key] for key in stored} == stored


def test_a_stored_task_opens_and_trains_as_its_record_says():
    (stored,) = harness.load(SAMPLES / "record-1.json")
    (found,) = harness.run(SAMPLES / "task-1.toml", EXAMPLE)
    assert load_task(SAMPLES / "task-1.toml").task.name == "sample"
    assert found.data_fingerprint == stored.data_fingerprint
    assert found.test_loss == pytest.approx(stored.test_loss, rel=1e-4)


def test_a_stored_model_opens():
    answers = harness.predict(SAMPLES / "model-1", SAMPLES / "rows.csv", backend=EXAMPLE)
    pd.testing.assert_frame_equal(answers, pd.read_csv(SAMPLES / "answers-1.csv"), atol=1e-6)


def test_newer_formats_are_refused_by_name():
    Path("record.json").write_text('{"schema": 2}')
    with pytest.raises(harness.InputError, match="record schema 2"):
        harness.report("record.json")
    Path(shutil.copytree(SAMPLES / "model-1", "model"), "model.json").write_text('{"format": 2}')
    with pytest.raises(harness.InputError, match="model format 2"):
        harness.predict("model", SAMPLES / "rows.csv")


def test_a_damaged_record_is_named_and_the_others_render():
    (store("out", [record("a"), record("b")]) / "1.json").write_text('{"schema": 1, "ta')
    done = command("report", "out")
    assert "1.json is damaged" in done.stderr
    assert [row["backend"] for row in rows_of(done.stdout)] == ["a"]


def test_a_copy_of_a_record_counts_once():
    harness.report(store("out", [record("a"), record("b")]), out="out/all.json")
    assert len(harness.load("out")) == 2


LEAVES = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4)
VALUES = st.recursive(
    LEAVES,
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["data", "epoch", "test_loss"]), inner)
    ),
    max_leaves=5,
)


@settings(
    derandomize=True,
    max_examples=400,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
@given(st.dictionaries(st.sampled_from(sorted(record().to_dict())), VALUES, min_size=1, max_size=2))
def test_any_record_is_rendered_and_compared_or_clearly_refused(changes):
    folder = store("out", [record("a"), record("b", repeat=1)])
    (folder / "changed.json").write_text(json.dumps({**record("b").to_dict(), **changes}))
    loaded = harness.load(folder)
    assert len(loaded) + len(loaded.problems) == 3
    assert rows_of(harness.report(loaded, columns="all", target_accuracy=0.5))
    assert harness.report(loaded, format="csv").startswith("schema,task")
    with contextlib.suppress(harness.InputError):
        assert harness.compare(loaded, base="a", head="b").verdict in ("pass", "fail", "undecided")


@pytest.mark.parametrize(
    "text",
    ["denied: '/home/the user'", "-I/home/the user/inc/x", "at https://host/simple?key=user"],
)
def test_a_reason_keeps_no_home_and_no_query(text, monkeypatch):
    monkeypatch.setenv("HOME", "/home/the user")
    assert "user" not in record(reason=text).reason


@pytest.mark.parametrize(
    ("status", "verified", "proof_version", "expected"),
    [
        ("ok", True, 2, []),
        ("ok", False, 2, []),
        ("ok", False, None, []),
        ("ok", True, None, ["is_narrowly_verified"]),
        ("ok", None, 2, ["is_inconclusive"]),
        ("ok", None, None, ["is_unchecked"]),
        ("failed", None, 2, []),
        ("skipped", None, None, []),
    ],
)
def test_the_proofs_version_tells_its_outcomes_apart(status, verified, proof_version, expected):
    found = record(status=status, verified=verified, proof_version=proof_version)
    properties = ["is_narrowly_verified", "is_inconclusive", "is_unchecked"]
    assert [name for name in properties if getattr(found, name)] == expected


def test_a_released_record_keeps_its_verdict_as_the_narrower_checks():
    (stored,) = harness.load(SAMPLES / "record-1.json")
    assert stored.verified is True
    assert stored.is_narrowly_verified
