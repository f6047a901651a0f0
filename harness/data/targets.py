"""Turns the target into what the loss takes, and checks that the model's outputs fit it."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd

from harness.data.arrays import TEXT_KINDS
from harness.data.examples import Examples
from harness.errors import InputError, first_few
from harness.worker import Array
from harness.worker.graph import Shape, shape_text
from harness.worker.metrics import REGRESSION_LOSSES


def encode_target(examples: Examples, loss: str, output: Shape) -> tuple[Array, list[str]]:
    """Return the targets as the loss takes them, and the classes' names if there are classes.

    `output` is the shape of the model's output for one row. For cross_entropy the targets are
    class indices, and lack its last axis. For the other losses they are numbers of that shape.
    """
    row_shape = examples.y.shape[1:]
    if len(row_shape) == 2 and row_shape not in (output, (*output[:-1], 1)):
        raise InputError(
            f"the target has rows of {shape_text(row_shape)}, "
            f"but the model's output has rows of {shape_text(output)}."
        )
    if len(output) == 1:
        return _encode_rows(examples, loss, output[0])
    positions, outputs = output
    y = np.asarray(examples.y)
    per_row = math.prod(y.shape[1:])
    is_label_each = loss == "cross_entropy" and per_row == positions
    if not is_label_each and per_row != positions * outputs:
        needed = positions if loss == "cross_entropy" else shape_text(output)
        raise InputError(
            f"the model's output is a sequence of {shape_text(output)}, so the target needs "
            f"{needed} values in each row, but it has {per_row}. "
            "For one answer to a row, put global_avg_pool or flatten before the last layer."
        )
    if y.dtype == object:  # a table's text
        y = y.astype(str)
    each_position = replace(examples, y=y.reshape(len(y) * positions, -1))
    encoded, classes = _encode_rows(each_position, loss, outputs)
    return encoded.reshape(len(y), positions, *encoded.shape[1:]), classes


def _encode_rows(examples: Examples, loss: str, outputs: int) -> tuple[Array, list[str]]:
    y = examples.y
    if isinstance(y, np.ndarray):
        y = y.reshape(len(y), -1)
    is_multi_label = loss == "binary_cross_entropy" and y.shape[1] > 1
    if loss in REGRESSION_LOSSES or is_multi_label:
        return _numbers(y, loss, outputs), []

    indices, classes = class_indices(examples, model_classes=max(2, outputs))
    described = f"{len(classes)} classes ({first_few(classes)})"
    if loss == "cross_entropy":
        if len(classes) != outputs:
            raise _wrong_output_count(outputs, described, needed=len(classes))
        return indices, classes
    if len(classes) != 2:
        raise InputError(f"the target has {described}. Use the loss cross_entropy.")
    if outputs != 1:
        raise _wrong_output_count(
            outputs, "two classes, for which binary_cross_entropy takes one output", needed=1
        )
    return indices[:, None].astype(np.float64), classes


def class_indices(examples: Examples, model_classes: int = 0) -> tuple[Array, list[str]]:
    """Return each row's class index, and the classes' names.

    Whole numbers in an array are taken as class indices already. They must lie below
    `model_classes`, if that is given, and need not include every class. Any other labels are
    sorted, and then numbered from 0.
    """
    y = examples.y
    if isinstance(y, np.ndarray):
        y = y.reshape(len(y), -1)
        is_one_hot = y.shape[1] > 1 and np.isin(y, (0, 1)).all() and (y.sum(1) == 1).all()
        if is_one_hot:
            y = y.argmax(1)[:, None]
    if y.shape[1] > 1:
        raise InputError(
            f"the target has {y.shape[1]} columns, but cross_entropy takes one label for each row."
        )
    labels = y.iloc[:, 0] if isinstance(y, pd.DataFrame) else y[:, 0]
    indices, values = pd.factorize(labels, sort=True)
    names = [label_text(value) for value in values]
    if len(values) < 2:
        raise InputError(
            f"the target has one class only ({names[0]}). There is nothing to tell apart."
        )
    if isinstance(y, pd.DataFrame) or y.dtype.kind in TEXT_KINDS or list(values) == [-1, 1]:
        return indices.astype(np.int32), names

    if values[0] < 0 or (values != values.astype(int)).any():
        raise InputError(f"the labels ({first_few(names)}) must be whole numbers from 0.")
    if model_classes and values[-1] >= model_classes:
        raise InputError(
            f"the label {names[-1]} is beyond the model's outputs, "
            f"which stand for 0 to {model_classes - 1}. "
            "Number the classes from 0, or give the last layer more units."
        )
    class_count = max(model_classes, int(values[-1]) + 1)
    unnamed = [str(index) for index in range(len(examples.class_names), class_count)]
    return labels.astype(np.int32), [*examples.class_names, *unnamed]


def label_text(value: object) -> str:
    """Write a label as text. A whole number loses its ".0"."""
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, float | np.floating):
        return str(value).removesuffix(".0")
    return str(value)


def _numbers(y: pd.DataFrame | Array, loss: str, outputs: int) -> Array:
    try:
        numbers = np.asarray(y, np.float64)
    except ValueError:
        raise InputError(
            f"the target holds text, but {loss} takes numbers here. For classes, use cross_entropy."
        ) from None
    if loss not in REGRESSION_LOSSES and not np.isin(numbers, (0, 1)).all():
        raise InputError(
            "with several outputs, binary_cross_entropy takes targets of 0 and 1 only."
        )
    target_count = numbers.shape[1]
    if target_count != outputs:
        raise _wrong_output_count(
            outputs, f"{target_count} value(s) in each row", needed=target_count
        )
    return numbers


def _wrong_output_count(outputs: int, target: str, needed: int) -> InputError:
    return InputError(
        f"the model has {outputs} output(s), but the target has {target}. "
        f"Give the last layer units = {needed}."
    )
