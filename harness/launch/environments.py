"""Finds a Python that can run a backend: the current one, or one built with uv and cached."""

import subprocess
import sys
from pathlib import Path

from filelock import FileLock, Timeout

from harness.errors import Unavailable
from harness.launch.building import build, python_in
from harness.launch.manifests import Plugin
from harness.launch.recipes import Recipe

READY = "ready"  # written last, so an environment without this file is half built

_PRINT_VERSIONS = """
import contextlib, importlib.metadata, sys
for name in sys.argv[1:]:
    with contextlib.suppress(importlib.metadata.PackageNotFoundError):
        print(name, importlib.metadata.version(name))
"""


def ready_python(plugin: Plugin, device: str = "cpu") -> Path | None:
    """Return a Python that can run the backend without installing anything, if there is one."""
    recipe = Recipe(plugin, device)
    if recipe.is_installed_here:
        return Path(sys.executable)
    folder = recipe.folder()
    python = python_in(folder)
    if (folder / READY).exists() and python.exists():
        return python
    return None


def ensure_python(plugin: Plugin, *, offline: bool, device: str = "cpu") -> Path:
    """Return a Python that can run the backend, and build its environment first if need be.

    Nothing is ever installed into the harness's own Python.
    """
    python = ready_python(plugin, device)
    if python is not None:
        return python
    if offline:
        raise Unavailable(
            f"not installed, and --offline forbids installing {packages_text(plugin, device)}. "
            "Run once without it."
        )
    recipe = Recipe(plugin, device)
    folder = recipe.folder()
    folder.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(f"{folder}.lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        print(
            f"Waiting for another harness to build the environment for {plugin.name}",
            file=sys.stderr,
        )
        lock.acquire()
    try:
        if not ready_python(plugin, device):  # another harness may have built it meanwhile
            build(recipe)
            (folder / READY).touch()
    finally:
        lock.release()
    return python_in(folder)


def installed_versions(python: Path, packages: list[str]) -> dict[str, str]:
    """Return the versions of those packages that this Python has, without importing any."""
    command = [str(python), "-c", _PRINT_VERSIONS, *packages]
    done = subprocess.run(command, capture_output=True, text=True)
    return dict(line.split() for line in done.stdout.splitlines())


def packages_text(plugin: Plugin, device: str = "cpu") -> str:
    """List the packages of the backend's environment, for a message."""
    return ", ".join(Recipe(plugin, device).packages())
