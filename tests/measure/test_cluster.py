import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from time import sleep

import distributed

import harness
from tests.chaos import outcomes
from tests.making import plugin, small_task

# The doomed machine finishes one cell and hangs in its next, so that the kill comes in the middle
# of a round. The lucky machine waits until then, so that it cannot take all the work first.
NAMES_ITS_MACHINE = """
def __init__(self, setup):
    super().__init__(setup)
    self.techniques = [os.path.basename(os.environ["HARNESS_CACHE"])]
    if self.techniques == ["doomed"]:
        if os.path.exists("began"):
            open("busy", "w").close()
            time.sleep(600)
        open("began", "w").close()
    while self.techniques == ["lucky"] and not os.path.exists("../doomed/busy"):
        time.sleep(0.02)
"""


def start_worker(address, name):
    """Start a Dask worker that stands for a machine, with its own cache and temporary folder."""
    folder = Path(name).absolute()
    folder.mkdir()
    line = [
        sys.executable,
        "-m",
        "distributed.cli.dask_worker",
        address,
        "--host",
        "127.0.0.1",
        "--nthreads",
        "1",
        "--no-nanny",
        "--no-dashboard",
    ]
    return subprocess.Popen(
        line, cwd=folder, env={**os.environ, "HARNESS_CACHE": str(folder), "TMPDIR": str(folder)}
    )


def test_the_whole_table_arrives_though_a_worker_is_killed():
    task = small_task()
    backends = [plugin(name, NAMES_ITS_MACHINE) for name in ("one", "two")]
    settings = {
        "host": "127.0.0.1",
        "protocol": "tcp://",
        "dashboard_address": None,
        "processes": False,
    }
    with distributed.LocalCluster(n_workers=0, **settings) as cluster, ThreadPoolExecutor() as pool:
        doomed = start_worker(cluster.scheduler_address, "doomed")
        lucky = start_worker(cluster.scheduler_address, "lucky")
        try:
            cluster.wait_for_workers(2, timeout=120)
            running = pool.submit(
                harness.matrix, task, backends, repeats=6, cluster=cluster.scheduler_address
            )
            while not Path("doomed/busy").exists():
                assert not running.done(), running.result()
                sleep(0.02)
            doomed.kill()
            results = running.result(timeout=120)
        finally:
            for worker in (doomed, lucky):
                worker.kill()
                worker.wait()
    stored = harness.load(results.folder)
    undisturbed = harness.matrix(task, backends, repeats=6)
    assert outcomes(stored) == outcomes(undisturbed)
    # The lost round ran again as a whole, so its cells still share a machine.
    assert [record.techniques for record in results] == [["lucky"]] * 12
    assert [record.techniques for record in stored] == [["lucky"]] * 12


def test_a_local_cluster_runs_and_resumes():
    folder = harness.matrix(small_task(), plugin(), repeats=2, cluster="local").folder
    next(folder.glob("*.json")).unlink()
    assert [record.verified for record in harness.matrix(resume=folder)] == [True, True]
