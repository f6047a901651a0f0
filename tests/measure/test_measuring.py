import getpass
import json
import os
from pathlib import Path

import pytest

import harness
from harness.measure.options import Options
from harness.measure.plan import make_plan
from tests.making import EXAMPLE, plugin, rows_of, small_task

# Reports its parent process and then its cores, through the record's `techniques`.
NOTES_ITS_PROCESS = """
def load(self, weights):
    super().load(weights)
    self.techniques = [str(os.getppid()), *map(str, os.sched_getaffinity(0))]
"""
CAN_PIN_TWO_CORES = hasattr(os, "sched_getaffinity") and len(os.sched_getaffinity(0)) >= 2
two_cores = pytest.mark.skipif(not CAN_PIN_TWO_CORES, reason="needs two cores to pin")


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
    assert record.epoch_seconds == [2, 2, 2]
    assert record.train_seconds == 6
    assert record.step_us == pytest.approx(2e6 / 6)


def test_each_epoch_has_its_own_order_and_every_backend_gets_the_same():
    body = "def step(self, x, y):\n    self.techniques.append(str(x.sum()))\n    return 0.0"
    one, two = harness.matrix(
        small_task(), [plugin("one", body), plugin("two", body)], verify=False
    )
    assert one.techniques == two.techniques
    assert len(set(one.techniques)) == 12


def test_repeats_are_interleaved_in_a_shuffled_order():
    backends = [plugin(name) for name in "abc"]
    rounds = make_plan(Options(task=[small_task()], backend=backends, repeats=8)).rounds()
    assert len(rounds) == 8
    orders = set()
    for repeat, cells in enumerate(rounds):
        assert {cell.repeat for cell in cells} == {repeat}
        orders.add(tuple(cell.plugin.name for cell in cells))
    assert len(orders) > 2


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
    task = small_task()
    backend = plugin(body=NOTES_ITS_PROCESS)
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
    task = small_task()
    body = """
    def train(self, epochs):
        raise OSError(f"{__file__} via https://me:hunter2@host/x")
    """
    backends = [plugin("leaky", body), plugin()]
    results = harness.matrix(task, backends, set={"data.path": str(task.with_suffix(".npz"))})
    text = "".join(file.read_text() for file in results.folder.glob("[!.]*.*"))
    assert json.dumps("failed") in text
    for secret in (str(Path.cwd()), "hunter2", f"/{getpass.getuser()}/"):
        assert secret not in text


def with_clock(name, seconds):
    """Write a backend with a fake clock, by which every epoch takes exactly this long."""
    body = f"""
    now = [0.0]
    time.perf_counter = lambda now=now: now[0]

    def wait(self):
        self.now[0] += {seconds}
    """
    return plugin(name, body)


@pytest.mark.parametrize(("seconds", "verdict"), [(1.1, "fail"), (1.01, "pass")])
def test_the_gate_stops_once_it_can_decide(seconds, verdict):
    base = with_clock("base", 1)
    head = with_clock("head", seconds)
    comparison = harness.gate(small_task(), base, head, out="out")
    assert comparison.verdict == verdict
    assert comparison.cells[0].interleaved is True
    assert len(harness.load("out")) == 8


def test_the_gate_is_undecided_when_its_budget_ends():
    assert harness.gate(small_task(), EXAMPLE, EXAMPLE, budget=0.001).verdict == "undecided"


def test_the_gate_fails_a_head_that_crashes():
    crashing = plugin(body="def train(self, epochs):\n    1 / 0")
    assert harness.gate(small_task(), EXAMPLE, crashing).verdict == "fail"


def test_the_gate_never_passes_a_task_that_did_not_run():
    with pytest.raises(harness.MeasurementError, match="diabetes has no result"):
        harness.gate([small_task(), "diabetes"], EXAMPLE, EXAMPLE)
