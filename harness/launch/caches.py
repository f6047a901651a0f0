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
    """A row for each download and environment. `clear` first deletes the data, the environments, or all."""
    if clear not in (None, "all", *PARTS):
        raise InputError(
            f"--clear is {clear!r}, which is no cache. {suggest(clear, ['all', *PARTS])}"
        )
    for part, item in _items():
        if clear in ("all", part):
            _delete(item)
    rows = [(part, str(item), round(_bytes(item) / 2**20, 1)) for part, item in _items()]
    return pd.DataFrame(rows, columns=["cache", "path", "MB"])


def _items() -> list[tuple[str, Path]]:
    return [
        (part, item)
        for part in PARTS
        for item in sorted(folders.cache(part).glob("*"))
        if item.suffix != ".lock"
    ]


def _bytes(item: Path) -> int:
    return sum(file.lstat().st_size for file in [item, *item.rglob("*")])


def _delete(item: Path) -> None:
    if not item.is_dir():
        return item.unlink()
    with FileLock(f"{item}.lock"):  # not while it is being built
        (item / READY).unlink(
            missing_ok=True
        )  # first, so that a half-deleted one is never taken for ready
        shutil.rmtree(item)
