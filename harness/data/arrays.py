"""Reads examples from NumPy arrays and .npz archives."""

import math
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from harness.data.examples import Examples
from harness.errors import InputError
from harness.worker import Array

MAX_UNPACKED_BYTES = 16 * 2**30


def read_npz(path: Path) -> dict[str, Array]:
    try:
        with zipfile.ZipFile(path) as archive:
            refuse_oversized(archive, path.name)
            return {
                name[:-4].lower(): _read_member(archive, name, path)
                for name in archive.namelist()
                if name.endswith(".npy")
            }
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError) as error:
        raise InputError(
            f"{path.name} is not a whole .npz archive ({error}). Save it again with numpy.savez."
        ) from None


def refuse_oversized(archive: zipfile.ZipFile, place: str) -> None:
    if (size := sum(member.file_size for member in archive.infolist())) > MAX_UNPACKED_BYTES:
        raise InputError(
            f"{place} unpacks to {size / 2**30:,.0f} GB, and the limit is {MAX_UNPACKED_BYTES // 2**30} GB."
        )


def _read_member(archive: zipfile.ZipFile, name: str, path: Path) -> Array:
    with archive.open(name) as file:
        old = np.lib.format.read_magic(file) == (1, 0)
        shape, _, dtype = (
            np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0
        )(file)
        if dtype.hasobject:
            raise InputError(
                f"{path.name}: {name[:-4]} holds pickled Python objects, which could run code and are never loaded. "
                "Save it as numbers or text, with astype(float) or astype(str)."
            )
        if math.prod(shape) * dtype.itemsize > archive.getinfo(name).file_size:
            raise ValueError(f"{name} is smaller than its shape, {shape}")
        file.seek(0)
        return np.lib.format.read_array(file, allow_pickle=False)


def examples_from_arrays(arrays: Mapping[str, Array], place: str) -> Examples:
    suffixes = ["_train", "_test"] if "x_train" in arrays else [""]
    if any(f"{name}{suffix}" not in arrays for name in "xy" for suffix in suffixes):
        held = ", ".join(arrays) or "nothing"
        raise InputError(
            f"{place} holds {held}. It needs x_train, y_train, x_test and y_test, or x and y."
        )
    xs = [checked_features(arrays[f"x{suffix}"], f"{place}: x{suffix}") for suffix in suffixes]
    ys = [np.atleast_1d(arrays[f"y{suffix}"]) for suffix in suffixes]
    for suffix, x, y in zip(suffixes, xs, ys, strict=True):
        if len(x) != len(y):
            raise InputError(
                f"{place}: x{suffix} has {len(x):,} rows, but y{suffix} has {len(y):,}."
            )
        if y.ndim > 2 or not y.size or y.dtype.kind not in "biufUS":
            raise InputError(
                f"{place}: y{suffix} is {y.dtype} {y.shape}. It needs a label or some numbers for each row."
            )
        if y.dtype.kind == "f":
            _refuse_non_finite(y, f"{place}: y{suffix}")
    ys = [y.reshape(len(y), -1) for y in ys]
    if len(xs) == 1:
        return Examples(xs[0], ys[0])
    for name, (train, test) in {"x": xs, "y": ys}.items():
        if train.shape[1:] != test.shape[1:]:
            raise InputError(
                f"{place}: {name}_train's rows are {train.shape[1:]}, but {name}_test's are {test.shape[1:]}."
            )
    return Examples(np.concatenate(xs), np.concatenate(ys), test_rows=len(xs[1]))


def checked_features(x: Array, place: str) -> Array:
    """Rows of features, or NHWC images. One feature, or one channel, may come without its axis."""
    if x.dtype.kind not in "biuf" or not 1 <= x.ndim <= 4 or not x.size:
        raise InputError(
            f"{place} is {x.dtype} {x.shape}. It needs numbers: rows×features, or NHWC images."
        )
    if x.dtype.kind == "f":
        _refuse_non_finite(x, place)
    return x[..., None] if x.ndim in (1, 3) else x


def _refuse_non_finite(values: Array, place: str) -> None:
    limit = float(np.finfo(np.float32).max)
    if not -limit <= float(values.min()) <= float(values.max()) <= limit:
        row = np.argwhere(~(np.abs(values, dtype=np.float64) <= limit))[0][0]
        raise InputError(
            f"{place} has NaN, an infinity or a number beyond float32 in row {row}. Fill it or drop the row."
        )
