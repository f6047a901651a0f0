"""Temporary folders for jobs and data.

A harness that is killed cannot remove its folders, so the next one to run does.
"""

import contextlib
import shutil
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock

PREFIX = "harness-scratch-"
MIN_AGE_SECONDS = 60  # a newer folder may be in use and not locked yet


@contextlib.contextmanager
def scratch_folder() -> Iterator[Path]:
    """Make a temporary folder, with a lock that shows other harnesses that it is in use."""
    with (
        tempfile.TemporaryDirectory(prefix=PREFIX, ignore_cleanup_errors=True) as folder,
        FileLock(Path(folder, "in-use"), thread_local=False),
    ):
        yield Path(folder)


def remove_abandoned() -> None:
    """Remove the scratch folders whose lock no process holds."""
    for lock in Path(tempfile.gettempdir()).glob(f"{PREFIX}*/in-use"):
        folder = lock.parent
        with contextlib.suppress(OSError):  # the folder is in use, or is another user's
            age = time.time() - folder.stat().st_mtime
            if age > MIN_AGE_SECONDS:
                with FileLock(lock, blocking=False):
                    shutil.rmtree(folder)
