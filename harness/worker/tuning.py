"""Techniques that any backend's tuned mode can use.

A function that changes the process returns a list for `Backend.techniques`: the technique's name,
or nothing where it does not apply.
"""

from __future__ import annotations

import ctypes
import platform
from typing import NamedTuple

import numpy as np

from harness.worker.contract import Setup
from harness.worker.graph import Array

SMALL_STEP_FLOPS = 2e6

# The numbers of mallopt's settings, from glibc's malloc.h.
_TRIM_THRESHOLD = -1
_MMAP_THRESHOLD = -3


class BatchStack(NamedTuple):
    """Batches of one size, as the input of a compiled loop."""

    batches: Array  # a matrix of row numbers, with one batch on each line
    used: Array  # a scalar: how many of those lines to run; the rest are padding


def keep_freed_memory() -> list[str]:
    """Make glibc keep the memory that a step frees.

    Otherwise it hands the buffers back to the kernel, and the next step faults them in again.
    """
    if platform.libc_ver()[0] != "glibc":
        return []
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(_MMAP_THRESHOLD, 32 * 2**20)
    mallopt(_TRIM_THRESHOLD, 256 * 2**20)
    return ["keep-freed-memory"]


def is_small(setup: Setup) -> bool:
    """Whether a step is so small that waking a second thread costs more than it saves."""
    return setup.device == "cpu" and setup.step_flops < SMALL_STEP_FLOPS


def stacked_batches(setup: Setup, order: Array) -> list[BatchStack]:
    """An epoch's order as a stack of the full batches, and a stack for a short last batch.

    The shapes follow the data rather than the order, so that one compiled function serves every
    epoch. The second stack is left out only if neither the order nor the data has a short batch.
    """
    batch_size = setup.batch_size
    full_count, leftover = divmod(len(order), batch_size)
    full_end = full_count * batch_size

    full = np.zeros((len(setup.x) // batch_size, batch_size), np.int32)
    full[:full_count] = order[:full_end].reshape(full_count, batch_size)
    stacks = [BatchStack(full, used=np.array(full_count, np.int32))]

    short_size = leftover or len(setup.x) % batch_size
    if short_size:
        short = np.zeros((1, short_size), np.int32)
        short[0, :leftover] = order[full_end:]
        short_count = 1 if leftover else 0
        stacks.append(BatchStack(short, used=np.array(short_count, np.int32)))
    return stacks
