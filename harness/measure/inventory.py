"""`list`: what is ready on this machine, and what the rest needs. It installs nothing."""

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
    """Return a row for each task, backend and device, with its state."""
    rows = []
    for name in built_in_tasks():
        rows.append(("task", name, *_task_state(name)))
    for name in built_in_backends():
        rows.append(("backend", name, *_backend_state(name)))
    rows.append(("device", "cpu", "ready", str(this_machine())))
    rows.append(("device", "cuda", *_cuda_state()))
    return pd.DataFrame(rows, columns=["kind", "name", "state", "detail"])


def _task_state(name: str) -> tuple[str, str]:
    dataset = load_task(name).task.data.dataset
    sources = SOURCES.get(dataset or "", [])
    if not sources:
        return "ready", "data ships with scikit-learn"
    missing = [source.name for source in sources if not local_copy(source)]
    if missing:
        remedy = f"downloaded on first use, or set HARNESS_DATA to a folder with {missing[0]}"
        return "no data", remedy
    return "ready", "data is on this machine"


def _backend_state(name: str) -> tuple[str, str]:
    plugin = find_backend(name)
    python = ready_python(plugin)
    if python is None:
        return "not installed", f"installed on first use: {packages_text(plugin)}"
    if python == Path(sys.executable):
        return "ready", "in this Python"
    return "ready", "in its own cached environment"


def _cuda_state() -> tuple[str, str]:
    gpus = ", ".join(gpu_names())
    if gpus:
        return "ready", gpus
    return "absent", "needs an NVIDIA GPU and its driver"
