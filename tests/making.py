"""Small inputs for the tests."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from textwrap import dedent, indent

import numpy as np
import pytest

from harness.records.record import Record

ROOT = Path(__file__).resolve().parent.parent
EXAMPLE = ROOT / "examples" / "numpy_mlp.py"


def toml(value):
    """Write a value as inline TOML. Keys whose value is None are left out."""
    if isinstance(value, dict):
        pairs = [f"{key} = {toml(item)}" for key, item in value.items() if item is not None]
        return "{" + ", ".join(pairs) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(toml(item) for item in value) + "]"
    return json.dumps(value, ensure_ascii=False)


def write_task(folder, name, arrays, layers, *, init=None, data=None, **train):
    """Write a task file with its .npz beside it. Other keywords go into its train section."""
    np.savez(folder / f"{name}.npz", **arrays)
    train = {
        "loss": "cross_entropy",
        "optimizer": {"type": "sgd"},
        "batch_size": 4,
        "epochs": 2,
        **train,
    }
    content = {
        "data": {"path": f"{name}.npz", **(data or {})},
        "model": {"init": init, "layers": layers},
        "train": train,
    }
    file = folder / f"{name}.toml"
    file.write_text("\n".join(f"{key} = {toml(value)}" for key, value in content.items()))
    return file


def dense(units, activation=None):
    """Return a dense layer, as a task file has it."""
    return {"type": "dense", "units": units, "activation": activation}


def command(*arguments, **options):
    """Run the command line as a user would."""
    line = [sys.executable, "-m", "harness", *map(str, arguments)]
    return subprocess.run(line, capture_output=True, text=True, check=False, **options)


def record(backend="a", seconds=1.0, repeat=0, **changes):
    """Make a record of four equal epochs, as if measured. Keywords replace its fields."""
    fields = {
        "task": "demo",
        "backend": backend,
        "mode": "tuned",
        "device": "cpu",
        "seed": repeat,
        "repeat": repeat,
        "status": "ok",
        "verified": True,
        "proof_version": 2,
        "run_id": "one",
        "started": f"2027-01-01T00:00:{repeat % 60:02}",
        "threads": 2,
        "machine": {"cpu": "Chip", "cores": 2, "memory_gb": 8, "system": "Linux"},
        "resolved_task": {"train": {"epochs": 4, "batch_size": 10}},
        "data_fingerprint": "abc",
        "train_rows": 100,
        "test_rows": 1000,
        "test_accuracy": 0.9,
        "test_loss": 0.25,
        "train_seconds": seconds,
        "epoch_seconds": [seconds / 4] * 4,
        "steps_per_epoch": 10,
        "step_us": seconds / 40 * 1e6,
        "compile_seconds": 0.0,
        "startup_seconds": 1.0,
        "peak_memory_mb": 100.0,
    }
    return Record.model_validate({**fields, **changes})


def plugin(name="plug", body="pass", manifest=None):
    """Write a subclass of the example backend in the current folder. `body` is its class body."""
    folder = Path(name).absolute()
    folder.mkdir(parents=True, exist_ok=True)
    imports = "import os, signal, sys, time"
    subclass = "class Changed(NumpyMlp):\n" + indent(dedent(body), "    ")
    (folder / "__init__.py").write_text(f"{EXAMPLE.read_text()}\n\n{imports}\n\n\n{subclass}\n")
    if manifest:
        (folder / "backend.toml").write_text(manifest)
    return folder


def changed_backend(name, *edits):
    """Copy a built-in backend to the current folder. Each edit is (file, old text, new text)."""
    folder = Path(shutil.copytree(ROOT / "backends" / name, "changed")).absolute()
    for file, old, new in edits:
        source = (folder / file).read_text()
        assert old in source
        (folder / file).write_text(source.replace(old, new))
    return folder


def small_task(name="small", rows=30, **train):
    """Write a three-class task that the example backend can train, in the current folder."""
    random = np.random.RandomState(0)
    y = np.arange(rows) % 3
    arrays = {"x": random.standard_normal((rows, 4)) + y[:, None], "y": y}
    return write_task(Path.cwd(), name, arrays, [dense(5, "relu"), dense(3)], **train)


def store(folder, records):
    """Write each record to a file in the folder, and return the folder."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    for index, item in enumerate(records):
        Path(folder, f"{index}.json").write_text(item.model_dump_json(by_alias=True))
    return Path(folder)


def rows_of(markdown):
    """Parse the first Markdown table in the text into a dict for each row."""
    table = next(part for part in markdown.split("\n\n") if part.startswith("|"))
    header, _rule, *lines = table.splitlines()
    columns = _cells_of(header)
    return [dict(zip(columns, _cells_of(line), strict=True)) for line in lines]


def _cells_of(line):
    parts = re.split(r"(?<!\\)\|", line)  # at each bar that is not escaped
    return [cell.strip() for cell in parts[1:-1]]


needs_data = pytest.mark.skipif(
    not os.environ.get("HARNESS_DATA"), reason="HARNESS_DATA is not set"
)
