"""Turns the target into what the loss takes, and checks that the model's outputs fit it."""

import numpy as np
import pandas as pd

from harness.data.examples import Examples
from harness.errors import InputError, first_few
from harness.worker import Array


def encode_target(examples: Examples, loss: str, outputs: int) -> tuple[Array, list[str]]:
    """Class indices (rows,) for cross_entropy, or else numbers (rows, outputs); and the classes' names, if any."""
    y = (
        examples.y
        if isinstance(examples.y, pd.DataFrame)
        else examples.y.reshape(len(examples.y), -1)
    )
    if loss == "mse" or (loss == "binary_cross_entropy" and y.shape[1] > 1):
        return _numbers(y, loss, outputs), []
    indices, classes = class_indices(examples, places=max(2, outputs))
    if loss == "cross_entropy":
        if len(classes) != outputs:
            raise _misfit(outputs, f"{len(classes)} classes ({first_few(classes)})", len(classes))
        return indices, classes
    if len(classes) != 2:
        raise InputError(
            f"the target has {len(classes)} classes ({first_few(classes)}). Use the loss cross_entropy."
        )
    if outputs != 1:
        raise _misfit(outputs, "two classes, for which binary_cross_entropy takes one output", 1)
    return indices[:, None].astype(np.float64), classes


def class_indices(examples: Examples, places: int = 0) -> tuple[Array, list[str]]:
    """An array's whole numbers are class indices already, with at least `places` classes. Other labels are sorted."""
    y = examples.y
    if isinstance(y, np.ndarray):
        y = y.reshape(len(y), -1)
        if y.shape[1] > 1 and np.isin(y, (0, 1)).all() and (y.sum(1) == 1).all():
            y = y.argmax(1)[:, None]
    if y.shape[1] > 1:
        raise InputError(
            f"the target has {y.shape[1]} columns, but cross_entropy takes one label for each row."
        )
    labels = y.iloc[:, 0] if isinstance(y, pd.DataFrame) else y[:, 0]
    indices, values = pd.factorize(labels, sort=True)
    if len(values) < 2:
        raise InputError(
            f"the target has one class only ({label_text(values[0])}). There is nothing to tell apart."
        )
    if isinstance(y, pd.DataFrame) or y.dtype.kind in "US" or list(values) == [-1, 1]:
        return indices.astype(np.int32), [label_text(value) for value in values]
    if values[0] < 0 or (values != values.astype(int)).any():
        raise InputError(
            f"the labels ({first_few([label_text(value) for value in values])}) must be whole numbers from 0."
        )
    if places and values[-1] >= places:
        raise InputError(
            f"the label {label_text(values[-1])} is beyond the model's outputs, which stand for 0 to {places - 1}. "
            "Number the classes from 0, or give the last layer more units."
        )
    count = max(places, int(values[-1]) + 1)
    return labels.astype(np.int32), [
        *examples.class_names,
        *map(str, range(len(examples.class_names), count)),
    ]


def label_text(value: object) -> str:
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return str(value).removesuffix(".0") if isinstance(value, float | np.floating) else str(value)


def _numbers(y: pd.DataFrame | Array, loss: str, outputs: int) -> Array:
    try:
        numbers = np.asarray(y, np.float64)
    except ValueError:
        raise InputError(
            f"the target holds text, but {loss} takes numbers here. For classes, use cross_entropy."
        ) from None
    if loss != "mse" and not np.isin(numbers, (0, 1)).all():
        raise InputError(
            "with several outputs, binary_cross_entropy takes targets of 0 and 1 only."
        )
    if numbers.shape[1] != outputs:
        raise _misfit(outputs, f"{numbers.shape[1]} value(s) in each row", numbers.shape[1])
    return numbers


def _misfit(outputs: int, target: str, needed: int) -> InputError:
    return InputError(
        f"the model has {outputs} output(s), but the target has {target}. Give the last layer units = {needed}."
    )
