"""A first look at the data: a pair plot of a table, or labelled samples of images."""

import base64
import io

import numpy as np
import pandas as pd
from PIL import Image

from harness.data.examples import Rows
from harness.errors import InputError
from harness.render.drawing import Spec, number
from harness.worker import Array

PAIR_COLUMNS = 5  # the most columns in a pair plot
PAIR_ROWS = 400  # the most points in each of its panels
PANEL_PIXELS = 130
SAMPLE_IMAGES = 30
TILE_PIXELS = 84  # the side of each sample image


def data_chart(x: Rows, labels: pd.Series) -> Spec:
    """Return a Vega-Lite chart of the data: samples if it is images, and otherwise a pair plot."""
    if isinstance(x, np.ndarray) and x.ndim == 4:
        return _image_samples(x, labels)
    return _pair_plot(pd.DataFrame(x), labels)


def _pair_plot(x: pd.DataFrame, labels: pd.Series) -> Spec:
    numbers = x.select_dtypes("number").iloc[:, :PAIR_COLUMNS]
    if numbers.empty:
        raise InputError("--plot draws the columns of numbers, and this table has none.")
    # Fields are named by position, because Vega-Lite reads a dot or a bracket in a name as a path.
    titles = {f"c{position}": str(name) for position, name in enumerate(numbers)}
    rows = numbers.set_axis(list(titles), axis=1).assign(target=labels)
    rows = rows.sample(min(PAIR_ROWS, len(x)), random_state=0)
    rows = rows.astype(object).where(rows.notna(), None)  # JSON has null, but no NaN

    has_classes = isinstance(labels.dtype, pd.CategoricalDtype)
    colour = {
        "field": "target",
        "type": "nominal" if has_classes else "quantitative",
        "legend": {"title": str(labels.name)},
    }
    panels = []
    for y_field, y_title in titles.items():
        for x_field, x_title in titles.items():
            x_axis = number(x_field, x_title, zero=False)
            y_axis = number(y_field, y_title, zero=False)
            if x_field == y_field:
                panels.append(_histogram(x_axis, colour if has_classes else None))
            else:
                panels.append(_scatter_plot(x_axis, y_axis, colour))
    return {"data": {"values": rows.to_dict("records")}, "columns": len(titles), "concat": panels}


def _histogram(x_axis: Spec, colour: Spec | None) -> Spec:
    encoding = {"x": {**x_axis, "bin": True}, "y": {"aggregate": "count", "title": "rows"}}
    if colour is not None:
        encoding["color"] = colour
    return {"mark": "bar", "encoding": encoding, "width": PANEL_PIXELS, "height": PANEL_PIXELS}


def _scatter_plot(x_axis: Spec, y_axis: Spec, colour: Spec) -> Spec:
    return {
        "mark": {"type": "circle", "size": 14},
        "encoding": {"x": x_axis, "y": y_axis, "color": colour},
        "width": PANEL_PIXELS,
        "height": PANEL_PIXELS,
    }


def _image_samples(x: Array, labels: pd.Series) -> Spec:
    """Show the first image of each class, then the second of each, and so on."""
    rank_in_class = labels.groupby(labels, observed=True).cumcount().to_numpy()
    rows = np.argsort(rank_in_class, kind="stable")[:SAMPLE_IMAGES]
    tiles = [_tile(x[row], str(labels.iloc[row])) for row in rows]
    return {"columns": 10, "concat": tiles}


def _tile(image: Array, label: str) -> Spec:
    centre = TILE_PIXELS / 2
    size = {"width": TILE_PIXELS, "height": TILE_PIXELS}
    return {
        "title": {"text": label, "fontSize": 11, "limit": TILE_PIXELS},
        "data": {"values": [{"url": _data_url(image)}]},
        "mark": {"type": "image", "x": centre, "y": centre, **size},
        "encoding": {"url": {"field": "url"}},
        **size,
    }


def _data_url(image: Array) -> str:
    """The image as an inline PNG, stretched to full contrast."""
    if image.shape[2] != 3:  # not RGB, so show its first channel in grey
        image = image[:, :, 0]
    pixels = image.astype(float)
    value_range = np.ptp(pixels) or 1
    pixels = (pixels - pixels.min()) / value_range * 255
    picture = Image.fromarray(pixels.astype(np.uint8))
    picture = picture.resize((2 * TILE_PIXELS, 2 * TILE_PIXELS), Image.Resampling.NEAREST)
    file = io.BytesIO()
    picture.save(file, "PNG")
    return f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"
