"""What all of one report's charts share."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

from harness.analysis.run_groups import RunGroup
from harness.render.drawing import PALETTE, Spec

CURVE_POINTS = 12_000  # in a whole report, which keeps the page small
DASHES = {
    "field": "mode",
    "legend": {"symbolType": "stroke"},
    "scale": {"domain": ["tuned", "stock"], "range": [[1, 0], [5, 3]]},
}


@dataclass(frozen=True)
class Chart:
    """A Vega-Lite specification, with the sentence that goes above it."""

    caption: str
    spec: Spec


class Style:
    """Knows every run group of the report, so that each backend keeps one colour."""

    def __init__(self, groups: Sequence[RunGroup]) -> None:
        names = sorted({runs.name for runs in groups})
        self.colours = dict(zip(names, itertools.cycle(PALETTE), strict=False))
        self.curve_points = min(50, max(3, CURVE_POINTS // len(groups)))

    def colour(self, groups: Sequence[RunGroup]) -> Spec:
        """Return the encoding that colours these groups by their backends."""
        names = sorted({runs.name for runs in groups})
        colours = [self.colours[name] for name in names]
        return {"field": "backend", "scale": {"domain": names, "range": colours}}

    def lines(self, groups: Sequence[RunGroup], x: Spec, y: Spec, *, points: bool = False) -> Spec:
        """Return a line chart, with a colour for each backend and a dash for each mode."""
        encoding = {"x": x, "y": y, "color": self.colour(groups), "strokeDash": DASHES}
        return {"mark": {"type": "line", "point": points}, "encoding": encoding}


def row_of(runs: RunGroup, **values: float) -> Spec:
    """Return a row of a chart's data. Four digits are enough to draw, and keep the page small."""
    rounded = {key: float(f"{value:.4g}") for key, value in values.items()}
    return {"backend": runs.name, "mode": runs.mode, **rounded}
