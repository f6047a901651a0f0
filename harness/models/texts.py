"""Reads the raw texts that a model of words or of characters is applied to."""

from pathlib import Path

import numpy as np

from harness.data.characters import character_tokens, read_text
from harness.errors import InputError
from harness.worker import Array


def read_texts(source: object, encoding: str | None) -> list[str]:
    """The strings in a list, or the lines of a file that are not blank."""
    if isinstance(source, Path) and source.is_file():
        texts = [line for line in read_text(source, encoding).split("\n") if line.strip()]
    elif isinstance(source, list) and all(isinstance(text, str) for text in source):
        texts = source
    else:
        raise InputError("this model takes text: a file with one on each line, or a list of them.")
    if not texts:
        raise InputError("there is no text to apply the model to.")
    return texts


def character_windows(texts: list[str], alphabet: str, context: int) -> tuple[Array, Array]:
    """Return each text's last characters as a row of tokens, and the position at which it ends.

    A short text is padded behind, where a model that predicts from the past alone does not look.
    """
    x = np.zeros((len(texts), context), np.int32)
    ends = np.zeros(len(texts), int)
    for row, text in enumerate(texts):
        window = text[-context:]
        if not window:
            raise InputError(f"text {row + 1:,} is empty. Give it at least one character.")
        unknown = [character for character in window if character not in alphabet]
        if unknown:
            raise InputError(
                f"text {row + 1:,} holds {unknown[0]!r}, "
                f"which is not among the model's {len(alphabet):,} characters."
            )
        x[row, : len(window)] = character_tokens(window, alphabet)
        ends[row] = len(window) - 1
    return x, ends
