"""Takes in each kind of data that `new` accepts: a file, a folder of images, or data in memory."""

import io
from collections.abc import Mapping
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from harness.authoring.choices import Choice
from harness.data.arrays import examples_from_arrays
from harness.data.examples import Examples
from harness.data.images import class_images, image_shapes
from harness.data.loading import examples_from_tables
from harness.errors import InputError
from harness.task.schema import Data
from harness.worker import Array

MAX_IMAGE_SIDE = 64
Source: TypeAlias = str | Path | pd.DataFrame | tuple[Array, Array] | Mapping[str, Array]


def join_targets(x: pd.DataFrame, y: Array) -> tuple[pd.DataFrame, list[str]]:
    """Return one table with the features and the targets, and the names of the targets."""
    targets = pd.DataFrame(y)
    targets = targets.rename(
        columns=lambda name: name if isinstance(name, str) else f"target{name}"
    )
    table = pd.concat([x, targets.set_axis(x.index)], axis=1)
    return table, list(targets.columns)


def stored_suffix(data: Source) -> str:
    """Return the suffix of the file in which data from memory is saved."""
    return ".parquet" if isinstance(data, pd.DataFrame) else ".npz"


def read_from_memory(data: Source, section: Data) -> tuple[Examples, bytes]:
    """Return the examples in a DataFrame or in arrays, and the content of a file to hold them."""
    if section.test_path:
        raise InputError(
            "a test file goes with a data file. "
            "For arrays, give x_train, y_train, x_test and y_test."
        )
    if isinstance(data, pd.DataFrame):
        return examples_from_tables([data], section), _parquet_bytes(data)
    arrays = _named_arrays(data)
    archive = io.BytesIO()
    np.savez(archive, **arrays)  # type: ignore[arg-type]
    return examples_from_arrays(arrays, "the data"), archive.getvalue()


def _parquet_bytes(table: pd.DataFrame) -> bytes:
    """All but integers and floats are saved as text, which is how a DataFrame is read too."""
    as_text = {name: "string" for name, dtype in table.dtypes.items() if dtype.kind not in "iuf"}
    return table.astype(as_text).rename(columns=str).to_parquet(index=False)


def _named_arrays(data: Source) -> dict[str, Array]:
    if isinstance(data, tuple) and len(data) == 2:
        data = {"x": data[0], "y": data[1]}
    if not isinstance(data, Mapping):
        raise InputError(
            "the data must be a path, a DataFrame, a pair (x, y), or a dict of arrays."
        )
    arrays = {}
    for name, values in data.items():
        array = np.asarray(values)
        # NumPy would pickle an array of objects, and a pickle is never loaded.
        arrays[name] = array.astype(str) if array.dtype == object else array
    return arrays


def image_folder_choices(folder: Path) -> dict[str, Choice]:
    """Choose the paths, the image size and the channels for a folder of images."""
    paths = _train_and_test_folders(folder)
    choices = {key: Choice(str(path)) for key, path in paths.items()}

    shapes = image_shapes(class_images(paths["path"]))
    commonest_shape, _count = shapes.most_common(1)[0]
    height, width, _channels = commonest_shape
    scale = min(1, MAX_IMAGE_SIDE / max(height, width))
    size = [max(1, round(side * scale)) for side in (height, width)]
    choices["image_size"] = Choice(
        size, f"every image is resized; the commonest is {height}×{width}"
    )
    channels = max(shape[2] for shape in shapes)
    choices["channels"] = Choice(channels, "1 is grey, and 3 is colour")
    return choices


def _train_and_test_folders(folder: Path) -> dict[str, Path]:
    """Find a split such as train/ and test/, or else take the whole folder. The keys are Data's."""
    train = _find_split_folder(folder, "train")
    test = _find_split_folder(folder, "test") or _find_split_folder(folder, "val")
    if train and test:
        return {"path": train, "test_path": test}
    return {"path": folder}


def _find_split_folder(folder: Path, word: str) -> Path | None:
    """The first sub-folder that has the word in its name, and folders of classes inside it."""
    for candidate in sorted(folder.iterdir()):
        if not candidate.is_dir() or word not in candidate.name.casefold():
            continue
        if any(entry.is_dir() for entry in candidate.iterdir()):
            return candidate
    return None
