"""Temporary folders for jobs and data. A harness that is killed cannot remove its own, so the next one does."""

import contextlib
import shutil
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock

PREFIX = "harness-scratch-"


@contextlib.contextmanager
def scratch_folder() -> Iterator[Path]:
    with (
        tempfile.TemporaryDirectory(prefix=PREFIX, ignore_cleanup_errors=True) as folder,
        FileLock(Path(folder, "in-use"), thread_local=False),
    ):
        yield Path(folder)


def remove_abandoned() -> None:
    for lock in Path(tempfile.gettempdir()).glob(f"{PREFIX}*/in-use"):
        with contextlib.suppress(OSError):  # in use, or another user's
            if time.time() - lock.parent.stat().st_mtime > 60:  # a new one may not be locked yet
                with FileLock(lock, blocking=False):
                    shutil.rmtree(lock.parent)
