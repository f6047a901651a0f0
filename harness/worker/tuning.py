"""Techniques that any backend's tuned mode can use. One that changes the process gives its name, if it applies."""

from __future__ import annotations

import ctypes
import platform

import numpy as np

from harness.worker.contract import Array, Setup

SMALL_STEP_FLOPS = 2e6
_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h


def keep_freed_memory() -> list[str]:
    """Stop glibc from handing a step's buffers back to the kernel, only to fault them in again in the next step."""
    if platform.libc_ver()[0] != "glibc":
        return []
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(_MMAP_THRESHOLD, 32 * 2**20)
    mallopt(_TRIM_THRESHOLD, 256 * 2**20)
    return ["keep-freed-memory"]


def is_small(setup: Setup) -> bool:
    """Whether waking a second thread costs more than it gives."""
    return setup.device == "cpu" and setup.step_flops < SMALL_STEP_FLOPS


def stacked_batches(setup: Setup, order: Array) -> list[tuple[Array, Array]]:
    """An order as input to a compiled loop: a matrix of rows for each size of batch, and how many of its lines to run.

    The shapes follow the data rather than the order, so that one compiled function serves every epoch.
    """
    count, short = divmod(len(order), setup.batch_size)
    full = np.zeros((len(setup.x) // setup.batch_size, setup.batch_size), np.int32)
    full[:count] = order[: len(order) - short].reshape(count, setup.batch_size)
    last = np.zeros((1, short or len(setup.x) % setup.batch_size), np.int32)
    last[0, :short] = order[len(order) - short :]
    stacks = [(full, np.array(count, np.int32)), (last, np.array(short > 0, np.int32))]
    return stacks if last.size else stacks[:1]
