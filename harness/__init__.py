"""Compare deep-learning frameworks on one task, and prove that they computed the same thing."""

import importlib
from typing import TYPE_CHECKING, Any

# Loaded on first use: `--help` must be quick, and a worker's environment has none of the libraries behind them.
_HOMES = {
    "run": "measure.calls",
    "matrix": "measure.calls",
    "verify": "measure.calls",
    "list": "measure.inventory",
    "report": "render.formats",
    "load": "records.store",
    "Record": "records.record",
    "Results": "records.results",
    "InputError": "errors",
}
__all__ = ["InputError", "Record", "Results", "load", "matrix", "report", "run", "verify"]

if TYPE_CHECKING:
    from harness.errors import InputError
    from harness.measure.calls import matrix, run, verify
    from harness.records.record import Record
    from harness.records.results import Results
    from harness.records.store import load
    from harness.render.formats import report


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'harness' has no attribute {name!r}")
    return getattr(importlib.import_module(f"harness.{_HOMES[name]}"), {"list": "inventory"}.get(name, name))
