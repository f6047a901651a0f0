"""The kinds of layer. Each has one module, which gives its keys, shapes, tensors and meaning.

Importing this package imports them all, so a new kind needs no entry elsewhere.
"""

import importlib
import pkgutil

from harness.layers.base import KINDS

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")

__all__ = ["KINDS"]
