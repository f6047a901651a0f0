"""Decides which columns to learn from, and what to learn.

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
MAX_CONSTANT_DROPPED = 20
CONSTANT = "the same in every row"
FREE_TEXT = "an identifier or free text"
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


def useless_columns(
    x: pd.DataFrame, max_categories: int, *, beside_text: bool = False
) -> dict[str, str]:
    """Name the columns that nothing can be learnt from, each with the reason.

    A table's only feature is always kept. So are its constant columns if it has many, as an
    image's border does: they do no harm, and a list of them would bury the rest of the task.
    `beside_text` says that the table has a column of text too, which `x` lacks.
    """
    if x.shape[1] == 1 and not beside_text:
        return {}
    useless = {}
    for name, values in x.items():
        reason = why_useless(str(name), values, max_categories)
        if reason:
            useless[str(name)] = reason
    varying = {name: reason for name, reason in useless.items() if reason != CONSTANT}
    constant_count = len(useless) - len(varying)
    has_useful_column = len(useless) < x.shape[1]
    if constant_count > MAX_CONSTANT_DROPPED and has_useful_column:
        return varying
    return useless


def why_useless(name: str, values: pd.Series, max_categories: int) -> str | None:
    """Say why nothing can be learnt from the column as numbers or categories, if that is so."""
    present = values.dropna()
    if present.empty:
        return "empty"
    if isinstance(present.dtype, pd.CategoricalDtype):
        distinct = len(present.cat.categories)
        if distinct == 1 and len(present) == len(values):
            return CONSTANT
        if distinct > max_categories and _DATE.match(str(present.iloc[0])):
            return "dates"
        too_many_to_learn = distinct > max(max_categories, len(present) / ROWS_PER_VALUE)
        all_different = distinct == len(present) and distinct > ROWS_PER_VALUE
        if too_many_to_learn or all_different:
            return f"{FREE_TEXT}: {distinct:,} different values"
        return None
    numbers = present.to_numpy()
    if numbers.min() == numbers.max():
        return CONSTANT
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


def pixel_shape(x: pd.DataFrame) -> list[int] | None:
    """The shape of a square image, grey or in colour, if the columns plainly look like its pixels.

    They do if they are as many, and hold whole numbers that span most of 0 to 255.
    """
    shapes = [[math.isqrt(x.shape[1] // channels)] * 2 + [channels] for channels in (1, 3)]
    fitting = [shape for shape in shapes if math.prod(shape) == x.shape[1] and shape[0] >= 8]
    if not fitting or len(x.select_dtypes(exclude="number").columns):
        return None
    values = x.head(1_000).to_numpy()
    if values.min() >= 0 and 200 <= values.max() <= 255 and (values % 1 == 0).all():
        return fitting[0]
    return None


def choose_objective(examples: Examples, kind: str | None) -> Objective:
    """Choose the loss from the target's values, within the `kind` of task if the user named one."""
    if examples.alphabet is not None or examples.y.ndim == 3:
        raise InputError(
            "new writes no model with a target at each position of a sequence. "
            "Start from a copy of the built-in task shakespeare."
        )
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
