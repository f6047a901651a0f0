"""Carries a backend to a cluster's machine, with the code of its checkout that it imports."""

import os
from dataclasses import replace
from pathlib import Path

from harness.launch.checkouts import Checkout
from harness.launch.manifests import Plugin
from harness.launch.sources import python_files


class Shipment:
    """The contents of a backend's Python files, and of those that it needs from its checkout."""

    def __init__(self, plugin: Plugin, checkout: Checkout) -> None:
        files = [*plugin.files(), *checkout.files]
        if checkout.harness:
            files += python_files(checkout.harness)
        self._plugin = plugin
        self._checkout = replace(checkout, left_behind=_modules_outside(files, checkout))
        self._top = Path(os.path.commonpath([checkout.root, *checkout.import_folders, *files]))
        self._contents = {file: file.read_bytes() for file in files}

    def unpack(self, folder: Path) -> tuple[Plugin, Checkout]:
        """Write the files below the folder, and return the backend and checkout that lie there."""

        def moved(path: Path) -> Path:
            return folder.resolve() / path.relative_to(self._top)

        for file, content in self._contents.items():
            moved(file).parent.mkdir(parents=True, exist_ok=True)
            moved(file).write_bytes(content)
        checkout = self._checkout
        moved_checkout = replace(
            checkout,
            root=moved(checkout.root),
            import_folders=tuple(map(moved, checkout.import_folders)),
            files=tuple(map(moved, checkout.files)),
            harness=moved(checkout.harness) if checkout.harness else None,
        )
        return replace(self._plugin, code=moved(self._plugin.code)), moved_checkout


def _modules_outside(files: list[Path], checkout: Checkout) -> frozenset[str]:
    """The checkout's top-level modules that stay here. No installed one may pass for them."""
    names = set()
    for folder in checkout.import_folders:
        for path in folder.iterdir():
            file = checkout.module_file(path.stem) if path.stem.isidentifier() else None
            if file is not None and file not in files:
                names.add(path.stem)
    return frozenset(names)
