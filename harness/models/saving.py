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
from harness.task.model import resolve_layers
from harness.task.schema import Task
from harness.worker import Layer, Weights, walk
from harness.worker.graph import shape_text

FORMAT = 1
DESCRIPTION = "model.json"
WEIGHTS = "weights.npz"


class SavedModel(BaseModel, frozen=True):
    """The content of model.json: all that a prediction needs besides the weights."""

    format: Literal[1] = 1
    # The name of the built-in backend that trained it, or None for any other. A path is never
    # stored, because loading a model must not run code that the model names.
    backend: str | None
    task: Task
    encoding: Encoding


def check_room(folder: Path) -> None:
    """Create the folder for a model, or refuse it if it holds one already.

    Call this before training, so that neither an earlier model nor the new one is lost.
    """
    if (folder / DESCRIPTION).exists() or (folder / WEIGHTS).exists():
        raise InputError(
            f"--save: {folder} already holds a model. Choose another folder, or delete that one."
        )
    folder.mkdir(parents=True, exist_ok=True)


def save_model(
    folder: Path, task: Task, encoding: Encoding, weights: Weights, plugin: Plugin
) -> None:
    """Write a trained model's weights and description into the folder."""
    archive = io.BytesIO()
    np.savez(archive, **weights)  # type: ignore[arg-type]
    write_whole(folder / WEIGHTS, archive.getvalue())
    backend = plugin.reference if plugin.is_built_in else None
    model = SavedModel(backend=backend, task=task.without_folders(), encoding=encoding)
    write_whole(folder / DESCRIPTION, model.model_dump_json(indent=1) + "\n")


def load_model(folder: Path) -> tuple[SavedModel, tuple[Layer, ...], Weights]:
    """Read a saved model, and return its description, its layers and its float32 weights."""
    if not (folder / DESCRIPTION).is_file() or not (folder / WEIGHTS).is_file():
        raise InputError(
            f"{folder} is no saved model: that has {DESCRIPTION} and {WEIGHTS}. "
            "Make one with run --save."
        )
    model = _read_description(folder / DESCRIPTION)
    layers = resolve_layers(model.task.model, model.encoding.shape)
    return model, layers, _read_weights(folder / WEIGHTS, layers)


def _read_description(file: Path) -> SavedModel:
    try:
        content = from_json(file.read_bytes())
    except ValueError as error:
        raise InputError(f"{file} is damaged: {error}.") from None
    version = content.get("format") if isinstance(content, dict) else None
    if isinstance(version, int) and version > FORMAT:
        raise InputError(
            f"{file} has model format {version}, and this harness reads up to {FORMAT}. Upgrade it."
        )
    try:
        return SavedModel.model_validate(content)
    except ValidationError as error:
        raise InputError(f"{file} is damaged: {explain(error, content)}") from None


def _read_weights(file: Path, layers: tuple[Layer, ...]) -> Weights:
    stored = read_npz(file)
    weights: Weights = {}
    for layer in walk(layers):
        for key, shape in layer.tensors.items():
            tensor = stored.get(key)
            if tensor is None or tensor.shape != shape or tensor.dtype.kind != "f":
                raise InputError(
                    f"{file} does not fit the model: "
                    f"it needs {key}, of {shape_text(shape)} numbers."
                )
            weights[key] = tensor.astype(np.float32)
    return weights
