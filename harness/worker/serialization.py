"""Carries jobs and outcomes between processes, as JSON and .npy files: never as a pickle."""

from __future__ import annotations

import dataclasses
import itertools
import json
from pathlib import Path
from typing import Any

import numpy as np

from harness.worker.contract import Layer, Optimizer, Setup
from harness.worker.jobs import Job, Observation, Outcome, Trial

_TYPES = {
    kind.__name__: kind for kind in (Layer, Optimizer, Setup, Trial, Observation, Job, Outcome)
}


def pack(value: Any, file: Path) -> None:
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
    def decode(item: dict[str, Any]) -> Any:
        if "$mapped" in item:
            # Copy-on-write, since some frameworks refuse a read-only array.
            return np.asarray(np.load(item["$mapped"], mmap_mode="c"))
        if "$array" in item:
            return np.load(file.with_name(item["$array"]))
        if "$type" in item:
            return _TYPES[item.pop("$type")](**{key: _frozen(value) for key, value in item.items()})
        return item

    return json.loads(file.read_text("utf-8"), object_hook=decode)


def _is_whole_file(array: Any) -> bool:
    """A slice of a mapped array keeps the file's name, but has the whole array as its base."""
    return (
        isinstance(array, np.memmap)
        and array.filename is not None
        and not isinstance(array.base, np.ndarray)
    )


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value
