"""Compare deep-learning frameworks on one task, and prove that they computed the same thing."""

import importlib
from typing import TYPE_CHECKING, Any

# The module of each public name. It is imported on first use, because `--help` must be quick and
# because a worker's environment lacks the libraries that these modules need.
_MODULES = {
    "run": "measure.calls",
    "matrix": "measure.calls",
    "verify": "measure.calls",
    "gate": "measure.gate",
    "list": "measure.inventory",
    "compare": "analysis.comparison",
    "report": "render.formats",
    "new": "authoring.drafting",
    "describe": "authoring.describing",
    "predict": "models.predicting",
    "cache": "launch.caches",
    "load": "records.store",
    "Record": "records.record",
    "Results": "records.results",
    "InputError": "errors",
    "MeasurementError": "errors",
}

if TYPE_CHECKING:
    from harness.analysis.comparison import compare as compare
    from harness.authoring.describing import describe as describe
    from harness.authoring.drafting import new as new
    from harness.errors import InputError as InputError
    from harness.errors import MeasurementError as MeasurementError
    from harness.launch.caches import cache as cache
    from harness.measure.calls import matrix as matrix
    from harness.measure.calls import run as run
    from harness.measure.calls import verify as verify
    from harness.measure.gate import gate as gate
    from harness.models.predicting import predict as predict
    from harness.records.record import Record as Record
    from harness.records.results import Results as Results
    from harness.records.store import load as load
    from harness.render.formats import report as report


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'harness' has no attribute {name!r}")
    module = importlib.import_module(f"harness.{_MODULES[name]}")
    if name == "list":  # defined under another name, so as not to hide the built-in
        return module.inventory
    return getattr(module, name)
