"""Carries jobs and outcomes between processes, as JSON and .npy files: never as a pickle."""

from __future__ import annotations

import dataclasses
import itertools
import json
from pathlib import Path
from typing import Any

import numpy as np

from harness.worker.contract import Setup
from harness.worker.graph import Layer, TensorSpec, Window
from harness.worker.jobs import Job, Outcome, Verdict
from harness.worker.optimizer import Optimizer, Schedule

# A harness may drive the worker of another checkout, and reads this line there before it does.
# Raise it with any change to the start script's settings, the events, or a field's meaning.
FORMAT = 3

_TYPES = {
    kind.__name__: kind
    for kind in (Layer, TensorSpec, Window, Optimizer, Schedule, Setup, Job, Outcome)
}


def field_names() -> dict[str, list[str]]:
    """The fields of each type that is carried, on which a harness and its worker must agree."""
    types = {**_TYPES, "Verdict": Verdict}
    return {
        name: sorted(field.name for field in dataclasses.fields(kind))
        for name, kind in types.items()
    }


def pack(value: Any, file: Path) -> None:
    """Write `value` to `file` as JSON, with its arrays in .npy files beside it.

    An array that is already mapped from a file is named rather than copied.
    """
    numbers = itertools.count()

    def encode(item: Any) -> Any:
        if dataclasses.is_dataclass(item):
            return {"$type": type(item).__name__, **vars(item)}
        if _is_whole_file(item):
            return {"$mapped": str(item.filename)}
        name = f"{file.stem}-{next(numbers)}.npy"
        np.save(file.with_name(name), item, allow_pickle=False)
        return {"$array": name}

    file.write_text(json.dumps(value, default=encode), "utf-8")


def unpack(file: Path) -> Any:
    """Read back the value that `pack` wrote to `file`."""

    def decode(item: dict[str, Any]) -> Any:
        if "$mapped" in item:
            # Copy-on-write, since some frameworks refuse a read-only array.
            return np.asarray(np.load(item["$mapped"], mmap_mode="c"))
        if "$array" in item:
            return np.load(file.with_name(item["$array"]))
        if "$type" in item:
            dataclass_type = _TYPES[item.pop("$type")]
            fields = {name: _lists_to_tuples(value) for name, value in item.items()}
            if "settings" in fields:
                fields["settings"] = {
                    key: _lists_to_tuples(value) for key, value in fields["settings"].items()
                }
            return dataclass_type(**fields)
        return item

    return json.loads(file.read_text("utf-8"), object_hook=decode)


def _is_whole_file(array: Any) -> bool:
    """Whether the array is all of a memory-mapped file."""
    if not isinstance(array, np.memmap) or array.filename is None:
        return False
    # A slice of a mapped array keeps the file's name, but has the whole array as its base.
    return not isinstance(array.base, np.ndarray)


def _lists_to_tuples(value: Any) -> Any:
    """JSON has only lists, and the frozen dataclasses hold tuples."""
    if isinstance(value, list):
        return tuple(_lists_to_tuples(item) for item in value)
    return value
