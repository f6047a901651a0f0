"""Decides the sections of a new task file: [data], [model] and [train]."""

from dataclasses import replace

import pandas as pd

from harness.authoring.choices import (
    Choice,
    choose_budget,
    choose_layers,
    choose_objective,
    useless_columns,
)
from harness.data.examples import Examples
from harness.task.schema import Data

Sections = dict[str, dict[str, Choice]]  # each section's keys, in the order of the file


def decide_sections(
    examples: Examples, data: Data, kind: str | None, given: dict[str, Choice]
) -> tuple[Examples, Sections]:
    """Return the examples without their useless columns, and the sections of a task for them.

    `given` holds the keys of [data] that are settled already. `data` holds the same values, and
    the defaults of the other keys.
    """
    data_keys = dict(given)
    if isinstance(examples.x, pd.DataFrame):
        useless = useless_columns(examples.x, data.max_categories)
        dropped = [Choice(name, "as given") for name in data.drop]
        dropped += [Choice(name, reason) for name, reason in useless.items()]
        if dropped:
            data_keys["drop"] = Choice(dropped)
        examples = _without_columns(examples, list(useless), data.max_categories)

    objective = choose_objective(examples, kind)
    is_regression = objective.loss.value == "mse"
    # The given keys come first in the file, and are never overridden.
    for key, choice in _preparation_choices(examples, data, is_regression).items():
        data_keys.setdefault(key, choice)

    row_shape = examples.x.shape[1:]
    test_rows = examples.test_rows or round(data.test_fraction * len(examples.y))
    train_rows = len(examples.y) - test_rows
    layers = choose_layers(row_shape, train_rows, objective.outputs)
    budget = choose_budget(train_rows, images=len(row_shape) == 3)
    sections = {
        "data": data_keys,
        "model": {"layers": layers},
        "train": {"loss": objective.loss, **budget},
    }
    return examples, sections


def _preparation_choices(examples: Examples, data: Data, is_regression: bool) -> dict[str, Choice]:
    """The keys of [data] that say how to split, encode and scale."""
    choices = {}
    if isinstance(examples.x, pd.DataFrame) and _category_names(examples.x):
        choices["max_categories"] = Choice(
            data.max_categories, "in each column; rarer ones get no feature"
        )
    if not examples.test_rows:
        reason = "held out" if is_regression else "held out, from each class alike"
        choices["test_fraction"] = Choice(data.test_fraction, reason)
    choices["scale"] = Choice("standard", "to mean 0 and deviation 1, fitted on the training rows")
    if is_regression:
        choices["scale_target"] = Choice(
            "standard", "results and predictions stay in the target's units"
        )
    return choices


def _without_columns(examples: Examples, names: list[str], max_categories: int) -> Examples:
    """Drop the columns and the notes about them, and add notes about the columns that remain."""
    assert isinstance(examples.x, pd.DataFrame)
    x = examples.x.drop(columns=names)
    notes = []
    for note in examples.notes:
        is_about_dropped_column = any(f": {name!r} " in note for name in names)
        if not is_about_dropped_column:
            notes.append(note)
    notes += _column_notes(x, max_categories)
    return replace(examples, x=x, notes=tuple(notes))


def _category_names(x: pd.DataFrame) -> list[str]:
    return [str(name) for name in x.select_dtypes("category").columns]


def _column_notes(x: pd.DataFrame, max_categories: int) -> list[str]:
    categorical = _category_names(x)
    numeric_count = x.shape[1] - len(categorical)
    notes = [
        f"{len(x):,} rows, with {numeric_count} column(s) of numbers "
        f"and {len(categorical)} of categories"
    ]
    for name, values in x.items():
        missing = int(values.isna().sum())
        if name in categorical:
            count = len(values.cat.categories)
            note = f"{name!r} has {count:,} categories"
            if count > max_categories:
                note += f", of which the {max_categories} commonest are kept"
            if missing:
                note += f"; {missing:,} missing value(s) favour none"
            notes.append(note)
        elif missing:
            notes.append(
                f"{name!r} has {missing:,} missing value(s), filled with the training rows' median"
            )
    return notes
