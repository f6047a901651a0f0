"""`describe`: a task's data and model, with no framework started."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from harness.authoring.plotting import data_chart
from harness.data.examples import Examples
from harness.data.inputs import as_the_model_takes
from harness.data.loading import load_examples
from harness.data.preparation import prepare
from harness.data.targets import encode_target, label_text
from harness.data.words import count_words, is_text
from harness.errors import InputError, MeasurementError, Unavailable
from harness.models.starting import load_given_weights
from harness.render.drawing import check_image_name, save_image
from harness.render.text import figure, markdown_table, markdown_text
from harness.task.files import load_task
from harness.worker import Array, Layer, walk
from harness.worker.graph import shape_text

FIRST_ROWS = 5
SHOWN_COLUMNS = 40


@dataclass(frozen=True)
class Description:
    """What a task's data and model hold, as tables. `str()` gives it as Markdown."""

    summary: str
    first_rows: pd.DataFrame
    columns: pd.DataFrame
    classes: pd.DataFrame
    layers: pd.DataFrame
    notes: tuple[str, ...]

    @property
    def parameters(self) -> int:
        """The number of parameters in the whole model."""
        return int(self.layers["parameters"].sum())

    def __str__(self) -> str:
        parts = [
            markdown_text(self.summary),
            "\n".join(f"- {markdown_text(note)}." for note in self.notes),
            _section("First rows", self.first_rows, rounded=False),
            _section("Columns", self.columns),
            _section("Classes", self.classes),
            _section("Layers", self.layers),
            f"{self.parameters:,} parameters, and "
            f"{self.layers['FLOPs'].sum():,} FLOPs in one row's forward pass.",
        ]
        return "\n\n".join(part for part in parts if part)


def describe(
    task: str | Path,
    *,
    plot: str | Path | None = None,
    set: Mapping[str, Any] | None = None,
    offline: bool = False,
) -> Description:
    """Summarize a task's data and model.

    `plot` names an image file to write: a pair plot of a table, or samples of images.
    """
    if plot is not None:
        check_image_name(Path(plot))
    file = load_task(task, set)
    with file.named_in_errors():
        try:
            examples = load_examples(file.task.data, file.path.parent, offline=offline)
        except Unavailable as missing:
            raise MeasurementError(str(missing)) from None
        prepared = prepare(file.task, examples, seed=0)
        given = load_given_weights(file.task.model, file.path.parent)
        if given is not None:
            given.check_fit(prepared)

    examples = as_the_model_takes(examples, file.task.model)
    y, classes = encode_target(examples, file.task.train.loss, prepared.layers[-1].output)
    is_each_position = len(prepared.layers[-1].output) == 2
    if is_each_position:
        targets = _last_position_table(y, classes)
    else:
        targets = _target_table(examples, y, classes)
    if plot is not None:
        if prepared.encoding.tokens is not None or examples.x.ndim == 3:
            raise InputError("--plot draws tables and images, not text, tokens or sequences.")
        save_image(data_chart(examples.x, targets.iloc[:, 0]), Path(plot))

    table = pd.concat([_feature_table(examples), targets], axis=1)
    summary = (
        f"{file.task.name}: {len(prepared.x_train):,} training rows and "
        f"{len(prepared.x_test):,} test rows, "
        f"each of {shape_text(prepared.encoding.shape)} values after encoding."
    )
    return Description(
        summary=summary,
        first_rows=_first_rows(table),
        columns=_column_table(table),
        classes=_class_table(y, classes),
        layers=_layer_table(prepared.layers),
        notes=examples.notes,
    )


def _target_table(examples: Examples, y: Array, classes: list[str]) -> pd.DataFrame:
    """The targets as named columns, with classes shown by their names."""
    targets = pd.DataFrame(examples.y)
    targets = targets.rename(columns=lambda name: name if isinstance(name, str) else f"y{name}")
    if not classes:
        return targets
    labels = pd.Categorical.from_codes(y.ravel().astype(int), classes)
    return pd.DataFrame({targets.columns[0]: labels})


