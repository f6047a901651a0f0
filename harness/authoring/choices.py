"""Decides how to learn from a data set. Each choice comes with its reason, which goes into the task file."""

import math
import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from harness.data.examples import Examples
from harness.data.targets import class_indices
from harness.errors import InputError, first_few

MAX_WHOLE_CLASSES = 20  # a target with more whole numbers than this is a quantity
ROWS_PER_VALUE = 5  # a category or a class needs about this many rows to be learnt
_ID_NAME = re.compile(
    r"(^|[\W_])(?i:id|uuid|row ?(num(ber)?|no))$|[a-z](Id|ID)$|^(?i:id[\W_]|unnamed|index$)"
)
_DATE = re.compile(r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{2,4}")


@dataclass(frozen=True)
class Choice:
    value: Any
    reason: str = ""


@dataclass(frozen=True)
class Goal:
    loss: Choice
    outputs: int


def useless_columns(x: pd.DataFrame, max_categories: int) -> dict[str, str]:
    """With the reason for each."""
    reasons = {
        str(name): _why_useless(str(name), values, max_categories) for name, values in x.items()
    }
    useless = {name: reason for name, reason in reasons.items() if reason}
    return {} if x.shape[1] == 1 else useless


def _why_useless(name: str, values: pd.Series, max_categories: int) -> str | None:
    rows, values = len(values), values.dropna()
    if values.empty:
        return "empty"
    if isinstance(values.dtype, pd.CategoricalDtype):
        distinct = len(values.cat.categories)
        if distinct == 1 and len(values) == rows:
            return "the same in every row"
        if distinct > max_categories and _DATE.match(str(values.iloc[0])):
            return "dates"
        if (
            distinct > max(max_categories, len(values) / ROWS_PER_VALUE)
            or distinct == len(values) > ROWS_PER_VALUE
        ):
            return f"an identifier or free text: {distinct:,} different values"
        return None
    numbers = values.to_numpy()
    low, high = numbers.min(), numbers.max()
    if low == high:
        return "the same in every row"
    is_named, is_dense = _ID_NAME.search(name), high - low < 1.05 * len(numbers)
    is_serial = (
        name == "column1" and np.median(numbers) > 1e5
    )  # with no header, only its place and size tell
    if (is_named or is_dense or is_serial) and (numbers == np.floor(numbers)).all():
        distinct = len(pd.unique(numbers))
        counts_rows = (
            is_dense
            and distinct == len(numbers) > max_categories
            and (low in (0, 1) or distinct > 500)
        )
        enough = len(numbers) / ROWS_PER_VALUE if is_named else 0.9 * len(numbers)
        if counts_rows or ((is_named or is_serial) and distinct > max(2, enough)):
            return "an identifier"
    return None


def choose_goal(examples: Examples, kind: str | None) -> Goal:
    y = pd.DataFrame(examples.y)
    is_text, distinct = not pd.api.types.is_numeric_dtype(y.iloc[:, 0]), y.iloc[:, 0].nunique()
    is_flags = not is_text and y.shape[1] > 1 and bool(y.isin([0, 1]).all(axis=None))
    is_one_hot = (
        is_flags and isinstance(examples.y, np.ndarray) and bool((y.sum(axis=1) == 1).all())
    )
    if is_flags and not is_one_hot and kind != "regression":
        return Goal(Choice("binary_cross_entropy", f"{y.shape[1]} yes-or-no targets"), y.shape[1])
    is_whole = not is_text and y.shape[1] == 1 and bool((y.iloc[:, 0] % 1 == 0).all())
    # An array's labels count from 0, however many there are.
    is_index = (
        is_whole
        and isinstance(examples.y, np.ndarray)
        and (y.iloc[:, 0].min(), y.iloc[:, 0].max()) == (0, distinct - 1)
    )
    are_few = (is_index or distinct <= MAX_WHOLE_CLASSES) and distinct * ROWS_PER_VALUE <= len(y)
    are_classes = (
        is_text or is_one_hot or (y.shape[1] == 1 and distinct <= 2) or (is_whole and are_few)
    )
    if kind == "regression" or (kind is None and not are_classes):
        other = "; --kind classification takes them as classes" * (
            is_whole and kind is None and distinct <= len(y) / 10
        )
        return Goal(
            Choice("mse", f"regression: the target has {distinct:,} different numbers{other}"),
            y.shape[1],
        )
    if distinct > max(MAX_WHOLE_CLASSES, len(y) / 2):
        raise InputError(
            f"the target has {distinct:,} different values in {len(y):,} rows, too many to be classes. Choose another."
        )
    indices, classes = class_indices(examples)
    shown = first_few(classes)
    if lone := [
        name for name, rows in zip(classes, np.bincount(indices), strict=False) if rows == 1
    ]:
        shown += f"; {len(lone)} with one row only, such as {lone[0]!r}"
    if len(classes) == 2:
        return Goal(Choice("binary_cross_entropy", f"two classes: {shown}"), 1)
    other = "; --kind regression takes them as amounts" * (is_whole and kind is None)
    return Goal(Choice("cross_entropy", f"{len(classes)} classes: {shown}{other}"), len(classes))


def choose_layers(shape: tuple[int, ...], rows: int, outputs: int) -> Choice:
    width = 32 if rows < 2_000 else 64 if rows < 100_000 else 128
    hidden, last = (
        {"type": "dense", "units": width, "activation": "relu"},
        {"type": "dense", "units": outputs},
    )
    if len(shape) != 3:
        return Choice(
            [hidden, hidden, last], f"two hidden layers, sized for {rows:,} training rows"
        )
    if shape[0] in (1, 3) and shape[2] > 4:
        raise InputError(
            "the images seem to have their channels first. Save them as NHWC: x.transpose(0, 2, 3, 1)."
        )
    layers: list[dict[str, Any]] = []
    side = min(shape[:2])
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
        layers += [{"type": "max_pool", "size": 2}] * (side >= 4)
        if (side := side // 2) < 8:
            break
    return Choice(
        [*layers, {"type": "flatten"}, {**hidden, "units": 64}, last],
        "a small CNN, which halves the image at each stage",
    )


def choose_budget(rows: int, *, images: bool) -> dict[str, Choice]:
    """Nothing stops a training early, so the budget must be short of overfitting a small table."""
    batch = 32 if rows < 20_000 else 128 if rows < 200_000 else 512
    steps = math.ceil(rows / batch)
    wanted = min(max(600, 30 * steps), 6_000 if images else 15_000)
    epochs = min(200, max(5, round(wanted / steps)))
    return {
        "optimizer": Choice(
            {"type": "adam", "learning_rate": 0.001 if images or rows >= 2_000 else 0.003}
        ),
        "batch_size": Choice(batch),
        "epochs": Choice(epochs, f"{epochs * steps:,} steps in all"),
    }
