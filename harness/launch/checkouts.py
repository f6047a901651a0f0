"""The code around a backend: where it may import from, and whose worker code runs it."""

import functools
import hashlib
import os
import re
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from harness import folders
from harness.errors import InputError
from harness.launch.manifests import MANIFEST, Plugin, built_in_backends, find_backend
from harness.launch.sources import (
    imported_names,
    is_installed,
    module_file,
    python_files,
    top_level,
)
from harness.worker import serialization

HARNESS_MARKER = "harness/worker/server.py"
PROJECT_MARKERS = ("pyproject.toml", "setup.py", "setup.cfg", HARNESS_MARKER)


@dataclass(frozen=True)
class Checkout:
    """The code that a backend runs with, beyond its own files and the installed packages."""

    root: Path
    import_folders: tuple[Path, ...] = ()  # searched in this order, before installed packages
    hidden: frozenset[str] = frozenset()  # names that never mean a module of the checkout
    files: tuple[Path, ...] = ()  # of the modules and packages that the backend's imports reach
    harness: Path | None = None  # the checkout's harness package, if it has one
    is_built_in: bool = False
    left_behind: frozenset[str] = frozenset()  # on a cluster: its modules that were not sent

    @property
    def worker_package(self) -> Path:
        """The harness package whose worker code runs the backend."""
        return self.harness or folders.PACKAGE

    def digest(self, plugin: Plugin) -> str:
        """Hash the backend and the code that it imports, to tell when either has changed."""
        files = list(self.files)
        if self.harness or self.is_built_in:
            files += python_files(self.worker_package / "worker")
        if not files:
            return plugin.code_digest()
        return _hash(files, plugin.code_digest())

    def digest_of_others(self, plugin: Plugin, modules: dict[str, str]) -> str | None:
        """Hash the checkout's files that were loaded though no import statement leads to them."""
        if not self.import_folders:
            return None
        known = {file.resolve() for file in (*self.files, *plugin.files())}
        others = {file for file in loaded_files(modules).values() if self.holds(file)} - known
        return _hash(sorted(others)) if others else None

    def holds(self, file: Path) -> bool:
        """Whether the file is the checkout's own, and not installed in an environment inside it."""
        return file.is_relative_to(self.root) and not is_installed(file)

    def module_file(self, name: str) -> Path | None:
        """Return the checkout's file for a dotted name, where the backend would import it from."""
        if top_level(name) in self.hidden:
            return None
        files = (module_file(folder, name) for folder in self.import_folders)
        return next(filter(None, files), None)


def loaded_files(modules: dict[str, str]) -> dict[str, Path]:
    """Resolve the files of a worker's modules, leaving out the harness's and the backend's own."""
    files = {}
    for name, file in modules.items():
        is_ours = top_level(name) in ("harness", "harness_backend", "__main__", "__mp_main__")
        if not is_ours and Path(file).is_file():
            files[name] = Path(file).resolve()
    return files


def _hash(files: Iterable[Path], start: str = "") -> str:
    digest = hashlib.sha256(start.encode())
    for file in files:
        content = file.read_bytes() if file.is_file() else b""  # it may be deleted during a run
        digest.update(file.name.encode() + hashlib.sha256(content).digest())
    return digest.hexdigest()[:16]


def find_checkout(plugin: Plugin, known_root: Path | None = None) -> Checkout:
    """Find the checkout around a backend. `known_root` serves where no file marks its root.

    Raises InputError if it is a checkout of the harness whose worker this harness cannot drive.
    """
    code = plugin.code
    if plugin.is_built_in:
        return Checkout(code.parent, is_built_in=True)
    harness = _harness_around(plugin)
    if is_installed(code):
        return Checkout(code.parent, harness=harness)

    roots = _marked_roots(code)
    root = roots[-1] if roots else code.parent
    if known_root:
        # A marked folder above the known root may hold the other side of a gate too.
        inner_roots = [folder for folder in roots if folder.is_relative_to(known_root)]
        root = inner_roots[-1] if inner_roots else known_root
        roots = [*inner_roots, root, *roots]
    import_folders = _import_folders(code, roots)
    hidden = _framework_names() | _named_after_an_import(code, import_folders)
    files = _reached_files(plugin, import_folders, hidden)
    return Checkout(root, import_folders, hidden, files, harness)


