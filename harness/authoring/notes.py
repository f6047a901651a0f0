"""What a new task file says of a table's columns, in the comments at its top."""

import pandas as pd

from harness.render.text import toml_text

MAX_COLUMN_NOTES = 20


def column_notes(x: pd.DataFrame, max_categories: int) -> list[str]:
    """Give the table's size, and say what becomes of its categories and missing values."""
    category_count = len(x.select_dtypes("category").columns)
    size = (
        f"{len(x):,} rows, with {x.shape[1] - category_count:,} column(s) of numbers "
        f"and {category_count:,} of categories"
    )
    notes = []
    for name, values in x.items():
        missing = int(values.isna().sum())
        if isinstance(values.dtype, pd.CategoricalDtype):
            count = len(values.cat.categories)
            note = f"{name!r} has {count:,} categories"
            if count > max_categories:
                note += f", of which the {max_categories} commonest are kept"
            if missing:
                note += f"; {missing:,} row(s) have no value, and are put in no category"
            notes.append(note)
        elif missing:
            notes.append(
                f"{name!r} has {missing:,} missing value(s), filled with the training rows' median"
            )
    left_out = len(notes) - MAX_COLUMN_NOTES
    if left_out > 1:
        notes[MAX_COLUMN_NOTES:] = [
            f"{left_out:,} more columns have categories or missing values; `describe` lists them"
        ]
    return [size, *notes]


def pixel_note(shape: list[int]) -> str:
    """Say that the columns look like pixels, and how to read them so."""
    height, width, _channels = shape
    setting = toml_text(shape).replace(" ", "")
    return (
        f"the columns look like the pixels of {height}×{width} images. If they are, "
        f"`new` with --set 'data.shape={setting}' writes a model for images"
    )
