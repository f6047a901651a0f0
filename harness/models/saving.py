"""A saved model is a folder with model.json and weights.npz. Neither can run code."""

import io
from pathlib import Path, PurePath
from typing import Literal

import numpy as np
from pydantic import BaseModel

from harness.data.encoding import Encoding
from harness.errors import InputError
from harness.launch.manifests import Plugin
from harness.records.store import write_whole
from harness.task.schema import Task
from harness.worker import Weights

FORMAT = 1
DESCRIPTION, WEIGHTS = "model.json", "weights.npz"


class SavedModel(BaseModel, frozen=True):
    format: Literal[1] = 1
    backend: str | None  # a built-in one's name. A path is never kept: loading a model must not run the code it names
    task: Task
    encoding: Encoding


def check_room(folder: Path) -> None:
    """Before training, so that neither an earlier model nor the new one is lost."""
    if any((folder / name).exists() for name in (DESCRIPTION, WEIGHTS)):
        raise InputError(f"--save: {folder} already holds a model. Choose another folder, or delete that one.")
    folder.mkdir(parents=True, exist_ok=True)


def save_model(folder: Path, task: Task, encoding: Encoding, weights: Weights, plugin: Plugin) -> None:
    archive = io.BytesIO()
    np.savez(archive, **weights)  # type: ignore[arg-type]
    write_whole(folder / WEIGHTS, archive.getvalue())
    paths = {key: PurePath(path).name for key, path in task.data if key.endswith("path") and path}
    task = task.model_copy(update={"data": task.data.model_copy(update=paths)})
    model = SavedModel(backend=plugin.reference if plugin.is_built_in else None, task=task, encoding=encoding)
    write_whole(folder / DESCRIPTION, model.model_dump_json(indent=1) + "\n")
