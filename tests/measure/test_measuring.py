import getpass
import json
import os
from pathlib import Path

import pytest

import harness
from harness.measure.options import Options
from harness.measure.plan import make_plan
from tests.making import EXAMPLE, plugin, rows_of, small_task

NOTES_ITS_PROCESS = """
def load(self, weights):
    super().load(weights)
    self.techniques = [str(os.getppid()), *map(str, os.sched_getaffinity(0))]
"""
two_cores = pytest.mark.skipif(
    len(getattr(os, "sched_getaffinity", lambda _: ())(0)) < 2, reason="needs two cores to pin"
)


def test_the_clock_waits_for_the_framework_and_leaves_out_evaluation():
    # The worker's clock is replaced by one that only these two methods move.
    body = """
    now = [0.0]
    time.perf_counter = lambda now=now: now[0]

    def wait(self):
        self.now[0] += 2

    def outputs(self, x):
        self.now[0] += 100
        return super().outputs(x)
    """
    (record,) = harness.run(small_task(epochs=3), plugin(body=body))
    assert (record.epoch_seconds, record.train_seconds, record.step_us) == (
        [2, 2, 2],
        6,
        pytest.approx(2e6 / 6),
    )


def test_each_epoch_has_its_own_order_and_every_backend_gets_the_same():
    body = "def step(self, x, y):\n    self.techniques.append(str(x.sum()))\n    return 0.0"
    one, two = harness.matrix(
        small_task(), [plugin("one", body), plugin("two", body)], verify=False
    )
    assert one.techniques == two.techniques and len(set(one.techniques)) == 12


def test_repeats_are_interleaved_in_a_shuffled_order():
    rounds = make_plan(
        Options(task=[small_task()], backend=[plugin(name) for name in "abc"], repeats=8)
    ).rounds()
    assert [{cell.repeat for cell in cells} for cells in rounds] == [
        {repeat} for repeat in range(8)
    ]
    assert len({tuple(cell.plugin.name for cell in cells) for cells in rounds}) > 2


@two_cores
def test_repeats_count_seeds_up_in_processes_of_their_own():
    results = harness.run(
        small_task(),
        plugin(body=NOTES_ITS_PROCESS, manifest="fork = true"),
        seed=5,
        repeats=2,
        threads=1,
    )
    assert results.to_frame()["seed"].tolist() == [5, 6]
    assert len({record.techniques[0] for record in results}) == 2
    assert [len(record.techniques[1:]) for record in results] == [1, 1]


@two_cores
def test_jobs_run_on_their_own_cores_and_are_never_compared_with_solo_runs():
    task, backend = small_task(), plugin(body=NOTES_ITS_PROCESS)
    crowded = harness.matrix(task, backend, jobs=2, repeats=4, threads=1)
    assert len({tuple(record.techniques[1:]) for record in crowded}) == 2
    assert "2 jobs at once" in harness.report(crowded)
    with pytest.raises(harness.InputError, match="jobs was 1 and is 2"):
        harness.compare(harness.matrix(task, backend, threads=1), crowded)


def test_a_sweep_has_a_row_for_each_value():
    results = harness.matrix(small_task(), EXAMPLE, set={"train.batch_size": [12, 4]}, latency=True)
    rows = rows_of(harness.report(results, columns="latency"))
    assert [row["setting"] for row in rows] == ["train.batch_size=4", "train.batch_size=12"]
    assert sorted(record.steps_per_epoch for record in results) == [2, 6]
    assert all(0 < record.latency_us <= record.latency_p99_us for record in results)


def test_records_hold_no_path_and_no_secret():
    task, leaky = (
        small_task(),
        plugin(
            "leaky",
            "def train(self, epochs):\n    raise OSError(f'{__file__} via https://me:hunter2@host/x')",
        ),
    )
    results = harness.matrix(
        task, [leaky, plugin()], set={"data.path": str(task.with_suffix(".npz"))}
    )
    text = "".join(file.read_text() for file in results.folder.glob("[!.]*.*"))
    assert json.dumps("failed") in text
    assert not [
        word for word in (str(Path.cwd()), "hunter2", f"/{getpass.getuser()}/") if word in text
    ]


def with_clock(name, seconds):
    """A backend whose every epoch takes just so long, by its own clock."""
    return plugin(
        name,
        f"now = [0.0]\ntime.perf_counter = lambda now=now: now[0]\ndef wait(self):\n    self.now[0] += {seconds}",
    )


@pytest.mark.parametrize(("seconds", "verdict"), [(1.1, "fail"), (1.01, "pass")])
def test_the_gate_stops_once_it_can_decide(seconds, verdict):
    comparison = harness.gate(
        small_task(), with_clock("base", 1), with_clock("head", seconds), out="out"
    )
    assert (comparison.verdict, comparison.cells[0].interleaved, len(harness.load("out"))) == (
        verdict,
        True,
        8,
    )


def test_the_gate_is_undecided_when_its_budget_ends():
    assert harness.gate(small_task(), EXAMPLE, EXAMPLE, budget=0.001).verdict == "undecided"


def test_the_gate_fails_a_head_that_crashes():
    assert (
        harness.gate(
            small_task(), EXAMPLE, plugin(body="def train(self, epochs):\n    1 / 0")
        ).verdict
        == "fail"
    )


def test_the_gate_never_passes_a_task_that_did_not_run():
    with pytest.raises(harness.MeasurementError, match="diabetes has no result"):
        harness.gate([small_task(), "diabetes"], EXAMPLE, EXAMPLE)
