"""Makes the arrays of one task and seed, once, for every backend."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from harness.data.encoding import Encoding, fit_encoding, fit_scaling
from harness.data.examples import Examples, take
from harness.data.inputs import as_the_model_takes, check_table_size, check_text_keys
from harness.data.splitting import at_most, split
from harness.data.targets import encode_target
from harness.errors import InputError
from harness.task.model import resolve_layers, token_limit
from harness.task.schema import Task
from harness.worker import Array, Layer, Weights
from harness.worker.metrics import REGRESSION_LOSSES

# The size of a quick sample, whatever the model: enough rows to fit the encoding on.
SAMPLE_STEPS_PER_EPOCH = 250
SAMPLE_TEST_ROWS = 2_000
ARRAYS = ("x_train", "y_train", "x_test", "y_test")
# Joined to the seed, so that the split draws other random numbers than the initial weights and
# the batch orders do.
SPLIT_STREAM = 2**31
CUT_STREAM = SPLIT_STREAM + 1


@dataclass(frozen=True)
class Prepared:
    """The split and encoded data of one task and seed, with the layers that fit its shape."""

    x_train: Array
    y_train: Array
    x_test: Array
    y_test: Array
    encoding: Encoding
    layers: tuple[Layer, ...]
    fingerprint: str
    given_weights: Weights = field(default_factory=dict)  # the initial ones that a file gives

    def cut_to(self, train_rows: int, test_rows: int, seed: int) -> Self:
        """A copy with at most this many rows, chosen at random, and with the same encoding."""
        random = np.random.RandomState([seed, CUT_STREAM])
        train = at_most(train_rows, np.arange(len(self.x_train)), random)
        test = at_most(test_rows, np.arange(len(self.x_test)), random)
        return replace(
            self,
            x_train=self.x_train[train],
            y_train=self.y_train[train],
            x_test=self.x_test[test],
            y_test=self.y_test[test],
        )

    def stored_in(self, folder: Path) -> Self:
        """Save the arrays in the folder, and return a copy that memory-maps them, as workers do."""
        mapped = {}
        for name in ARRAYS:
            file = folder / f"{name}.npy"
            np.save(file, getattr(self, name))
            mapped[name] = np.load(file, mmap_mode="r")
        return replace(self, **mapped)


def prepare(task: Task, examples: Examples, seed: int, *, quick: bool = False) -> Prepared:
    """Split the examples, fit the encoding on the training rows, and encode both parts.

    With `quick`, a large data set is cut down to a random sample.
    """
    if not examples.x.shape[1]:
        raise InputError(
            "no feature is left to learn from: the data has only the target and dropped columns."
        )
    check_text_keys(task, examples)
    fingerprint = examples.fingerprint  # of the data as it was read, whatever the model
    examples = as_the_model_takes(examples, task.model)
    # The number of features is known only after the split, but the model's output size does not
    # depend on it, so an estimate will do here.
    estimated_layers = resolve_layers(task.model, _estimate_row_shape(examples, task))
    tokens = token_limit(estimated_layers)
    output = estimated_layers[-1].output
    if tokens is not None:  # before the split, so that an error names the right row
        check_table_size(task, examples, tokens, output)
    y, classes = encode_target(examples, task.train.loss, output)

    has_one_label = classes and y.size == len(y)
    labels = y.reshape(-1).astype(int) if has_one_label else None
    train, test = _choose_rows(task, examples, labels, seed, quick)
    if classes and examples.test_rows:
        _check_labels_overlap(y[train], y[test], classes)

    training_rows = take(examples.x, train)
    encoding = fit_encoding(training_rows, task.data, tokens)
    if not all(encoding.shape):
        raise InputError("no feature is left to learn from. Drop fewer columns.")

    target_scale = task.data.scale_target if task.train.loss in REGRESSION_LOSSES else "none"
    target_scaling = fit_scaling(y[train], target_scale)
    if task.train.loss != "cross_entropy":  # whose targets are class indices, and stay integers
        y = target_scaling.apply(y)
    target_names = list(examples.y.columns) if isinstance(examples.y, pd.DataFrame) else []
    encoding = encoding.model_copy(
        update={
            "targets": target_names,
            "classes": classes,
            "target_scaling": target_scaling,
            "style": examples.style,
            "alphabet": examples.alphabet,
        }
    )
    return Prepared(
        x_train=encoding.features(training_rows),
        y_train=y[train],
        x_test=encoding.features(take(examples.x, test)),
        y_test=y[test],
        encoding=encoding,
        layers=resolve_layers(task.model, encoding.shape),
        fingerprint=fingerprint,
    )


def _estimate_row_shape(examples: Examples, task: Task) -> tuple[int, ...]:
    """The shape that an encoded row would have if every row were a training row."""
    if isinstance(examples.x, np.ndarray):
        return examples.x.shape[1:]
    if task.data.context is not None:
        return (task.data.context,)
    features = examples.x.shape[1]
    if task.data.vocabulary is not None:  # each word has a feature, in place of the text's column
        features += task.data.vocabulary - 1
    for _, values in examples.x.select_dtypes("category").items():
        categories = min(len(values.cat.categories), task.data.max_categories)
        if categories != 2:  # two share one feature; otherwise each category has a feature
            features += categories - 1
    return (features,)


def _choose_rows(
    task: Task, examples: Examples, labels: Array | None, seed: int, quick: bool
) -> tuple[Array, Array]:
    """Return the indices of the training rows and of the test rows."""
    random = np.random.RandomState([seed, SPLIT_STREAM])
    row_count = len(examples.y)
    if examples.test_rows:
        train, test = np.split(np.arange(row_count), [row_count - examples.test_rows])
    else:
        strata = np.zeros(row_count, int) if labels is None else labels
        train, test = split(strata, task.data.test_fraction, random)
    if quick:
        train = at_most(SAMPLE_STEPS_PER_EPOCH * task.train.batch_size, train, random)
        test = at_most(SAMPLE_TEST_ROWS, test, random)
    return train, test


def _check_labels_overlap(y_train: Array, y_test: Array, classes: list[str]) -> None:
    """Refuse a test set that shares no label with training, as when it spells them differently."""
    if np.isin(y_test, y_train).any():
        return
    test_label = classes[int(y_test.min())]
    training_label = classes[int(y_train.min())]
    raise InputError(
        f"no test label, such as {test_label!r}, is among the training's, "
        f"such as {training_label!r}. Spell them alike."
    )
