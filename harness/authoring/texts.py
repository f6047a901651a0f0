"""Decides whether a new task uses a table's column of free text, and how."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from harness.authoring.choices import FREE_TEXT, Choice, why_useless
from harness.data.words import FIRST_WORD, count_words, split_words, text_column
from harness.task.schema import Data

MIN_MEAN_WORDS = 2  # an identifier has one
SAMPLE_ROWS = 1_000
MAX_TOKENS = 10_000
MAX_CONTEXT = 200
MAX_WORD_FEATURES = 500
WHOLE_SHARE = 0.95  # of the texts are to fit in the context


@dataclass(frozen=True)
class FreeText:
    """A column of free text."""

    name: str
    values: pd.Series  # typed as data.text types a column

    def keys_for_tokens(self) -> dict[str, Choice]:
        """The keys of [data] for a model that takes this text alone, through an embedding."""
        lengths = [len(split_words(text)) for text in self.values]
        context = min(MAX_CONTEXT, max(1, math.ceil(np.quantile(lengths, WHOLE_SHARE))))
        whole = np.mean(np.array(lengths) <= context)
        vocabulary = min(MAX_TOKENS, FIRST_WORD + self._repeated_words(context))
        return {
            "text": Choice(self.name, "read as lower-case words"),
            "vocabulary": Choice(
                vocabulary, 'the commonest in the training rows, with padding and "unknown"'
            ),
            "context": Choice(context, f"each text's first words; {whole:.0%} have no more"),
        }

    def keys_for_features(self) -> dict[str, Choice]:
        """The keys of [data] for a model that takes this text beside other columns."""
        vocabulary = min(MAX_WORD_FEATURES, self._repeated_words(None))
        return {
            "text": Choice(self.name, "its words lowered the loss in a trial on the training rows"),
            "vocabulary": Choice(vocabulary, "the commonest words get a feature each, 0 or 1"),
        }

    def _repeated_words(self, context: int | None) -> int:
        """How many words are worth keeping: little can be learnt from one that occurs once."""
        counts = count_words(self.values, context)
        return max(3, sum(count > 1 for count in counts.values()))


def find_free_text(x: pd.DataFrame, data: Data) -> FreeText | None:
    """The column that data.text names or else, of those with free text, the wordiest."""
    named = text_column(x)
    if named is not None:
        return FreeText(named, x[named])
    mean_words = {}
    for name, values in x.select_dtypes("category").items():
        reason = why_useless(str(name), values, data.max_categories) or ""
        if reason.startswith(FREE_TEXT):
            sample = values.dropna().head(SAMPLE_ROWS)
            mean_words[str(name)] = float(np.mean([len(text.split()) for text in sample]))
    wordiest = max(mean_words, key=mean_words.__getitem__, default=None)
    if wordiest is None or mean_words[wordiest] < MIN_MEAN_WORDS:
        return None
    return FreeText(wordiest, x[wordiest].astype("string").fillna(""))