def _last_position_table(y: Array, classes: list[str]) -> pd.DataFrame:
    """Of targets at each position of a sequence, those at its end."""
    if not classes:
        return pd.DataFrame(y[:, -1]).add_prefix("last y")
    labels = pd.Categorical.from_codes(y[:, -1].ravel().astype(int), _visible(classes))
    return pd.DataFrame({"last y": labels})


def _visible(classes: list[str]) -> list[str]:
    """The classes' names, with quotes around white space, such as plain text's line end."""
    return [repr(name) if name.isspace() else name for name in classes]


def _feature_table(examples: Examples) -> pd.DataFrame:
    """The features as named columns. An image or a sequence is summed up by its mean."""
    x = examples.x
    if isinstance(x, pd.DataFrame):
        return x
    if examples.alphabet is not None:
        characters = np.array(list(examples.alphabet), object)[x]
        return pd.DataFrame({"text": ["".join(row) for row in characters]}, dtype="string")
    if x.ndim == 3:
        return pd.DataFrame(x.mean(1)[:, :SHOWN_COLUMNS]).add_prefix("mean of channel ")
    if x.ndim == 2:
        return pd.DataFrame(x[:, :SHOWN_COLUMNS]).add_prefix("x")
    return pd.DataFrame({"mean pixel": x.mean((1, 2, 3))})


def _first_rows(table: pd.DataFrame) -> pd.DataFrame:
    """The top of the table. A wide one is cut short, but keeps its last column: the target."""
    positions = list(range(table.shape[1]))
    if len(positions) > SHOWN_COLUMNS:
        positions = [*positions[: SHOWN_COLUMNS - 1], positions[-1]]
    return table.iloc[:FIRST_ROWS, positions]


def _column_table(table: pd.DataFrame) -> pd.DataFrame:
    rows = []
    for name, values in table.items():
        missing = int(values.isna().sum())
        if isinstance(values.dtype, pd.CategoricalDtype):
            kind = "category"
            extent = f"{len(values.cat.categories):,} different"
        elif is_text(values):
            kind = "text"
            extent = f"{len(count_words(values)):,} different words"
        else:
            kind = "number"
            extent = f"{values.min():g} to {values.max():g}"
        rows.append((str(name), kind, missing, extent))
    return pd.DataFrame(rows, columns=["column", "type", "missing", "values"])


def _class_table(y: Array, classes: list[str]) -> pd.DataFrame:
    """Each class's count and share. The table is empty for a target that has no classes."""
    labels = y.ravel().astype(int) if classes else np.zeros(0, int)
    counts = np.bincount(labels, minlength=len(classes))
    unit = "positions" if len(labels) > len(y) else "rows"
    return pd.DataFrame({"class": _visible(classes), unit: counts, "share": counts / y.size})


def _layer_table(layers: tuple[Layer, ...]) -> pd.DataFrame:
    """A row for each layer. The column of inputs is there only if some layer names its own."""
    rows = []
    for layer in walk(layers):
        rows.append(
            {
                "layer": layer.name,
                "type": layer.type,
                "inputs": ", ".join(layer.inputs),
                "activation": layer.activation or "",
                "output": shape_text(layer.output),
                "parameters": layer.parameters,
                "FLOPs": layer.flops,
            }
        )
    table = pd.DataFrame(rows)
    if not any(layer.inputs for layer in walk(layers)):
        return table.drop(columns="inputs")
    return table


def _section(title: str, table: pd.DataFrame, *, rounded: bool = True) -> str:
    """A heading and a Markdown table, or nothing if the table has no rows."""
    rows = []
    for row in table.itertuples(index=False):
        rows.append([_cell_text(value, rounded=rounded) for value in row])
    if not rows:
        return ""
    headings = [str(name) for name in table.columns]
    return f"## {title}\n\n{markdown_table(headings, rows)}"


def _cell_text(value: object, *, rounded: bool) -> str:
    """Statistics are `rounded` for reading. The data's values keep ten significant digits."""
    if isinstance(value, int):
        return f"{value:,}"
    if not isinstance(value, float | np.floating):
        return str(value)
    if np.isnan(value):
        return ""
    if rounded:
        return figure(float(value))
    return label_text(float(f"{value:.10g}"))
