"""Conditions that other people's machines and backends bring."""

import json
import os
import subprocess
import sys
from pathlib import Path

import distributed
import pytest

import harness
from harness.worker.resources import peak_memory_mb
from tests.making import EXAMPLE, plugin, small_task

VARIABLES = ("MALLOC_TRIM_THRESHOLD_", "PYTHONHASHSEED", "OMP_NUM_THREADS", "MKL_NUM_THREADS")
NOTES_ITS_VARIABLES = f"""
def load(self, weights):
    super().load(weights)
    self.techniques = [os.environ.get(name, "unset") for name in {VARIABLES}]
"""


def test_a_cell_on_an_ordinary_dask_worker_has_the_variables_that_it_has_here(monkeypatch):
    for name in (*VARIABLES, "OPENBLAS_NUM_THREADS"):
        # Setting each first has it restored afterwards, since Dask changes this process's too.
        monkeypatch.setenv(name, "")
        monkeypatch.delenv(name)
    task = small_task()
    backend = plugin(body=NOTES_ITS_VARIABLES)

    def variables(cluster=None):
        return harness.run(task, backend, cluster=cluster, verify=False)[0].techniques

    here = variables()
    assert here[:2] == ["unset", "unset"]
    settings = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with distributed.LocalCluster(n_workers=1, processes=True, **settings) as cluster:
        assert os.environ["MALLOC_TRIM_THRESHOLD_"] == "65536"
        assert variables(cluster.scheduler_address) == here
        assert variables() == here
        monkeypatch.setenv("PYTHONHASHSEED", "7")
        assert variables(cluster.scheduler_address)[:2] == ["unset", "7"]


def test_a_full_build_stands_in_for_a_cpu_one(monkeypatch):
    info = Path("site/harness_test_toy-3.1.dist-info").absolute()
    info.mkdir(parents=True)
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: harness-test-toy\nVersion: 3.1\n")
    monkeypatch.syspath_prepend(info.parent)
    monkeypatch.setenv("PYTHONPATH", str(info.parent), prepend=os.pathsep)
    backend = plugin(manifest='requirements = ["harness-test-toy-cpu"]')
    results = harness.run(small_task(), backend, offline=True, verify=False)
    assert results[0].backend_version == "3.1"
    assert results[0].versions["harness-test-toy"] == "3.1"
    assert len(harness.matrix(resume=results.folder)) == 1


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has /proc/self/status")
@pytest.mark.parametrize(
    ("status", "megabytes"), [(b"VmRSS:\t1024 kB\n", None), (b"VmHWM:\t  3072 kB\n", 3)]
)
def test_peak_memory_is_unknown_where_the_system_leaves_it_out(monkeypatch, status, megabytes):
    with monkeypatch.context() as patch:
        patch.setattr(Path, "read_bytes", lambda path: status)
        assert peak_memory_mb() == megabytes


@pytest.mark.parametrize(
    ("loss", "reason"),
    [
        ("[0.5] * 3", "epochs.end() was given 3 losses for an epoch of 6 batches"),
        ("[0.5] * 7", "epochs.end() was given 7 losses for an epoch of 6 batches"),
        ("np.ones(6)", "epochs.end() takes a number, or a list"),
        ("[None] * 6", "epochs.end() takes a number, or a list"),
    ],
)
def test_wrong_losses_get_a_message(loss, reason):
    body = f"def train(self, epochs):\n    epochs.end({loss})"
    (record,) = harness.run(small_task(), plugin(body=body))
    assert record.status == "failed"
    assert record.reason.startswith(reason)


def test_a_gpu_run_takes_the_requirements_for_its_device(monkeypatch):
    monkeypatch.setattr("harness.launch.devices.gpu_names", lambda: ["a GPU"])
    manifest = """
    devices = ["cpu", "cuda"]
    requirements = ["harness-test-absent"]
    cuda.requirements = ["pytest"]
    """
    backend = plugin(manifest=manifest)
    (record,) = harness.run(small_task(), backend, device="cuda", offline=True, verify=False)
    assert record.backend_version == pytest.__version__


def test_jobs_may_not_share_a_gpu():
    with pytest.raises(harness.InputError, match="would share one GPU"):
        harness.matrix("iris", "torch", device="cuda", jobs=2)


def test_the_benchmark_fixture_keeps_its_times_under_the_profiler(monkeypatch):
    monkeypatch.delenv("PYTEST_XDIST_WORKER", raising=False)  # it turns benchmarks off
    Path("test_one.py").write_text(
        "def test_one(benchmark_training):\n"
        f"    benchmark_training({str(small_task())!r}, {str(EXAMPLE)!r}, out='out')\n"
    )
    options = ["--benchmark-cprofile=tottime", "--benchmark-json=times.json"]
    line = [sys.executable, "-m", "pytest", "test_one.py", *options]
    done = subprocess.run(line, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout
    assert "--benchmark-cprofile leaves out trainings" in done.stdout
    (benchmark,) = json.loads(Path("times.json").read_text())["benchmarks"]
    assert benchmark["stats"]["data"] == pytest.approx([harness.load("out")[0].train_seconds])
