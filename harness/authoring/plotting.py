"""A first look at the data: a pair plot of a table, or labelled samples of images."""

import base64
import io
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from harness.data.examples import Rows
from harness.errors import InputError
from harness.render.drawing import Spec, number
from harness.worker import Array

PAIR_COLUMNS, PAIR_ROWS, SAMPLES, TILE = 5, 400, 30, 84


def data_chart(x: Rows, labels: pd.Series) -> Spec:
    return (
        _samples(x, labels)
        if isinstance(x, np.ndarray) and x.ndim == 4
        else _pairs(pd.DataFrame(x), labels)
    )


def _pairs(x: pd.DataFrame, labels: pd.Series) -> Spec:
    numbers = x.select_dtypes("number").iloc[:, :PAIR_COLUMNS]
    if numbers.empty:
        raise InputError("--plot draws the columns of numbers, and this table has none.")
    # Fields go by their places: to Vega-Lite, a dot or a bracket in a name is a path.
    fields, is_class = (
        {f"c{at}": str(name) for at, name in enumerate(numbers)},
        isinstance(labels.dtype, pd.CategoricalDtype),
    )
    rows = (
        numbers.set_axis(list(fields), axis=1)
        .assign(target=labels)
        .sample(min(PAIR_ROWS, len(x)), random_state=0)
    )
    colour = {
        "field": "target",
        "type": "nominal" if is_class else "quantitative",
        "legend": {"title": str(labels.name)},
    }

    def panel(down: str, across: str) -> Spec:
        encoding: dict[str, Any] = {
            "x": number(across, fields[across], zero=False),
            "y": number(down, fields[down], zero=False),
            "color": colour,
        }
        if down == across:
            encoding = {
                "x": {**encoding["x"], "bin": True},
                "y": {"aggregate": "count", "title": "rows"},
            } | ({"color": colour} if is_class else {})
        return {
            "mark": "bar" if down == across else {"type": "circle", "size": 14},
            "encoding": encoding,
            "width": 130,
            "height": 130,
        }

    values = rows.astype(object).where(rows.notna(), None).to_dict("records")
    return {
        "data": {"values": values},
        "columns": len(fields),
        "concat": [panel(down, across) for down in fields for across in fields],
    }


def _samples(x: Array, labels: pd.Series) -> Spec:
    """The first of each class, then the second of each, and so on."""
    turns = labels.groupby(labels, observed=True).cumcount().to_numpy()
    tiles = [
        {
            "title": {"text": str(labels.iloc[row]), "fontSize": 11, "limit": TILE},
            "data": {"values": [{"url": _data_url(x[row])}]},
            "mark": {"type": "image", "x": TILE / 2, "y": TILE / 2, "width": TILE, "height": TILE},
            "encoding": {"url": {"field": "url"}},
            "width": TILE,
            "height": TILE,
        }
        for row in np.argsort(turns, kind="stable")[:SAMPLES]
    ]
    return {"columns": 10, "concat": tiles}


def _data_url(image: Array) -> str:
    pixels = (image if image.shape[2] == 3 else image[:, :, 0]).astype(float)
    pixels = (pixels - pixels.min()) / (np.ptp(pixels) or 1) * 255
    file = io.BytesIO()
    Image.fromarray(pixels.astype(np.uint8)).resize(
        (2 * TILE, 2 * TILE), Image.Resampling.NEAREST
    ).save(file, "PNG")
    return f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"
