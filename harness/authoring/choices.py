"""Decides how to learn from a data set.

Each choice comes with its reason, which goes into the task file as a comment.
"""

import math
import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from harness.data.examples import Examples
from harness.data.targets import class_indices
from harness.errors import InputError, first_few
from harness.worker import Array

MAX_WHOLE_CLASSES = 20  # a target with more distinct whole numbers than this is a quantity
ROWS_PER_VALUE = 5  # a category or a class needs about this many rows to be learnt
_ID_NAME = re.compile(
    r"(^|[\W_])(?i:id|uuid|row ?(num(ber)?|no))$"  # id, customer_id, Row Number
    r"|[a-z](Id|ID)$"  # CustomerId
    r"|^(?i:id[\W_]|unnamed|index$)"  # id_customer, or the index that pandas saved
)
_DATE = re.compile(r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{2,4}")


@dataclass(frozen=True)
class Choice:
    """The value of one key in a task file, and why it was chosen."""

    value: Any
    reason: str = ""


@dataclass(frozen=True)
class Objective:
    """What the model is to learn: its loss, and how many outputs that takes."""

    loss: Choice
    outputs: int


def useless_columns(x: pd.DataFrame, max_categories: int) -> dict[str, str]:
    """Name the columns that nothing can be learnt from, each with the reason.

    A table's only feature is always kept.
    """
    if x.shape[1] == 1:
        return {}
    useless = {}
    for name, values in x.items():
        reason = _why_useless(str(name), values, max_categories)
        if reason:
            useless[str(name)] = reason
    return useless


def _why_useless(name: str, values: pd.Series, max_categories: int) -> str | None:
    present = values.dropna()
    if present.empty:
        return "empty"
    if isinstance(present.dtype, pd.CategoricalDtype):
        distinct = len(present.cat.categories)
        if distinct == 1 and len(present) == len(values):
            return "the same in every row"
        if distinct > max_categories and _DATE.match(str(present.iloc[0])):
            return "dates"
        too_many_to_learn = distinct > max(max_categories, len(present) / ROWS_PER_VALUE)
        all_different = distinct == len(present) and distinct > ROWS_PER_VALUE
        if too_many_to_learn or all_different:
            return f"an identifier or free text: {distinct:,} different values"
        return None
    numbers = present.to_numpy()
    if numbers.min() == numbers.max():
        return "the same in every row"
    if _is_identifier(name, numbers, max_categories):
        return "an identifier"
    return None


def _is_identifier(name: str, numbers: Array, max_categories: int) -> bool:
    """Tell whether a column of numbers only numbers the rows, or the things that they describe."""
    has_id_name = _ID_NAME.search(name) is not None
    has_few_gaps = numbers.max() - numbers.min() < 1.05 * len(numbers)
    # In a file with no header, the only signs of a serial number are that it is first and large.
    is_serial_number = name == "column1" and np.median(numbers) > 1e5
    if not (has_id_name or has_few_gaps or is_serial_number):
        return False
    if (numbers != np.floor(numbers)).any():
        return False

    distinct = len(pd.unique(numbers))
    is_sequence = has_few_gaps and distinct == len(numbers) and distinct > max_categories
    # A short sequence that starts elsewhere may well be a feature, such as the year.
    if is_sequence and (numbers.min() in (0, 1) or distinct > 500):
        return True
    if has_id_name:
        return distinct > max(2, len(numbers) / ROWS_PER_VALUE)
    if is_serial_number:
        return distinct > max(2, 0.9 * len(numbers))
    return False


def choose_objective(examples: Examples, kind: str | None) -> Objective:
    """Choose the loss from the target's values, within the `kind` of task if the user named one."""
    y = pd.DataFrame(examples.y)
    row_count, target_count = y.shape
    first_target = y.iloc[:, 0]
    distinct = first_target.nunique()
    is_array = isinstance(examples.y, np.ndarray)
    is_text = not pd.api.types.is_numeric_dtype(first_target)

    is_several_flags = not is_text and target_count > 1 and bool(y.isin([0, 1]).all(axis=None))
    is_one_hot = is_several_flags and is_array and bool((y.sum(axis=1) == 1).all())
    if is_several_flags and not is_one_hot and kind != "regression":
        loss = Choice("binary_cross_entropy", f"{target_count} yes-or-no targets")
        return Objective(loss, target_count)

    is_binary = target_count == 1 and distinct <= 2
    is_whole = not is_text and target_count == 1 and bool((first_target % 1 == 0).all())
    is_numbered_classes = is_whole and _are_class_numbers(first_target, is_array)
    looks_like_classes = is_text or is_one_hot or is_binary or is_numbered_classes
    # Whole numbers can be classes or amounts, so the reason tells how to get the other reading.
    is_guess = is_whole and kind is None

    if kind == "regression" or (kind is None and not looks_like_classes):
        reason = f"regression: the target has {distinct:,} different numbers"
        if is_guess and distinct <= row_count / 10:
            reason += "; --kind classification takes them as classes"
        return Objective(Choice("mse", reason), target_count)
    if distinct > max(MAX_WHOLE_CLASSES, row_count / 2):
        raise InputError(
            f"the target has {distinct:,} different values in {row_count:,} rows, "
            "too many to be classes. Choose another."
        )
    return _classification(examples, is_guess)


def _are_class_numbers(target: pd.Series, is_array: bool) -> bool:
    """Tell whether whole numbers stand for classes, not for amounts."""
    distinct = target.nunique()
    if distinct * ROWS_PER_VALUE > len(target):
        return False
    # Labels in an array that count from 0 without a gap are classes, however many there are.
    counts_from_zero = is_array and target.min() == 0 and target.max() == distinct - 1
    return counts_from_zero or distinct <= MAX_WHOLE_CLASSES


def _classification(examples: Examples, is_guess: bool) -> Objective:
    indices, classes = class_indices(examples)
    shown = first_few(classes)
    class_sizes = np.bincount(indices)
    single_row = [name for name, size in zip(classes, class_sizes, strict=False) if size == 1]
    if single_row:
        shown += f"; {len(single_row)} with one row only, such as {single_row[0]!r}"
    if len(classes) == 2:
        return Objective(Choice("binary_cross_entropy", f"two classes: {shown}"), outputs=1)
    reason = f"{len(classes)} classes: {shown}"
    if is_guess:
        reason += "; --kind regression takes them as amounts"
    return Objective(Choice("cross_entropy", reason), outputs=len(classes))


def choose_layers(shape: tuple[int, ...], rows: int, outputs: int) -> Choice:
    """Choose a small convolutional network for images, and a dense one for anything else."""
    output_layer = {"type": "dense", "units": outputs}
    if len(shape) == 3:
        layers = [*_convolutions(shape), {"type": "flatten"}, _hidden_layer(64), output_layer]
        return Choice(layers, "a small CNN, which halves the image at each stage")
    if rows < 2_000:
        units = 32
    elif rows < 100_000:
        units = 64
    else:
        units = 128
    layers = [_hidden_layer(units), _hidden_layer(units), output_layer]
    return Choice(layers, f"two hidden layers, sized for {rows:,} training rows")


def _hidden_layer(units: int) -> dict[str, Any]:
    return {"type": "dense", "units": units, "activation": "relu"}


def _convolutions(shape: tuple[int, ...]) -> list[dict[str, Any]]:
    """Up to three stages of convolution and pooling, until the image is under 8 pixels a side."""
    height, width, channels = shape
    if height in (1, 3) and channels > 4:
        raise InputError(
            "the images seem to have their channels first. "
            "Save them as NHWC: x.transpose(0, 2, 3, 1)."
        )
    layers: list[dict[str, Any]] = []
    side = min(height, width)
    for filters in (16, 32, 64):
        layers.append(
            {
                "type": "conv2d",
                "filters": filters,
                "kernel": 3,
                "padding": "same",
                "activation": "relu",
            }
        )
        if side >= 4:
            layers.append({"type": "max_pool", "size": 2})
        side //= 2
        if side < 8:
            break
    return layers


def choose_budget(rows: int, *, images: bool) -> dict[str, Choice]:
    """Choose the optimizer, the batch size and the number of epochs.

    Training has no early stopping, so the budget must end before a small table is overfitted.
    """
    if rows < 20_000:
        batch_size = 32
    elif rows < 200_000:
        batch_size = 128
    else:
        batch_size = 512
    steps_per_epoch = math.ceil(rows / batch_size)

    # Aim at 30 epochs, within limits on the steps in all and then on the epochs.
    max_steps = 6_000 if images else 15_000
    steps = _clamp(30 * steps_per_epoch, 600, max_steps)
    epochs = _clamp(round(steps / steps_per_epoch), 5, 200)
    learning_rate = 0.001 if images or rows >= 2_000 else 0.003
    return {
        "optimizer": Choice({"type": "adam", "learning_rate": learning_rate}),
        "batch_size": Choice(batch_size),
        "epochs": Choice(epochs, f"{epochs * steps_per_epoch:,} steps in all"),
    }


def _clamp(value: int, low: int, high: int) -> int:
    return min(max(value, low), high)
