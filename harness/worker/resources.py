"""What a worker measures besides the training's time: its memory, and the latency of inference."""

import contextlib
import re
import sys
import time
from pathlib import Path

import numpy as np

from harness.worker.contract import Backend
from harness.worker.graph import Array

LATENCY_CALLS = 500
WARM_UP_CALLS = 10  # the first calls compile, and fill the caches


def time_inference(backend: Backend, row: Array) -> dict[str, float]:
    """The median and the 99th percentile of the time to evaluate one row, by the record's keys."""
    seconds = []
    for _ in range(WARM_UP_CALLS + LATENCY_CALLS):
        started = time.perf_counter()
        np.asarray(backend.outputs(row))
        seconds.append(time.perf_counter() - started)
    median, tail = np.percentile(seconds[WARM_UP_CALLS:], [50, 99]) * 1e6
    return {"latency_us": float(median), "latency_p99_us": float(tail)}


def peak_memory_mb() -> float | None:
    """This process's peak resident memory, where the system tells it."""
    # On Linux, ru_maxrss would start from the peak of the process that launched this one.
    with contextlib.suppress(OSError):
        peak = re.search(rb"VmHWM:\s*(\d+)", Path("/proc/self/status").read_bytes())
        if peak:  # some sandboxes, such as gVisor, leave the line out
            return int(peak[1]) / 1024
    if sys.platform == "darwin":
        import resource

        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    return None
