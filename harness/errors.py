"""The ways in which work cannot start, or cannot go on."""

import difflib
from collections.abc import Iterable, Sequence

MAX_CHOICES = 20  # the most that a suggestion lists


class InputError(ValueError):
    """The user's input is wrong. The message names the place, the cause and the remedy."""


class Unavailable(Exception):
    """This machine lacks some data or a framework. Its cells are skipped, with this reason."""


class MeasurementError(RuntimeError):
    """A framework or a cluster failed, where there is no cell whose record could say so."""


def suggest(word: str, known: Iterable[str]) -> str:
    """Name the nearest known word or, where none is near, the choices."""
    choices = {choice.casefold(): choice for choice in known}
    nearest = difflib.get_close_matches(word.casefold(), choices, n=1)
    if nearest:
        return f"Did you mean {choices[nearest[0]]!r}?"
    listing = first_few(list(choices.values()), MAX_CHOICES)
    if len(choices) > MAX_CHOICES:  # the listing already ends in dots
        return f"Choose from: {listing}"
    return f"Choose from: {listing}."


def first_few(names: Sequence[str], most: int = 6) -> str:
    """Join the first names with commas, and end in dots if any were left out."""
    listing = ", ".join(names[:most])
    if len(names) > most:
        listing += ", ..."
    return listing
