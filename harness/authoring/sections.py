"""Decides the sections of a new task file: [data], [model] and [train]."""

from dataclasses import replace

import pandas as pd

from harness.authoring.choices import Choice, choose_objective, pixel_shape, useless_columns
from harness.authoring.leaks import leak_notes
from harness.authoring.networks import choose_network
from harness.authoring.notes import column_notes, pixel_note
from harness.data.examples import Examples
from harness.task.schema import Data

Sections = dict[str, dict[str, Choice]]  # each section's keys, in the order of the file


def decide_sections(
    examples: Examples, data: Data, kind: str | None, given: dict[str, Choice]
) -> tuple[Examples, Sections]:
    """Return the examples without their useless columns, and the sections of a task for them.

    `given` holds the keys of [data] that are settled already. `data` holds the same values, and
    the defaults of the other keys. What the user should know is added to the examples' notes.
    """
    data_keys = dict(given)
    notes = []
    image_shape = None
    if isinstance(examples.x, pd.DataFrame):
        # An image needs every pixel, so none is dropped.
        image_shape = pixel_shape(examples.x)
        useless = {} if image_shape else useless_columns(examples.x, data.max_categories)
        if data.drop or useless:
            data_keys["drop"] = _drop_choice(data, useless)
        examples = _without_columns(examples, list(useless))
        notes += column_notes(examples.x, data.max_categories)
    if image_shape:
        notes.append(pixel_note(image_shape))

    objective = choose_objective(examples, kind)
    is_regression = objective.loss.value == "mse"
    # The given keys come first in the file, and are never overridden.
    preparation = _preparation_choices(examples, data, is_regression, bool(image_shape))
    for key, choice in preparation.items():
        if key not in data_keys:
            data_keys[key] = choice
            data = data.model_copy(update={key: choice.value})

    network = choose_network(examples, data, objective)
    notes += network.notes
    if not image_shape:
        notes += leak_notes(examples, is_regression)
    sections = {
        "data": data_keys,
        "model": {"layers": network.layers},
        "train": {
            "loss": objective.loss,
            "optimizer": Choice(network.optimizer),
            "batch_size": Choice(network.batch_size),
            "epochs": network.epochs,
        },
    }
    return replace(examples, notes=(*examples.notes, *notes)), sections


def _drop_choice(data: Data, useless: dict[str, str]) -> Choice:
    """The columns to drop, in a group for each reason."""
    groups = {"as given": list(data.drop)} if data.drop else {}
    for name, reason in useless.items():
        groups.setdefault(reason, []).append(name)
    return Choice([Choice(names, reason) for reason, names in groups.items()])


def _preparation_choices(
    examples: Examples, data: Data, is_regression: bool, is_pixels: bool
) -> dict[str, Choice]:
    """The keys of [data] that say how to split, encode and scale."""
    choices = {}
    if isinstance(examples.x, pd.DataFrame) and len(examples.x.select_dtypes("category").columns):
        choices["max_categories"] = Choice(
            data.max_categories, "in each column; rarer ones get no feature"
        )
    if not examples.test_rows:
        reason = "held out" if is_regression else "held out, from each class alike"
        choices["test_fraction"] = Choice(data.test_fraction, reason)
    if is_pixels:
        # Scaled by its own deviation, a pixel that is seldom lit would drown the others.
        choices["scale"] = Choice("unit", "pixels are divided by 255")
    else:
        choices["scale"] = Choice(
            "standard", "to mean 0 and deviation 1, fitted on the training rows"
        )
    if is_regression:
        choices["scale_target"] = Choice(
            "standard", "results and predictions stay in the target's units"
        )
    return choices


def _without_columns(examples: Examples, names: list[str]) -> Examples:
    """Drop the columns, and the notes about them."""
    assert isinstance(examples.x, pd.DataFrame)
    notes = []
    for note in examples.notes:
        is_about_dropped_column = any(f": {name!r} " in note for name in names)
        if not is_about_dropped_column:
            notes.append(note)
    return replace(examples, x=examples.x.drop(columns=names), notes=tuple(notes))
