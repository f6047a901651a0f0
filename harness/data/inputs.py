"""Checks that a model can take the data's kind of row: tokens, text, sequences or images."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import pandas as pd

from harness.data.examples import Examples
from harness.data.tokens import checked_tokens
from harness.data.words import is_text
from harness.errors import InputError, first_few
from harness.layers import KINDS
from harness.task.schema import Data, LayerSection, Model, Task
from harness.worker.graph import Shape, shape_text

# The first of a model's layers that is among these shows what rows of two axes are.
_IMAGE_LAYERS = ("conv2d", "avg_pool", "max_pool", "global_avg_pool", "flatten", "reshape")
_SEQUENCE_LAYERS = (
    *("conv1d", "avg_pool1d", "max_pool1d"),
    *("lstm", "gru", "attention", "positions", "dense"),
)


def as_the_model_takes(examples: Examples, model: Model) -> Examples:
    """Rows of two axes are read as grey images. Make them sequences if the model is for those."""
    if not examples.has_added_channel:
        return examples
    types = (layer.type for layer in _written_layers(model.layers))
    first = next((name for name in types if name in _IMAGE_LAYERS + _SEQUENCE_LAYERS), None)
    if first not in _SEQUENCE_LAYERS:
        return examples
    return replace(examples, x=examples.x[..., 0], has_added_channel=False)


def check_text_keys(task: Task, examples: Examples) -> None:
    """Raise InputError unless data.text, data.vocabulary and data.context suit data and model."""
    data = task.data
    has_embedding = any(KINDS[layer.type].takes_tokens for layer in task.model.layers)
    if data.text is not None and not isinstance(examples.x, pd.DataFrame):
        raise InputError("data.text names a table's column, but this data is no table.")
    if (data.text is None) != (data.vocabulary is None):
        raise InputError("data.text and data.vocabulary go together. Give both, or neither.")
    if data.context is not None:
        if data.text is None and examples.alphabet is None:
            raise InputError("data.context is for plain text, or for the column in data.text.")
        if not has_embedding:
            raise InputError(
                "data.context makes tokens, so the model must start with an embedding."
            )
    if has_embedding and data.text is not None:
        _check_word_tokens(data, pd.DataFrame(examples.x))


def check_table_size(task: Task, examples: Examples, tokens: int, output: Shape) -> None:
    """Raise InputError unless the embedding's table of `tokens` rows holds all the data's."""
    if examples.alphabet is not None:
        count = len(examples.alphabet)
        needed = (examples.x.shape[1], count)
        if tokens < count or output != needed or task.train.loss != "cross_entropy":
            raise InputError(
                f"the text has {count:,} different characters, so it needs an embedding with "
                f"tokens = {count}, an output of {shape_text(needed)} (a last layer with "
                f'units = {count}), and loss = "cross_entropy".'
            )
    elif task.data.vocabulary is None:
        checked_tokens(examples.x, tokens)
    elif tokens < task.data.vocabulary:
        raise InputError(
            f"data.vocabulary is {task.data.vocabulary:,}, "
            f"but the embedding's table has only {tokens:,} tokens. Make them equal."
        )


def _check_word_tokens(data: Data, table: pd.DataFrame) -> None:
    if data.context is None:
        raise InputError("data.context is missing. Give the number of words to take of each text.")
    others = [str(name) for name, values in table.items() if not is_text(values)]
    if others:
        raise InputError(
            f"an embedding takes the text alone, but the table also has {first_few(others)}. "
            "Add them to data.drop, or leave out the embedding and data.context."
        )


def _written_layers(layers: Sequence[LayerSection]) -> Iterator[LayerSection]:
    for layer in layers:
        yield layer
        for key in KINDS[layer.type].lists:
            yield from _written_layers(getattr(layer, key) or [])
