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
# Values of NumPy's `dtype.kind`.
NUMBER_KINDS = "biuf"  # boolean, signed integer, unsigned integer, float
TEXT_KINDS = "US"  # Unicode, bytes


def read_npz(path: Path) -> dict[str, Array]:
    """Read every array of an .npz archive, by its name in lower case. Pickles are refused."""
    try:
        with zipfile.ZipFile(path) as archive:
            refuse_oversized(unpacked_size(archive), path.name)
            arrays = {}
            for member in archive.namelist():
                if member.endswith(".npy"):
                    name = member.removesuffix(".npy").lower()
                    arrays[name] = _read_member(archive, member, path)
            return arrays
    except InputError:  # a kind of ValueError, but it has its own message
        raise
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError) as error:
        raise InputError(
            f"{path.name} is not a whole .npz archive ({error}). Save it again with numpy.savez."
        ) from None


def refuse_oversized(size: int, place: str) -> None:
    """Raise InputError if a file unpacks to `size` bytes, and that is over the limit."""
    if size > MAX_UNPACKED_BYTES:
        raise InputError(
            f"{place} unpacks to too much data: the limit is {MAX_UNPACKED_BYTES // 2**30} GB."
        )


def unpacked_size(archive: zipfile.ZipFile) -> int:
    """The bytes in all of the archive's files."""
    return sum(member.file_size for member in archive.infolist())


def _read_member(archive: zipfile.ZipFile, member: str, path: Path) -> Array:
    """Check the array's header first, because NumPy allocates whatever size it claims."""
    with archive.open(member) as file:
        if np.lib.format.read_magic(file) == (1, 0):
            shape, _, dtype = np.lib.format.read_array_header_1_0(file)
        else:
            shape, _, dtype = np.lib.format.read_array_header_2_0(file)
        if dtype.hasobject:
            raise InputError(
                f"{path.name}: {member.removesuffix('.npy')} holds pickled Python objects, "
                "which could run code and are never loaded. "
                "Save it as numbers or text, with astype(float) or astype(str)."
            )
        if math.prod(shape) * dtype.itemsize > archive.getinfo(member).file_size:
            raise ValueError(f"{member} is smaller than its shape, {shape}")
        file.seek(0)
        return np.lib.format.read_array(file, allow_pickle=False)


def examples_from_arrays(arrays: Mapping[str, Array], place: str) -> Examples:
    """Check and join arrays named x and y, or x_train, y_train, x_test and y_test."""
    has_test_set = "x_train" in arrays
    suffixes = ["_train", "_test"] if has_test_set else [""]
    for suffix in suffixes:
        if f"x{suffix}" not in arrays or f"y{suffix}" not in arrays:
            contents = ", ".join(arrays) or "nothing"
            raise InputError(
                f"{place} holds {contents}. "
                "It needs x_train, y_train, x_test and y_test, or x and y."
            )
    xs = [checked_features(arrays[f"x{suffix}"], f"{place}: x{suffix}") for suffix in suffixes]
    ys = []
    for suffix, x in zip(suffixes, xs, strict=True):
        y = np.atleast_1d(arrays[f"y{suffix}"])
        if len(x) != len(y):
            raise InputError(
                f"{place}: x{suffix} has {len(x):,} rows, but y{suffix} has {len(y):,}."
            )
        ys.append(_checked_targets(y, f"{place}: y{suffix}"))
    has_added_channel = arrays[f"x{suffixes[0]}"].ndim == 3
    if not has_test_set:
        return Examples(xs[0], ys[0], has_added_channel=has_added_channel)
    for name, (train, test) in {"x": xs, "y": ys}.items():
        if train.shape[1:] != test.shape[1:]:
            raise InputError(
                f"{place}: {name}_train's rows are {train.shape[1:]}, "
                f"but {name}_test's are {test.shape[1:]}."
            )
    return Examples(
        np.concatenate(xs),
        np.concatenate(ys),
        test_rows=len(xs[1]),
        has_added_channel=has_added_channel,
    )


def checked_features(x: Array, place: str) -> Array:
    """Check that `x` is finite numbers, and return it as rows×features or as NHWC images.

    A single feature, or a single channel, may come without its axis, which is then added.
    """
    if x.dtype.kind not in NUMBER_KINDS or not 1 <= x.ndim <= 4 or not x.size:
        raise InputError(
            f"{place} is {x.dtype} {x.shape}. "
            "It needs numbers: rows×features, rows×length×channels, or NHWC images."
        )
    if x.dtype.kind == "f":
        _refuse_non_finite(x, place)
    return x[..., None] if x.ndim in (1, 3) else x


def _checked_targets(y: Array, place: str) -> Array:
    """Check that `y` is labels or finite numbers: rows×targets, or rows×positions×targets."""
    if y.ndim > 3 or not y.size or y.dtype.kind not in NUMBER_KINDS + TEXT_KINDS:
        raise InputError(
            f"{place} is {y.dtype} {y.shape}. It needs a label or some numbers for each row."
        )
    if y.dtype.kind == "f":
        _refuse_non_finite(y, place)
    return y[:, None] if y.ndim == 1 else y


def _refuse_non_finite(values: Array, place: str) -> None:
    limit = float(np.finfo(np.float32).max)
    # The extremes need no copy of the array, and a NaN anywhere makes both of them NaN.
    if -limit <= float(values.min()) <= float(values.max()) <= limit:
        return
    fits = np.abs(values, dtype=np.float64) <= limit
    row = np.argwhere(~fits)[0][0] + 1
    raise InputError(
        f"{place} has NaN, an infinity or a number beyond float32 in row {row:,}. "
        "Fill it or drop the row."
    )
