"""Makes the arrays of one task and seed, once, for every backend."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from harness.data.encoding import Encoding, fit_encoding, fit_scaling
from harness.data.examples import Examples, take
from harness.data.splitting import at_most, split
from harness.data.targets import encode_target
from harness.errors import InputError
from harness.task.model import resolve_layers
from harness.task.schema import Task
from harness.worker import Array, Layer

QUICK_STEPS_PER_EPOCH = 250
QUICK_TEST_ROWS = 2_000
ARRAYS = ("x_train", "y_train", "x_test", "y_test")


@dataclass(frozen=True)
class Prepared:
    x_train: Array
    y_train: Array
    x_test: Array
    y_test: Array
    encoding: Encoding
    layers: tuple[Layer, ...]
    fingerprint: str

    def stored_in(self, folder: Path) -> Self:
        """The same, mapped from files that workers map too."""
        for name in ARRAYS:
            np.save(folder / f"{name}.npy", getattr(self, name))
        return replace(
            self, **{name: np.load(folder / f"{name}.npy", mmap_mode="r") for name in ARRAYS}
        )


def prepare(task: Task, examples: Examples, seed: int, *, quick: bool = False) -> Prepared:
    if not examples.x.shape[1]:
        raise InputError(
            "no feature is left to learn from: the data has only the target and dropped columns."
        )
    # The model's output size does not depend on the split, though the number of features may.
    outputs = resolve_layers(task.model, _any_row_shape(examples, task))[-1].output[0]
    y, classes = encode_target(examples, task.train.loss, outputs)
    train, test = _choose_rows(
        task, examples, y.reshape(-1).astype(int) if classes else None, seed, quick
    )

    if classes and examples.test_rows and not np.isin(y[test], y[train]).any():
        tested, trained = (classes[int(y[rows].min())] for rows in (test, train))
        raise InputError(
            f"no test label, such as {tested!r}, is among the training's, such as {trained!r}. Spell them alike."
        )

    raw = take(examples.x, train)
    encoding = fit_encoding(raw, task.data)
    if not all(encoding.shape):
        raise InputError("no feature is left to learn from. Drop fewer columns.")
    target_scaling = fit_scaling(
        y[train], task.data.scale_target if task.train.loss == "mse" else "none"
    )
    if task.train.loss != "cross_entropy":
        y = target_scaling.apply(y)
    names = list(examples.y.columns) if isinstance(examples.y, pd.DataFrame) else []
    target = {"targets": names, "classes": classes, "target_scaling": target_scaling}
    encoding = encoding.model_copy(update={**target, "style": examples.style})
    x_train, x_test = encoding.features(raw), encoding.features(take(examples.x, test))
    layers = resolve_layers(task.model, encoding.shape)
    return Prepared(x_train, y[train], x_test, y[test], encoding, layers, examples.fingerprint)


def _any_row_shape(examples: Examples, task: Task) -> tuple[int, ...]:
    if isinstance(examples.x, np.ndarray):
        return examples.x.shape[1:]
    categories = examples.x.select_dtypes("category")
    widths = [
        min(len(values.cat.categories), task.data.max_categories)
        for _, values in categories.items()
    ]
    return (examples.x.shape[1] + sum(width - 1 for width in widths if width != 2),)


def _choose_rows(
    task: Task, examples: Examples, classes: Array | None, seed: int, quick: bool
) -> tuple[Array, Array]:
    random, rows = (
        np.random.RandomState([seed, 2**31]),
        len(examples.y),
    )  # a stream apart from weights and orders
    if examples.test_rows:
        train, test = np.split(np.arange(rows), [rows - examples.test_rows])
    else:
        train, test = split(
            np.zeros(rows, int) if classes is None else classes, task.data.test_fraction, random
        )
    if quick:
        train = at_most(QUICK_STEPS_PER_EPOCH * task.train.batch_size, train, random)
        test = at_most(QUICK_TEST_ROWS, test, random)
    return train, test
