"""Starts programs that cannot outlive the harness, however it dies."""

import contextlib
import os
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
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
            guard = subprocess.Popen(watch, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL, start_new_session=True)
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
    return sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else list(range(os.cpu_count() or 1))
