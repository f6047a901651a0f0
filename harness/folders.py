"""Where the harness finds its own files and keeps its caches."""

import os
from pathlib import Path

import platformdirs

PACKAGE = Path(__file__).resolve().parent
# A wheel carries tasks/ and backends/ inside the package; a checkout has them beside it.
_BUNDLED = PACKAGE / "bundled" if (PACKAGE / "bundled").is_dir() else PACKAGE.parent
TASKS = _BUNDLED / "tasks"
BACKENDS = _BUNDLED / "backends"


def cache(part: str) -> Path:
    """Return the folder of one part of the cache. HARNESS_CACHE moves the whole cache."""
    root = os.environ.get("HARNESS_CACHE") or platformdirs.user_cache_dir("harness")
    return Path(root).expanduser().absolute() / part
