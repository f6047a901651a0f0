"""Small inputs for the tests."""

import json
import os
import re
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
    if isinstance(value, dict):
        return (
            "{"
            + ", ".join(f"{key} = {toml(item)}" for key, item in value.items() if item is not None)
            + "}"
        )
    return (
        "[" + ", ".join(map(toml, value)) + "]"
        if isinstance(value, list)
        else json.dumps(value, ensure_ascii=False)
    )


def write_task(folder, name, arrays, layers, *, init=None, data=None, **train):
    """A task file with its .npz beside it."""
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
    return {"type": "dense", "units": units, "activation": activation}


def command(*arguments, **options):
    """Run the command line as a user would."""
    line = [sys.executable, "-m", "harness", *map(str, arguments)]
    return subprocess.run(line, capture_output=True, text=True, check=False, **options)


def record(backend="a", seconds=1.0, repeat=0, **changes):
    """A record of four equal epochs, as if measured."""
    facts = {
        "task": "demo",
        "backend": backend,
        "mode": "tuned",
        "device": "cpu",
        "seed": repeat,
        "repeat": repeat,
        "status": "ok",
        "verified": True,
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
    return Record.model_validate({**facts, **changes})


def plugin(name="plug", body="pass", manifest=None):
    """The example backend, with `body` as the body of a subclass. It is written in the current folder."""
    folder = Path(name).absolute()
    folder.mkdir(parents=True, exist_ok=True)
    changes = f"\n\nimport os, signal, sys, time\n\n\nclass Changed(NumpyMlp):\n{indent(dedent(body), '    ')}\n"
    (folder / "__init__.py").write_text(EXAMPLE.read_text() + changes)
    if manifest:
        (folder / "backend.toml").write_text(manifest)
    return folder


def small_task(name="small", rows=30, **train):
    """Three classes, for the example backend, in the current folder."""
    random = np.random.RandomState(0)
    y = np.arange(rows) % 3
    arrays = {"x": random.standard_normal((rows, 4)) + y[:, None], "y": y}
    return write_task(Path.cwd(), name, arrays, [dense(5, "relu"), dense(3)], **train)


def store(folder, records):
    Path(folder).mkdir(parents=True, exist_ok=True)
    for index, item in enumerate(records):
        Path(folder, f"{index}.json").write_text(item.model_dump_json(by_alias=True))
    return Path(folder)


def rows_of(markdown):
    """The first table in the text, as a dict for each row."""
    table = next(part for part in markdown.split("\n\n") if part.startswith("|"))
    head, _, *rows = (
        [cell.strip() for cell in re.split(r"(?<!\\)\|", line)[1:-1]] for line in table.splitlines()
    )
    return [dict(zip(head, row, strict=True)) for row in rows]


needs_data = pytest.mark.skipif(
    not os.environ.get("HARNESS_DATA"), reason="HARNESS_DATA is not set"
)
