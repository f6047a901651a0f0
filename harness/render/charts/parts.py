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
    caption: str
    spec: Spec


class Style:
    """Knows every side of the report, so that each backend keeps one colour."""

    def __init__(self, sides: Sequence[RunGroup]) -> None:
        self.colours = dict(
            zip(sorted({side.name for side in sides}), itertools.cycle(PALETTE), strict=False)
        )
        self.curve_points = min(50, max(3, CURVE_POINTS // len(sides)))

    def colour(self, sides: Sequence[RunGroup]) -> Spec:
        names = sorted({side.name for side in sides})
        return {
            "field": "backend",
            "scale": {"domain": names, "range": [self.colours[name] for name in names]},
        }

    def lines(self, sides: Sequence[RunGroup], x: Spec, y: Spec, *, points: bool = False) -> Spec:
        encoding = {"x": x, "y": y, "color": self.colour(sides), "strokeDash": DASHES}
        return {"mark": {"type": "line", "point": points}, "encoding": encoding}


def row_of(side: RunGroup, **values: float) -> Spec:
    return {
        "backend": side.name,
        "mode": side.mode,
        **{key: float(f"{value:.4g}") for key, value in values.items()},
    }
