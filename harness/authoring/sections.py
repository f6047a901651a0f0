"""Decides the sections of a new task file: [data], [model] and [train]."""

from dataclasses import replace

import pandas as pd

from harness.authoring.choices import (
    FREE_TEXT,
    Choice,
    Objective,
    choose_objective,
    pixel_shape,
    useless_columns,
)
from harness.authoring.leaks import leak_notes
from harness.authoring.networks import choose_network, do_words_help
from harness.authoring.notes import column_notes, pixel_note
from harness.authoring.texts import FreeText, find_free_text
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
    notes = []
    image_shape = None
    text = None
    useless: dict[str, str] = {}
    column_names = []
    if isinstance(examples.x, pd.DataFrame):
        column_names = list(examples.x.columns)
        image_shape = pixel_shape(examples.x)
        text = find_free_text(examples.x, data)
        if text:  # set aside, until it is known whether the task uses it
            examples = _without_columns(examples, [text.name])
        if not image_shape:  # an image needs every pixel, so none is dropped
            useless = useless_columns(examples.x, data.max_categories, beside_text=bool(text))
        examples = _without_columns(examples, list(useless))
    has_features = examples.x.shape[1] > 0
    if isinstance(examples.x, pd.DataFrame) and has_features:
        notes += column_notes(examples.x, data.max_categories)
    if image_shape:
        notes.append(pixel_note(image_shape))

    objective = choose_objective(examples, kind)
    is_regression = objective.loss.value == "mse"
    chosen = _preparation_choices(examples, data, is_regression, bool(image_shape))
    data = _with_choices(data, chosen, given)
    leaks = leak_notes(examples, is_regression) if has_features and not image_shape else []
    if text:
        text_keys = _text_choices(text, examples, data, objective, given)
        if text_keys:
            chosen.update(text_keys)
            data = _with_choices(data, text_keys, given)
            examples = _with_text(examples, text)
        else:
            useless[text.name] = f"{FREE_TEXT}, whose words showed no clear gain in a trial"

    data_keys = dict(given)  # these come first in the file
    if data.drop or useless:
        in_order = {name: useless[name] for name in column_names if name in useless}
        data_keys["drop"] = _drop_choice(data, in_order)
    for key, choice in chosen.items():
        data_keys.setdefault(key, choice)
    network = choose_network(examples, data, objective)
    notes += [*network.notes, *leaks]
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


def _with_choices(data: Data, chosen: dict[str, Choice], given: dict[str, Choice]) -> Data:
    """Apply the chosen keys. The given ones are never overridden."""
    values = {key: choice.value for key, choice in chosen.items() if key not in given}
    return data.model_copy(update=values)


def _text_choices(
    text: FreeText, others: Examples, data: Data, objective: Objective, given: dict[str, Choice]
) -> dict[str, Choice]:
    """The keys of [data] that bring the text in beside the other columns, or none to drop it."""
    if not others.x.shape[1] or data.context is not None:
        return text.keys_for_tokens()
    keys = text.keys_for_features()
    if "text" in given:
        return keys
    helps = do_words_help(_with_text(others, text), _with_choices(data, keys, given), objective)
    return keys if helps else {}


def _with_text(examples: Examples, text: FreeText) -> Examples:
    assert isinstance(examples.x, pd.DataFrame)
    return replace(examples, x=pd.concat([examples.x, text.values], axis=1))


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
    elif examples.x.shape[1]:  # text alone has nothing to scale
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
