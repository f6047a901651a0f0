"""The two ways in which work cannot start."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """Something that the user gave is wrong. The message names the place, the cause and the remedy."""


class Unavailable(Exception):
    """Data or a framework cannot be had on this machine. Its cells are skipped, with this as the reason."""


def suggest(word: str, known: Iterable[str]) -> str:
    """Name the nearest known word or, where none is near, the choices."""
    choices = {choice.casefold(): choice for choice in known}
    if nearest := difflib.get_close_matches(word.casefold(), choices, n=1):
        return f"Did you mean {choices[nearest[0]]!r}?"
    names = list(choices.values())
    return f"Choose from: {', '.join(names[:20])}{', ...' if names[20:] else '.'}"
