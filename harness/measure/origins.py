"""Checks, after a training, that a side of the gate ran its own checkout's code."""

import sys
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from harness.errors import InputError
from harness.launch.checkouts import Checkout, loaded_files
from harness.launch.sources import python_files, top_level


def differing_roots(base: Path, head: Path) -> tuple[Path | None, Path | None]:
    """Return the folders in which two backends have the same path, if there are such folders."""
    if base == head or base.name != head.name:
        return None, None
    while base.name == head.name:
        base = base.parent
        head = head.parent
    return base, head


@dataclass(frozen=True)
class Side:
    """The base or the head of a gate, with its own checkout and the other side's."""

    role: str
    own: Checkout
    other: Checkout

    def require_own_code(self, modules: dict[str, str]) -> None:
        """Raise InputError if a module came from elsewhere, though this side's checkout has it.

        `modules` gives the file of each module that the worker had loaded.
        """
        if not self.own.import_folders:
            return
        for name, file in loaded_files(modules).items():
            if top_level(name) in sys.stdlib_module_names or self._is_own(file):
                continue
            own_file = self.own.module_file(name) or self._counterpart(name, file)
            if own_file is not None and own_file.resolve() != file:
                raise InputError(
                    f"the {self.role} ran {name} from {file}, and not its own {own_file}, so the "
                    "gate would not compare the two checkouts. Have the backend import it from its "
                    "own checkout, by a path relative to its __file__. See docs/ci.md."
                )

    @property
    def _are_apart(self) -> bool:
        return bool(self.other.import_folders) and self.own.root != self.other.root

    def _is_own(self, file: Path) -> bool:
        return self.own.holds(file) and not self._is_others(file)

    def _is_others(self, file: Path) -> bool:
        if not self._are_apart or not self.other.holds(file):
            return False
        # Where one checkout lies inside the other, a file belongs to the inner one.
        return not (self.own.holds(file) and self.own.root.is_relative_to(self.other.root))

    def _counterpart(self, name: str, file: Path) -> Path | None:
        """This side's version of a module that lies where the backend's imports do not look."""
        if self._is_others(file):
            own_file = self.own.root / file.relative_to(self.other.root)
            return own_file if own_file.is_file() else None
        for own_file, other_content in self._changed_files.get(file.name, []):
            is_others_copy = bool(other_content) and file.read_bytes() == other_content
            if is_others_copy or self._could_be_installed_as(own_file, name):
                return own_file
        return None

    def _could_be_installed_as(self, file: Path, name: str) -> bool:
        """Whether the file's path spells the module's name, from a folder that is no package."""
        path = file.parent if file.name == "__init__.py" else file.with_suffix("")
        parts = tuple(name.split("."))
        if parts[0] in self.own.hidden or path.parts[-len(parts) :] != parts:
            return False
        return not (path.parents[len(parts) - 1] / "__init__.py").exists()

    @cached_property
    def _changed_files(self) -> dict[str, list[tuple[Path, bytes]]]:
        """By file name: this side's files that differ in the other, with their content there."""
        changed: dict[str, list[tuple[Path, bytes]]] = {}
        if not self._are_apart:
            return changed
        for file in python_files(self.own.root):
            other_file = self.other.root / file.relative_to(self.own.root)
            if self._is_own(file) and other_file.is_file():
                other_content = other_file.read_bytes()
                if other_content != file.read_bytes():
                    changed.setdefault(file.name, []).append((file, other_content))
        return changed
