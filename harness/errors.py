"""The ways in which work cannot start, or cannot go on."""

import difflib
from collections.abc import Iterable, Sequence


class InputError(ValueError):
    """Something that the user gave is wrong. The message names the place, the cause and the remedy."""


class Unavailable(Exception):
    """Data or a framework cannot be had on this machine. Its cells are skipped, with this as the reason."""


class MeasurementError(RuntimeError):
    """A framework or a cluster failed, where there is no cell whose record could say so."""


def suggest(word: str, known: Iterable[str]) -> str:
    """Name the nearest known word or, where none is near, the choices."""
    choices = {choice.casefold(): choice for choice in known}
    if nearest := difflib.get_close_matches(word.casefold(), choices, n=1):
        return f"Did you mean {choices[nearest[0]]!r}?"
    return f"Choose from: {first_few(list(choices.values()), 20)}{'.' * (len(choices) <= 20)}"


def first_few(names: Sequence[str], most: int = 6) -> str:
    return ", ".join(names[:most]) + ", ..." * (len(names) > most)
