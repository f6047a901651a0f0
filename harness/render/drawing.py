"""The look that all charts share, and the way from a chart to an image file."""

from pathlib import Path
from typing import Any

from harness.errors import InputError
from harness.records.store import write_whole

Spec = dict[str, Any]
# Okabe and Ito's colours, without the black that a dark page hides and the yellow that a light one
# does; then four of Paul Tol's.
PALETTE = [
    "#0072B2",
    "#E69F00",
    "#009E73",
    "#CC79A7",
    "#56B4E9",
    "#D55E00",
    "#999933",
    "#AA4499",
    "#44AA99",
    "#888888",
]
CONFIG: Spec = {
    "view": {"stroke": None, "continuousWidth": 320, "continuousHeight": 190, "discreteWidth": 320},
    "legend": {"orient": "top", "title": None, "columns": 4},
    "axis": {"labelLimit": 170},
    "axisQuantitative": {"tickCount": 5},
    "mark": {"tooltip": True},
    "range": {"category": PALETTE},
}


def number(field: str, title: str | None, **scale: Any) -> Spec:
    """Return the Vega-Lite encoding of a quantitative field."""
    return {"field": field, "type": "quantitative", "title": title, "scale": scale}


def check_image_name(file: Path) -> None:
    """Refuse a file name that `save_image` cannot write."""
    if file.suffix.lower() not in (".png", ".svg"):
        raise InputError(f"--plot {file}: the name must end in .png or .svg.")


def save_image(spec: Spec, file: Path) -> None:
    """Draw a chart into a PNG or SVG file, as the name's ending says."""
    import vl_convert

    check_image_name(file)
    file.parent.mkdir(parents=True, exist_ok=True)
    styled = {**spec, "config": CONFIG}
    if file.suffix.lower() == ".svg":
        write_whole(file, vl_convert.vegalite_to_svg(styled))
    else:
        write_whole(file, vl_convert.vegalite_to_png(styled, scale=2))
