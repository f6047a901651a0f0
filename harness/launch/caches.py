"""`cache`: what the harness keeps on disk between runs."""

import shutil
from pathlib import Path

import pandas as pd
from filelock import FileLock

from harness import folders
from harness.errors import InputError, suggest
from harness.launch.environments import READY

PARTS = ("data", "environments")


def cache(clear: str | None = None) -> pd.DataFrame:
    """Return a row for each cached download and environment.

    `clear` deletes some of them first: "data", "environments" or "all".
    """
    if clear not in (None, "all", *PARTS):
        raise InputError(
            f"--clear is {clear!r}, which is no cache. {suggest(clear, ['all', *PARTS])}"
        )
    for part, item in _items():
        if clear in ("all", part):
            _delete(item)
    rows = [(part, str(item), _megabytes(item)) for part, item in _items()]
    return pd.DataFrame(rows, columns=["cache", "path", "MB"])


def _items() -> list[tuple[str, Path]]:
    """Return each cached file or folder, with the part of the cache that it is in."""
    items = []
    for part in PARTS:
        for item in sorted(folders.cache(part).glob("*")):
            if item.suffix != ".lock":
                items.append((part, item))
    return items


def _megabytes(item: Path) -> float:
    size = sum(file.lstat().st_size for file in [item, *item.rglob("*")])
    return round(size / 2**20, 1)


def _delete(item: Path) -> None:
    if not item.is_dir():
        item.unlink()
        return
    with FileLock(f"{item}.lock"):  # waits for a harness that is building this environment
        # The marker goes first, so that a half-deleted environment is never taken for a ready one.
        (item / READY).unlink(missing_ok=True)
        shutil.rmtree(item)
