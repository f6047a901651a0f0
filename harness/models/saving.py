"""A saved model is a folder with model.json and weights.npz. Neither can run code."""

import io
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import BaseModel, ValidationError
from pydantic_core import from_json

from harness.data.arrays import read_npz
from harness.data.encoding import Encoding
from harness.errors import InputError
from harness.launch.manifests import Plugin
from harness.records.store import write_whole
from harness.task.files import explain
from harness.task.model import resolve_layers, shape_text
from harness.task.schema import Task
from harness.worker import Layer, Weights, walk

FORMAT = 1
DESCRIPTION, WEIGHTS = "model.json", "weights.npz"


class SavedModel(BaseModel, frozen=True):
    format: Literal[1] = 1
    backend: (
        str | None
    )  # a built-in one's name. A path is never kept: loading a model must not run the code it names
    task: Task
    encoding: Encoding


def check_room(folder: Path) -> None:
    """Before training, so that neither an earlier model nor the new one is lost."""
    if any((folder / name).exists() for name in (DESCRIPTION, WEIGHTS)):
        raise InputError(
            f"--save: {folder} already holds a model. Choose another folder, or delete that one."
        )
    folder.mkdir(parents=True, exist_ok=True)


def save_model(
    folder: Path, task: Task, encoding: Encoding, weights: Weights, plugin: Plugin
) -> None:
    archive = io.BytesIO()
    np.savez(archive, **weights)  # type: ignore[arg-type]
    write_whole(folder / WEIGHTS, archive.getvalue())
    backend = plugin.reference if plugin.is_built_in else None
    model = SavedModel(backend=backend, task=task.without_folders(), encoding=encoding)
    write_whole(folder / DESCRIPTION, model.model_dump_json(indent=1) + "\n")


def load_model(folder: Path) -> tuple[SavedModel, tuple[Layer, ...], Weights]:
    file = folder / DESCRIPTION
    if not file.is_file() or not (folder / WEIGHTS).is_file():
        raise InputError(
            f"{folder} is no saved model: that has {DESCRIPTION} and {WEIGHTS}. Make one with run --save."
        )
    try:
        content = from_json(file.read_bytes())
        if (
            isinstance(content, dict)
            and isinstance(found := content.get("format"), int)
            and found > FORMAT
        ):
            raise InputError(
                f"{file} has model format {found}, and this harness reads up to {FORMAT}. Upgrade it."
            )
        model = SavedModel.model_validate(content)
    except ValidationError as error:
        raise InputError(f"{file} is damaged: {explain(error, content)}") from None
    except InputError:
        raise
    except ValueError as error:
        raise InputError(f"{file} is damaged: {error}.") from None
    layers, stored = (
        resolve_layers(model.task.model, model.encoding.shape),
        read_npz(folder / WEIGHTS),
    )
    shapes = {key: shape for layer in walk(layers) for key, shape in layer.tensors.items()}
    for key, shape in shapes.items():
        if key not in stored or stored[key].shape != shape or stored[key].dtype.kind != "f":
            raise InputError(
                f"{folder / WEIGHTS} does not fit the model: it needs {key}, of {shape_text(shape)} numbers."
            )
    return model, layers, {key: stored[key].astype(np.float32) for key in shapes}
