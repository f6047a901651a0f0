"""Starts programs that cannot outlive the harness, however it dies."""

import contextlib
import functools
import os
import random
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import joblib
import psutil

# The guard is a small process that waits for its standard input to close, which happens when the
# harness ends, even by kill -9. It then kills the program's whole process group.
_GUARD = "import os, sys; sys.stdin.read(); os.killpg(int(sys.argv[1]), 9)"

# The kernel counts CPU time in ticks, which are too coarse to measure load over a shorter time.
MIN_LOAD_SECONDS = 0.5
LOAD_SAMPLE_SECONDS = 0.2
BUSY_STATES = ("user", "nice", "system", "steal")


@contextlib.contextmanager
def guarded(command: Sequence[str], **options: Any) -> Iterator[subprocess.Popen[bytes]]:
    """Start a program, and kill it and all that it has started when the block ends.

    It runs in a session of its own, so that Ctrl-C reaches only the harness.
    """
    process = subprocess.Popen(command, start_new_session=True, **options)
    guard = None
    try:
        if os.name == "posix":
            guard_command = [sys.executable, "-I", "-S", "-c", _GUARD, str(process.pid)]
            guard = subprocess.Popen(
                guard_command,
                stdin=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
        yield process
    finally:
        _kill_process_tree(process)
        if guard:
            guard.kill()
            guard.communicate()
        process.wait()


def _kill_process_tree(process: subprocess.Popen[bytes]) -> None:
    with contextlib.suppress(OSError, psutil.Error):
        if os.name == "posix":
            os.killpg(process.pid, signal.SIGKILL)
        else:
            for member in [*psutil.Process(process.pid).children(recursive=True), process]:
                member.kill()


def usable_cores() -> list[int]:
    """Return the cores to measure on: all that this process may use, up to its CPU quota."""
    if hasattr(os, "sched_getaffinity"):
        allowed = sorted(os.sched_getaffinity(0))
    else:
        allowed = list(range(os.cpu_count() or 1))
    quota = joblib.cpu_count()
    if quota >= len(allowed):
        return allowed
    return list(_idlest_cores(tuple(allowed), quota))


@functools.cache
def _idlest_cores(allowed: tuple[int, ...], count: int) -> tuple[int, ...]:
    """Choose a container's cores, once.

    Every container on a host sees all its cores. If each took the first ones, they would crowd
    onto those, so ties are broken at random.
    """
    busy_percent = dict(enumerate(psutil.cpu_percent(LOAD_SAMPLE_SECONDS, percpu=True)))
    shuffled = random.SystemRandom().sample(allowed, len(allowed))
    idlest_first = sorted(shuffled, key=lambda core: busy_percent.get(core, 0.0))
    return tuple(idlest_first[:count])


def watch_other_load() -> Callable[[], float | None]:
    """Start measuring how many of our cores other programs keep busy.

    The returned function gives the average so far, or None if too little time has passed.
    """
    started = time.monotonic()
    cpu_seconds_before = _others_cpu_seconds()

    def other_load() -> float | None:
        elapsed = time.monotonic() - started
        if elapsed <= MIN_LOAD_SECONDS:
            return None
        cpu_seconds = max(0.0, _others_cpu_seconds() - cpu_seconds_before)
        return round(cpu_seconds / elapsed, 2)

    return other_load


def _others_cpu_seconds() -> float:
    """Return the busy time of our cores, less the time of the harness and its descendants."""
    core_times = psutil.cpu_times(percpu=True)
    busy_seconds = 0.0
    for core in usable_cores():
        if core < len(core_times):
            busy_seconds += sum(getattr(core_times[core], state, 0.0) for state in BUSY_STATES)

    harness = psutil.Process()
    harness_seconds = 0.0
    for process in [harness, *harness.children(recursive=True)]:
        with contextlib.suppress(psutil.Error):  # it may have ended meanwhile
            times = process.cpu_times()
            harness_seconds += times.user + times.system
            harness_seconds += times.children_user + times.children_system  # those that have ended
    return busy_seconds - harness_seconds
