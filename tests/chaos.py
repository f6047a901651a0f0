"""Kills the harness or a worker at random moments, and checks that resuming loses nothing.

`python -m tests.chaos 50` is the long version, with 50 kills.
"""

import contextlib
import operator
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
    """Return the processes with `marker` in their command line that outlive a short wait."""
    deadline = time.monotonic() + seconds
    while True:
        alive = []
        for process in psutil.process_iter(["cmdline"]):
            command_line = " ".join(process.info["cmdline"] or ())
            if str(marker) in command_line:
                alive.append(process)
        if not alive or time.monotonic() > deadline:
            return alive
        time.sleep(0.05)


def start(*arguments, **options):
    """Start `harness matrix` in the background. Its output is dropped, unless redirected."""
    options.setdefault("stdout", subprocess.DEVNULL)
    options.setdefault("stderr", subprocess.DEVNULL)
    line = [sys.executable, "-m", "harness", "matrix", *map(str, arguments)]
    return psutil.Popen(line, **options)


def wait_until(condition, process):
    """Wait for the condition, and fail if the process ends first."""
    while not condition():
        assert process.poll() is None, "it ended too soon"
        time.sleep(0.01)


def outcomes(results):
    """Return what must be the same in two runs of one plan, however they were interrupted."""
    fields = operator.attrgetter(
        "backend", "seed", "status", "verified", "test_accuracy", "test_loss"
    )
    return sorted(fields(record) for record in results)


def kill_something(process, rng):
    """Kill the harness or one of its workers at a random moment. Return whether one was killed."""
    while process.poll() is None and not process.children():
        time.sleep(0.01)
    time.sleep(rng.uniform(0, 1))
    try:
        children = process.children(recursive=True)
        workers = [child for child in children if "start.py" in " ".join(child.cmdline())]
        victim = rng.choice(workers) if rng.random() < 0.4 else process
        victim.kill()
    except (psutil.NoSuchProcess, IndexError):  # it has just ended, or has no worker right now
        return False
    return True


def start_run(task, backends, out):
    """Start a run, and wait until it has stored its plan, after which it can be resumed."""
    names = ",".join(map(str, backends))
    process = start("--task", task, "--backend", names, "--repeats", REPEATS, "--out", out)
    wait_until(lambda: any(out.glob(".plans/*.plan")), process)
    return process


def kill_and_resume(kills, seed):
    """Kill and resume runs until `kills` are spent, and return the number of runs it took."""
    rng = random.Random(seed)
    task = small_task(epochs=20)
    backends = [plugin("one"), plugin("two", manifest="fork = true")]
    expected = outcomes(harness.matrix(task, backends, repeats=REPEATS))
    runs = 0
    while kills > 0:
        runs += 1
        out = Path(f"out{runs}")
        finished = {}  # each good record's bytes, as they were when first seen
        process = start_run(task, backends, out)
        while kills > 0 and len(finished) < len(expected):
            if kill_something(process, rng):
                kills -= 1
            process.wait()
            assert not survivors(backends[0].parent)
            for file in out.glob("*.json"):
                if harness.load(file)[0].verified:
                    finished.setdefault(file, file.read_bytes())
            process = start("--resume", out)
        assert process.wait() == 0
        assert all(file.read_bytes() == content for file, content in finished.items())
        assert len(list(out.glob("*.json"))) == len(expected)
        assert outcomes(harness.load(out)) == expected
    return runs


def main():
    """Spend the number of kills that the command line gives, in a temporary folder."""
    kills = int(sys.argv[1])
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        runs = kill_and_resume(kills, seed=1)
    print(f"{kills} kills over {runs} runs: nothing lost, doubled or left")


if __name__ == "__main__":
    main()