def _import_folders(code: Path, roots: list[Path]) -> tuple[Path, ...]:
    """The folder that the backend lies in, each root with its src/, and the backend's folder."""
    # What lies beside a repository is no part of it.
    candidates = [] if (code / ".git").exists() else [code.parent]
    for root in roots:
        candidates += [root, root / "src"]
    candidates.append(code)
    return tuple(folder for folder in dict.fromkeys(candidates) if folder.is_dir())


def _marked_roots(code: Path) -> list[Path]:
    """Return the nearest project's folder and then its repository's, where there are any."""
    roots: list[Path] = []
    for folder in (code, *code.parents):
        if folder == Path.home():  # a repository there holds settings, and is no project
            break
        if (folder / ".git").exists():
            return [*roots, folder]
        if not roots and any((folder / marker).is_file() for marker in PROJECT_MARKERS):
            roots.append(folder)
    return roots


def _harness_around(plugin: Plugin) -> Path | None:
    """Return the harness package of the checkout that the backend lies in, if it has one."""
    for folder in plugin.code.parents:
        if (folder / HARNESS_MARKER).is_file():
            _require_same_format(plugin, folder / "harness")
            return folder / "harness"
        if (folder / ".git").exists():
            break
    return None


def _require_same_format(plugin: Plugin, harness: Path) -> None:
    file = harness / "worker" / "serialization.py"
    source = file.read_text("utf-8") if file.is_file() else ""
    declared = re.search(r"^FORMAT = (\d+)", source, re.MULTILINE)
    if declared is None or int(declared[1]) != serialization.FORMAT:
        raise other_format_error(plugin, harness)


def other_format_error(plugin: Plugin, harness: Path) -> InputError:
    """Return the refusal of a backend whose checkout's worker cannot read this harness's jobs."""
    return InputError(
        f"{plugin.reference} lies in a checkout of the harness, so it must run on the worker in "
        f"{harness}, which has another job format than this harness. Measure it with that "
        "checkout's own harness and use `compare`, or copy the backend out of the checkout to run "
        "it on this harness's worker."
    )


@functools.cache
def _framework_names() -> frozenset[str]:
    """The names of the built-in backends and of what they need, and the harness's own."""
    names = {"harness", "numpy"}
    for backend in built_in_backends():
        names.add(backend)
        for requirement in find_backend(backend).requirements():
            names.add(requirement.name.removesuffix("-cpu"))
    return frozenset(names)


def _named_after_an_import(code: Path, import_folders: Iterable[Path]) -> set[str]:
    """The files and backends that bear the name of a library they import, as flax.py may."""
    names = set()
    for folder in import_folders:
        for path in folder.iterdir():
            is_backend = path == code or os.path.isfile(path / MANIFEST)  # noqa: PTH113
            if (path.suffix == ".py" or is_backend) and _imports_its_namesake(path):
                names.add(path.stem)
    return names


def _imports_its_namesake(path: Path) -> bool:
    """Whether it imports its own name, and never means one of its own files by that."""
    imports = [name for name in imported_names(python_files(path)) if top_level(name) == path.stem]
    members = [name.split(".")[1] for name in imports if "." in name]
    return bool(imports) and not any(module_file(path, member) for member in members)


def _reached_files(
    plugin: Plugin, import_folders: tuple[Path, ...], hidden: frozenset[str]
) -> tuple[Path, ...]:
    """Follow the backend's imports through the checkout. A package counts as a whole."""
    seen = {*hidden, *sys.stdlib_module_names}
    reached: set[Path] = set()
    unread = plugin.files()
    while unread:
        names = {top_level(name) for name in imported_names(unread)} - seen
        seen |= names
        unread = [file for name in names for file in _files_of(name, import_folders)]
        reached.update(unread)
    return tuple(sorted(reached))


def _files_of(name: str, import_folders: tuple[Path, ...]) -> list[Path]:
    """The files of a top-level module or package, chosen as Python would choose them."""
    for folder in import_folders:
        file = module_file(folder, name)
        if file:
            return python_files(file.parent) if file.name == "__init__.py" else [file]
    portions = [folder / name for folder in import_folders]  # of a namespace package
    return [file for portion in portions if portion.is_dir() for file in python_files(portion)]
