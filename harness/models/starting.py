"""Reads the weights that `model.weights` names, for a training to start from."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from harness.data.arrays import read_npz
from harness.data.encoding import Encoding
from harness.data.preparation import Prepared
from harness.errors import InputError, first_few
from harness.models.saving import WEIGHTS, load_model
from harness.task.schema import Model
from harness.worker import TensorSpec, Weights, tensor_specs
from harness.worker.graph import shape_text

_NEW_LAYERS_HINT = "To start a layer afresh, list its position in model.new_layers."


@dataclass(frozen=True)
class GivenWeights:
    """The tensors of a file, but for those of the model's new layers."""

    place: str  # what messages call the file
    tensors: Weights
    new_positions: frozenset[int]
    encoding: Encoding | None  # of the saved model that they come from, if they do

    def fingerprint(self) -> str:
        """A short hash of the values, which tells whether two runs started alike."""
        digest = hashlib.sha256()
        for key in sorted(self.tensors):
            digest.update(f"{key} {self.tensors[key].shape}".encode())
            digest.update(self.tensors[key].tobytes())
        return digest.hexdigest()[:16]

    def check_fit(self, data: Prepared) -> None:
        """Raise InputError unless these are exactly the tensors of the layers that are not new."""
        kept = [layer for index, layer in enumerate(data.layers) if index not in self.new_positions]
        specs = tensor_specs(kept)
        for spec in specs:
            self._check_tensor(spec)
        unused = sorted(self.tensors.keys() - {spec.key for spec in specs})
        if unused:
            raise InputError(
                f"{self.place} has tensors that the model lacks: {first_few(unused)}. "
                "Check the layers against those that it was saved from."
            )
        keeps_embedding = any(layer.type == "embedding" for layer in kept)
        if keeps_embedding and self.encoding and _tokens(self.encoding) != _tokens(data.encoding):
            raise InputError(
                f"{self.place} was trained on other words or characters than these training rows "
                f"have, so its embedding does not apply. {_NEW_LAYERS_HINT}"
            )

    def _check_tensor(self, spec: TensorSpec) -> None:
        tensor = self.tensors.get(spec.key)
        if tensor is None:
            raise InputError(
                f"{self.place} lacks {spec.key}, of {shape_text(spec.shape)} numbers. "
                + _NEW_LAYERS_HINT
            )
        if tensor.shape != spec.shape:
            raise InputError(
                f"{self.place} has {spec.key} as {shape_text(tensor.shape) or 'one number'}, but "
                f"the model needs {shape_text(spec.shape)} ({', '.join(spec.axes)}). "
                + _NEW_LAYERS_HINT
            )


def load_given_weights(model: Model, folder: Path) -> GivenWeights | None:
    """Read `model.weights`, if the task has it. A relative path starts from `folder`."""
    if model.weights is None:
        return None
    path = folder / Path(model.weights).expanduser()
    if not path.exists():
        raise InputError(
            f"model.weights: there is no file {path}. The path is relative to the task file."
        )
    encoding = None
    if path.is_dir():
        saved, _layers, stored = load_model(path)
        encoding = saved.encoding
    elif path.suffix.lower() == ".npz":
        stored = read_npz(path)
    else:
        raise InputError(
            f"model.weights is {path.name}, but it must be an .npz such as a saved model's "
            f"{WEIGHTS}, or a saved model's folder. Other formats may hold code, and are not read."
        )

    new_positions = frozenset(index % len(model.layers) for index in model.new_layers or ())
    tensors = {}
    for key, values in stored.items():
        if _is_replaced(key, new_positions, len(model.layers)):
            continue
        if values.dtype.kind != "f" or not (np.abs(values) <= np.finfo(np.float32).max).all():
            raise InputError(f"{path.name}: {key} must hold finite floating-point numbers.")
        tensors[key] = values.astype(np.float32, order="C")
    return GivenWeights(path.name, tensors, new_positions, encoding)


def _is_replaced(key: str, new_positions: frozenset[int], layer_count: int) -> bool:
    """Whether a stored tensor gives way to a new layer. A new last one replaces any beyond it."""
    position, _, _ = key.partition(".")
    return position.isdecimal() and min(int(position), layer_count - 1) in new_positions


def _tokens(encoding: Encoding) -> str | list[str] | None:
    """What the tokens stand for, where the harness numbered them."""
    return encoding.lone_text.words if encoding.lone_text else encoding.alphabet
