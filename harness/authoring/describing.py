"""`describe`: a task's data and model, with no framework started."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from harness.authoring.plotting import data_chart
from harness.data.examples import Examples
from harness.data.loading import load_examples
from harness.data.preparation import prepare
from harness.data.targets import encode_target, label_text
from harness.errors import MeasurementError, Unavailable
from harness.render.drawing import check_image_name, save_image
from harness.render.text import figure, markdown_table, markdown_text
from harness.task.files import load_task
from harness.task.model import shape_text
from harness.worker import walk

FIRST_ROWS = 5
SHOWN_COLUMNS = 40


@dataclass(frozen=True)
class Description:
    summary: str
    first_rows: pd.DataFrame
    columns: pd.DataFrame
    classes: pd.DataFrame
    layers: pd.DataFrame
    notes: tuple[str, ...]

    @property
    def parameters(self) -> int:
        return int(self.layers["parameters"].sum())

    def __str__(self) -> str:
        tables = {
            "First rows": self.first_rows,
            "Columns": self.columns,
            "Classes": self.classes,
            "Layers": self.layers,
        }
        parts = [
            markdown_text(self.summary),
            "\n".join(f"- {markdown_text(note)}." for note in self.notes),
        ]
        for title, table in tables.items():
            rows = [
                [_text(value, grouped=table is not self.first_rows) for value in row]
                for row in table.itertuples(index=False)
            ]
            parts += [f"## {title}", markdown_table(list(map(str, table.columns)), rows)] * bool(
                rows
            )
        parts.append(
            f"{self.parameters:,} parameters, and {self.layers['FLOPs'].sum():,} FLOPs in one row's forward pass."
        )
        return "\n\n".join(filter(None, parts))


def describe(
    task: str | Path,
    *,
    plot: str | Path | None = None,
    set: Mapping[str, Any] | None = None,
    offline: bool = False,
) -> Description:
    """`plot` is an image file: for a table's pair plot, or for samples of images."""
    if plot is not None:
        check_image_name(Path(plot))
    file = load_task(task, set)
    with file.named_in_errors():
        try:
            examples = load_examples(file.task.data, file.path.parent, offline=offline)
        except Unavailable as missing:
            raise MeasurementError(str(missing)) from None
        prepared = prepare(file.task, examples, seed=0)
    y, classes = encode_target(examples, file.task.train.loss, prepared.layers[-1].output[0])
    labels = pd.DataFrame(examples.y).rename(
        columns=lambda name: name if isinstance(name, str) else f"y{name}"
    )
    if classes:
        labels = pd.DataFrame(
            {labels.columns[0]: pd.Categorical.from_codes(y.ravel().astype(int), classes)}
        )
    if plot is not None:
        save_image(data_chart(examples.x, labels.iloc[:, 0]), Path(plot))
    counts = labels.iloc[:, 0].value_counts(sort=False) if classes else pd.Series(dtype=int)
    layers = [
        (
            layer.name,
            layer.type,
            layer.activation or "",
            shape_text(layer.output),
            layer.parameters,
            layer.flops,
        )
        for layer in walk(prepared.layers)
    ]
    table = pd.concat([_features(examples), labels], axis=1)
    return Description(
        f"{file.task.name}: {len(prepared.x_train):,} training rows and {len(prepared.x_test):,} test rows, "
        f"each of {shape_text(prepared.encoding.shape)} values after encoding.",
        table.iloc[
            :FIRST_ROWS,
            [*range(table.shape[1])][: SHOWN_COLUMNS - 1]
            + [-1] * (table.shape[1] >= SHOWN_COLUMNS),
        ],
        pd.DataFrame(
            [_column(str(name), values) for name, values in table.items()],
            columns=["column", "type", "missing", "values"],
        ),
        pd.DataFrame(
            {
                "class": counts.index,
                "rows": counts.to_numpy(),
                "share": counts.to_numpy() / len(labels),
            }
        ),
        pd.DataFrame(
            layers, columns=["layer", "type", "activation", "output", "parameters", "FLOPs"]
        ),
        examples.notes,
    )


def _features(examples: Examples) -> pd.DataFrame:
    x = examples.x
    if isinstance(x, pd.DataFrame):
        return x
    return (
        pd.DataFrame(x[:, :SHOWN_COLUMNS]).add_prefix("x")
        if x.ndim == 2
        else pd.DataFrame({"mean pixel": x.mean((1, 2, 3))})
    )


def _column(name: str, values: pd.Series) -> tuple[str, str, int, str]:
    if isinstance(values.dtype, pd.CategoricalDtype):
        return (
            name,
            "category",
            int(values.isna().sum()),
            f"{len(values.cat.categories):,} different",
        )
    return name, "number", int(values.isna().sum()), f"{values.min():g} to {values.max():g}"


def _text(value: object, *, grouped: bool) -> str:
    if isinstance(value, float | np.floating):
        return (
            ""
            if np.isnan(value)
            else figure(float(value))
            if grouped
            else label_text(float(f"{value:.10g}"))
        )
    return f"{value:,}" if isinstance(value, int) else str(value)
