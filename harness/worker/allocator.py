"""A setting of the C allocator, for any backend's tuned mode."""

from __future__ import annotations

import ctypes
import platform

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h


def keep_freed_memory() -> list[str]:
    """Stop glibc from handing a step's buffers back to the kernel, only to fault them in again in the next step.

    Gives the technique's name, where it applies.
    """
    if platform.libc_ver()[0] != "glibc":
        return []
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(_MMAP_THRESHOLD, 32 * 2**20)
    mallopt(_TRIM_THRESHOLD, 256 * 2**20)
    return ["keep-freed-memory"]
