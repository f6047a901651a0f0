"""A container's CPU quota. joblib reads it, and takes LOKY_MAX_CPU_COUNT as one too."""

import os

import joblib
import psutil
import pytest

import harness
from harness.launch import processes
from tests.making import plugin, small_task


@pytest.fixture
def new_container(monkeypatch):
    """Give a function that returns the cores of a new container of 2 CPUs, on a host of 64."""

    def start(busy_percent):
        monkeypatch.setattr(os, "sched_getaffinity", lambda pid: set(range(64)), raising=False)
        monkeypatch.setattr(joblib, "cpu_count", lambda: 2)
        monkeypatch.setattr(psutil, "cpu_percent", lambda seconds, percpu: busy_percent)
        processes._idlest_cores.cache_clear()
        return processes.usable_cores()

    yield start
    processes._idlest_cores.cache_clear()


def test_a_container_takes_the_idlest_cores(new_container):
    busy_percent = [90.0] * 64
    busy_percent[7] = busy_percent[40] = 5.0
    assert sorted(new_container(busy_percent)) == [7, 40]


def test_containers_on_an_idle_host_spread_out_and_each_keeps_its_cores(new_container):
    chosen = [new_container([0.0] * 64) for _ in range(30)]
    assert len({core for cores in chosen for core in cores}) > 16
    assert processes.usable_cores() == chosen[-1]


def test_a_worker_gets_as_many_threads_as_the_quota(monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    body = """
        def __init__(self, setup):
            super().__init__(setup)
            self.techniques = [os.environ["OMP_NUM_THREADS"]]
    """
    (record,) = harness.run(small_task(), plugin(body=body))
    assert (record.threads, record.techniques) == (1, ["1"])
    with pytest.raises(harness.InputError, match="may use only 1"):
        harness.run(small_task(), plugin(), threads=2)
