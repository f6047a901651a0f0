"""Lets a backend import its checkout's modules, ahead of installed ones.

This runs in the worker, on any Python from 3.10, and needs only the standard library.
"""

from __future__ import annotations

import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType


class CheckoutFinder:
    """An import hook that searches a checkout's folders first.

    The folders stay off `sys.path`, where a backend named torch would hide PyTorch.
    """

    def __init__(self, folders: list[str], hidden: list[str], left_behind: list[str]) -> None:
        self._folders = folders
        self._hidden = {*hidden, *sys.stdlib_module_names}
        self._left_behind = left_behind

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        """Find a top-level module in the checkout, or leave it to Python's other finders."""
        if path is not None or name in self._hidden:
            return None
        if name in self._left_behind:
            raise ImportError(
                f"the checkout's {name} was not sent to the cluster, "
                "since no import statement of the backend's code names it. Add one."
            )
        if PathFinder.find_spec(name, self._folders) is None:
            return None
        # The rest of the path counts too: a folder with no __init__.py yields to a real package.
        spec = PathFinder.find_spec(name, [*self._folders, *sys.path])
        if spec is not None and spec.submodule_search_locations is not None:
            # A namespace package would otherwise search again, and only on sys.path.
            spec.submodule_search_locations = list(spec.submodule_search_locations)
        return spec
