"""What is ready on this machine, and what would make the rest so. It downloads and installs nothing."""

import sys
from pathlib import Path

import pandas as pd

from harness.data.datasets import SOURCES
from harness.data.downloads import local_copy
from harness.launch.devices import gpu_names
from harness.launch.environments import packages_text, ready_python
from harness.launch.manifests import built_in_backends, find_backend
from harness.records.machine import this_machine
from harness.task.files import built_in_tasks, load_task


def inventory() -> pd.DataFrame:
    """The tasks, backends and devices, each with its state."""
    rows = [("task", name, *_task_state(name)) for name in built_in_tasks()]
    rows += [("backend", name, *_backend_state(name)) for name in built_in_backends()]
    rows.append(("device", "cpu", "ready", str(this_machine())))
    gpus = ", ".join(gpu_names())
    rows.append(
        (
            "device",
            "cuda",
            "ready" if gpus else "absent",
            gpus or "needs an NVIDIA GPU and its driver",
        )
    )
    return pd.DataFrame(rows, columns=["kind", "name", "state", "detail"])


def _task_state(name: str) -> tuple[str, str]:
    sources = SOURCES.get(load_task(name).task.data.dataset or "", [])
    if missing := [source.name for source in sources if not local_copy(source)]:
        return (
            "no data",
            f"downloaded on first use, or set HARNESS_DATA to a folder with {missing[0]}",
        )
    return "ready", "data is on this machine" if sources else "data ships with scikit-learn"


def _backend_state(name: str) -> tuple[str, str]:
    plugin = find_backend(name)
    if (python := ready_python(plugin)) is None:
        return "not installed", f"installed on first use: {packages_text(plugin)}"
    return "ready", "in this Python" if python == Path(
        sys.executable
    ) else "in its own cached environment"
