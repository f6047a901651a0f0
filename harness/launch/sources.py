"""Reads Python source on disk, without running it: its files, and what they import."""

import ast
import contextlib
import os
import warnings
from collections.abc import Iterable
from pathlib import Path

INSTALL_FOLDERS = {"site-packages", "dist-packages", "node_modules"}
ENVIRONMENT_MARKERS = ("pyvenv.cfg", "conda-meta")


def python_files(path: Path) -> list[Path]:
    """Return a file itself, or a folder's Python files outside environments and hidden folders."""
    if path.is_file():
        return [path]
    files = []
    for folder, children, names in os.walk(path):
        children[:] = [child for child in children if _may_hold_source(Path(folder, child))]
        files += [Path(folder, name) for name in names if name.endswith(".py")]
    # An editor's lock file is a link to nowhere.
    return sorted(file for file in files if file.is_file())


def _may_hold_source(folder: Path) -> bool:
    if folder.name.startswith(".") or folder.name in INSTALL_FOLDERS:
        return False
    # Path.exists raises in a folder that may not be read, and os.path.exists does not.
    return not any(os.path.exists(folder / name) for name in ENVIRONMENT_MARKERS)  # noqa: PTH110


def is_installed(path: Path) -> bool:
    """Whether the path lies among an environment's packages, which may be inside a checkout."""
    return not INSTALL_FOLDERS.isdisjoint(path.parts)


def module_file(folder: Path, name: str) -> Path | None:
    """Return the file of the module with this dotted name, if the folder has it."""
    stem = folder.joinpath(*name.split("."))
    for file in (stem / "__init__.py", stem.with_name(f"{stem.name}.py")):
        if os.path.isfile(file):  # noqa: PTH113
            return file
    return None


def imported_names(files: Iterable[Path]) -> set[str]:
    """Return the dotted names in the files' absolute imports, those inside functions included."""
    names: set[str] = set()
    for file in files:
        # The worker reports a file that cannot be compiled, if it is ever imported.
        with contextlib.suppress(SyntaxError, ValueError, OSError), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            for node in ast.walk(ast.parse(file.read_bytes())):
                if isinstance(node, ast.Import):
                    names.update(alias.name for alias in node.names)
                elif isinstance(node, ast.ImportFrom) and node.level == 0:
                    names.update(f"{node.module}.{alias.name}" for alias in node.names)
    return names


def top_level(name: str) -> str:
    """Return the first part of a dotted name."""
    return name.partition(".")[0]
