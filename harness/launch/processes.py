"""Starts programs that cannot outlive the harness, however it dies."""

import contextlib
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import psutil

# Its standard input closes when the harness ends, by kill -9 too. It then kills the program's whole group.
_GUARD = "import os, sys; sys.stdin.read(); os.killpg(int(sys.argv[1]), 9)"


@contextlib.contextmanager
def guarded(command: Sequence[str], **options: Any) -> Iterator[subprocess.Popen[bytes]]:
    """The program and all that it starts end with the block. Its own session keeps Ctrl-C for the harness."""
    process = subprocess.Popen(command, start_new_session=True, **options)
    guard = None
    try:
        if os.name == "posix":
            watch = [sys.executable, "-I", "-S", "-c", _GUARD, str(process.pid)]
            guard = subprocess.Popen(
                watch, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL, start_new_session=True
            )
        yield process
    finally:
        _kill_family(process)
        if guard:
            guard.kill()
            guard.communicate()
        process.wait()


def _kill_family(process: subprocess.Popen[bytes]) -> None:
    with contextlib.suppress(OSError, psutil.Error):
        if os.name == "posix":
            os.killpg(process.pid, signal.SIGKILL)
        else:
            for member in [*psutil.Process(process.pid).children(recursive=True), process]:
                member.kill()


def usable_cores() -> list[int]:
    return (
        sorted(os.sched_getaffinity(0))
        if hasattr(os, "sched_getaffinity")
        else list(range(os.cpu_count() or 1))
    )


def watch_other_load() -> Callable[[], float | None]:
    """Gives a function that tells how many of our cores other programs have kept busy since now."""
    started, before = time.monotonic(), _others_cpu_seconds()

    def other_load() -> float | None:
        seconds = (
            time.monotonic() - started
        )  # the kernel counts in ticks, too coarse for a short time
        return (
            round(max(0.0, _others_cpu_seconds() - before) / seconds, 2) if seconds > 0.5 else None
        )

    return other_load


def _others_cpu_seconds() -> float:
    cores, harness, own = psutil.cpu_times(percpu=True), psutil.Process(), 0.0
    for process in [harness, *harness.children(recursive=True)]:
        with contextlib.suppress(psutil.Error):
            own += sum(process.cpu_times()[:4])  # with the children that it has waited for
    busy = ("user", "nice", "system", "steal")
    return (
        sum(
            getattr(core, state, 0.0)
            for index in usable_cores()
            for core in cores[index : index + 1]
            for state in busy
        )
        - own
    )
