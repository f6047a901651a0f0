"""Turns a table's column of text into words, and those into tokens or features."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from harness.worker import Array

PADDING = 0
UNKNOWN = 1
FIRST_WORD = 2  # the token of the commonest word


def is_text(values: pd.Series) -> bool:
    """Whether this is the column that data.text names. The others are numbers or categories."""
    return isinstance(values.dtype, pd.StringDtype)


def text_column(table: pd.DataFrame) -> str | None:
    """The name of the table's column of text, if it has one."""
    return next((str(name) for name, values in table.items() if is_text(values)), None)


def split_words(text: str) -> list[str]:
    """The runs of letters, digits and underscores, in lower case."""
    return re.findall(r"\w+", unicodedata.normalize("NFC", text).lower())


def count_words(texts: Iterable[str], context: int | None = None) -> Counter[str]:
    """How often each word occurs, among each text's first `context` words if that is given."""
    return Counter(word for text in texts for word in split_words(text)[:context])


def word_tokens(texts: pd.Series, words: Sequence[str], context: int) -> Array:
    """Each text's first words as tokens, padded in front, so that a recurrence ends on a word."""
    token_of = {word: token for token, word in enumerate(words, FIRST_WORD)}
    x = np.full((len(texts), context), PADDING, np.int32)
    for row, text in enumerate(texts):
        tokens = [token_of.get(word, UNKNOWN) for word in split_words(text)[:context]]
        x[row, context - len(tokens) :] = tokens
    return x


def word_flags(texts: pd.Series, words: Sequence[str]) -> Array:
    """Whether each text has each of the words, as rows×words."""
    position_of = {word: position for position, word in enumerate(words)}
    flags = np.zeros((len(texts), len(words)), bool)
    for row, text in enumerate(texts):
        flags[row, [position_of[word] for word in split_words(text) if word in position_of]] = True
    return flags
