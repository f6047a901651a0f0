import json

import numpy as np
import pytest

import harness
from harness import Results
from tests.making import command, record, rows_of, store


def runs(backend="a", seconds=1.0, run_id="base", repeats=10, spread=0.03, **changes):
    """Repeats whose times vary a little, in a way that is fixed for each backend and run."""
    random = np.random.RandomState(list(f"{backend}{run_id}".encode()))
    jitter = np.exp(random.normal(0, spread, repeats))
    return Results(
        record(backend, seconds * factor, repeat, run_id=run_id, **changes)
        for repeat, factor in enumerate(jitter)
    )


@pytest.mark.parametrize(
    ("changes", "code"),
    [({"seconds": 1.1}, 0), ({"seconds": 1.5}, 1), ({"repeats": 1}, 4), ({"threads": 1}, 2)],
)
def test_the_exit_code_gives_the_verdict(changes, code):
    done = command("compare", store("base", runs()), store("head", runs(run_id="head", **changes)))
    assert done.returncode == code
    if code == 2:
        assert "threads was 2 and is 1" in done.stderr
    else:
        assert "25%" in done.stdout
        assert len(rows_of(done.stdout)) == 1


@pytest.mark.parametrize(
    ("changes", "verdict"),
    [
        ({}, "pass"),
        ({"seconds": 0.5, "test_accuracy": 0.95, "test_loss": 0.1}, "pass"),
        ({"test_accuracy": 0.85}, "fail"),
        ({"test_loss": 0.3}, "fail"),
        ({"peak_memory_mb": 130.0}, "fail"),
        ({"verified": False}, "fail"),
        ({"status": "failed"}, "fail"),
        ({"status": "skipped", "data_fingerprint": None}, "fail"),
        ({"task": "other"}, "fail"),
        ({"epoch_seconds": []}, "fail"),
    ],
)
def test_each_measure_is_judged_and_a_lost_cell_never_passes(changes, verdict):
    assert harness.compare(runs(), runs(run_id="head", **changes)).verdict == verdict


def test_one_failed_or_damaged_repeat_fails_the_head():
    with_failure = Results([*runs(run_id="head"), record(status="failed")])
    assert harness.compare(runs(), with_failure).verdict == "fail"
    (store("head", runs(run_id="head")) / "3.json").write_text("{")
    assert harness.compare(runs(), "head").verdict == "fail"


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"data_fingerprint": "xyz"}, "data was abc and is xyz"),
        (
            {"resolved_task": {"train": {"epochs": 5, "batch_size": 10}}},
            "train.epochs was 4 and is 5",
        ),
        (
            {"machine": {"cpu": "Other", "cores": 2, "memory_gb": 8, "system": "Linux"}},
            "hardware was Chip",
        ),
    ],
)
def test_unlike_work_is_refused_by_name(changes, message):
    with pytest.raises(harness.InputError, match=message):
        harness.compare(runs(), runs(run_id="head", **changes))


def test_interleaved_backends_are_held_to_five_percent():
    both = Results([*runs("a"), *runs("b", 1.1)])
    assert harness.compare(both, base="a", head="b").verdict == "fail"
    assert harness.compare(both, base="a", head="b", threshold="20%").verdict == "pass"
    done = command("compare", store("both", both), "--base", "b", "--head", "a", "--json")
    assert {row["verdict"] for row in json.loads(done.stdout)} == {"pass"}


def test_too_little_evidence_names_the_repeats_that_would_do():
    def comparison(repeats):
        bases = [record("a", 1, repeat) for repeat in range(repeats)]
        heads = [record("b", 1 / 1.1 if repeat % 2 else 1.1, repeat) for repeat in range(repeats)]
        return harness.compare(Results(bases + heads), base="a", head="b")

    assert comparison(4).verdict == "undecided"
    assert 4 < comparison(4).repeats_needed <= 10
    assert comparison(10).verdict == "pass"


def test_more_cells_widen_each_interval():
    def upper_bound(tasks):
        base = Results()
        head = Results()
        for task in range(tasks):
            base += runs(run_id="b", task=str(task))
            head += runs(run_id="h", task=str(task))
        return harness.compare(base, head).cells[0].checks[0].harm.high

    assert upper_bound(10) > upper_bound(1)


def test_one_seed_that_collapses_is_not_trimmed_away():
    head = Results(
        [*runs(run_id="head", repeats=5), record(repeat=5, run_id="head", test_accuracy=0.33)]
    )
    assert harness.compare(runs(repeats=6), head).verdict == "undecided"


def test_a_given_accuracy_threshold_holds_below_one_test_row():
    base = runs(test_rows=20)
    head = runs(run_id="head", test_rows=20, test_accuracy=0.87)
    assert harness.compare(base, head).verdict == "pass"
    assert harness.compare(base, head, accuracy_threshold=0.01).verdict == "fail"


def test_a_backend_is_never_compared_with_itself_by_two_paths():
    with pytest.raises(harness.InputError, match="both mean 'a'"):
        harness.compare(runs(), base="old/a", head="new/a")


def test_cells_of_a_resumed_attempt_count_as_measured_apart():
    both = Results([*runs("a"), *runs("b", 1.1, sitting="later")])
    assert not harness.compare(both, base="a", head="b").cells[0].interleaved


def test_unlike_work_is_refused_in_a_sweep_whose_first_value_failed():
    base = Results([record(status="failed", settings={"n": 1}), *runs(settings={"n": 2})])
    head = Results([*runs(settings={"n": 1}, threads=1), *runs(settings={"n": 2}, threads=1)])
    with pytest.raises(harness.InputError, match="threads was 2"):
        harness.compare(base, head)
