"""Kills the harness or a worker at random moments, and resumes. `python -m tests.chaos 50` is the long version."""

import contextlib
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

import harness
from tests.making import plugin, small_task

REPEATS = 6


def survivors(marker, seconds=5):
    """The processes with `marker` in their command line that are still alive after a while."""
    deadline = time.monotonic() + seconds
    while True:
        alive = [
            own
            for own in psutil.process_iter(["cmdline"])
            if str(marker) in " ".join(own.info["cmdline"] or ())
        ]
        if not alive or time.monotonic() > deadline:
            return alive
        time.sleep(0.05)


def start(*arguments, **options):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    return psutil.Popen(
        [sys.executable, "-m", "harness", "matrix", *map(str, arguments)], **quiet | options
    )


def wait_until(condition, process):
    while not condition():
        assert process.poll() is None, "it ended too soon"
        time.sleep(0.01)


def outcomes(results):
    return sorted(
        (own.backend, own.seed, own.status, own.verified, own.test_accuracy, own.test_loss)
        for own in results
    )


def kill_and_resume(kills, seed):
    pick, task, backends = (
        random.Random(seed),
        small_task(epochs=20),
        [plugin("one"), plugin("two", manifest="fork = true")],
    )
    expected, runs = outcomes(harness.matrix(task, backends, repeats=REPEATS)), 0
    while kills:
        out, finished = Path(f"out{(runs := runs + 1)}"), {}
        process = start(
            "--task",
            task,
            "--backend",
            ",".join(map(str, backends)),
            "--repeats",
            REPEATS,
            "--out",
            out,
        )
        wait_until(lambda: any(out.glob(".plans/*.plan")), process)  # noqa: B023
        while kills and len(finished) < len(expected):
            while process.poll() is None and not process.children():
                time.sleep(0.01)
            time.sleep(pick.uniform(0, 1))
            with contextlib.suppress(psutil.NoSuchProcess, IndexError):
                workers = [
                    own
                    for own in process.children(recursive=True)
                    if "start.py" in " ".join(own.cmdline())
                ]
                victim = pick.choice(workers) if pick.random() < 0.4 else process
                victim.kill()
                kills -= 1
            process.wait()
            assert not survivors(backends[0].parent)
            for file in out.glob("*.json"):
                if harness.load(file)[0].status == "ok":
                    finished.setdefault(file, file.read_bytes())
            process = start("--resume", out)
        assert process.wait() == 0
        assert all(file.read_bytes() == content for file, content in finished.items())
        assert (
            len(list(out.glob("*.json"))) == len(expected)
            and outcomes(harness.load(out)) == expected
        )
    return runs


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        print(
            f"{sys.argv[1]} kills over {kill_and_resume(int(sys.argv[1]), seed=1)} runs: nothing lost, doubled or left"
        )
