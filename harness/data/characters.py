"""Cuts plain text into windows, for predicting each next character."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from harness.data.examples import Examples
from harness.errors import InputError
from harness.task.schema import Data
from harness.worker import Array


def read_text(path: Path, encoding: str | None) -> str:
    """Read a text file, whose line ends all become LF. It is UTF-8 unless `encoding` is given."""
    try:
        return path.read_text(encoding or "utf-8-sig")
    except (LookupError, UnicodeError) as error:
        raise InputError(
            f"{path.name} is not text in {encoding or 'UTF-8'} ({error}). Set data.encoding."
        ) from None


def examples_from_text(texts: Sequence[str], data: Data) -> Examples:
    """Make windows of `data.context` characters. The test set is a second text, or else the end."""
    if data.context is None:
        raise InputError("data.context is missing. Give the number of characters in a row.")
    if len(texts) == 1:
        text = texts[0]
        test_start = len(text) - math.ceil(round(data.test_fraction * len(text), 6))
        texts = [text[:test_start], text[test_start:]]
    # The characters are the classes too, and so come from both parts, as a table's classes do.
    alphabet = "".join(sorted(set().union(*texts)))
    xs = []
    ys = []
    for part, text in zip(("training", "test"), texts, strict=True):
        if len(text) <= data.context:
            raise InputError(
                f"the {part} text has {len(text):,} characters, but one row takes "
                f"{data.context + 1:,}. Give more text, or lower data.context."
            )
        tokens = character_tokens(text, alphabet)
        end = (len(tokens) - 1) // data.context * data.context
        xs.append(tokens[:end].reshape(-1, data.context))
        ys.append(tokens[1 : end + 1].reshape(-1, data.context))
    return Examples(
        np.concatenate(xs),
        np.concatenate(ys),
        test_rows=len(xs[1]),
        class_names=tuple(alphabet),
        alphabet=alphabet,
    )


def character_tokens(text: str, alphabet: str) -> Array:
    """Each character's position in the alphabet, which must hold them all."""
    token_of = {character: token for token, character in enumerate(alphabet)}
    return np.fromiter((token_of[character] for character in text), np.int32, len(text))
