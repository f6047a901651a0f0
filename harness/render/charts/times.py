"""Charts of training time: within a ranking, and along a sweep."""

import itertools
from collections.abc import Iterator, Sequence
from functools import partial

from harness.analysis.rankings import Ranking, group
from harness.render.charts.parts import Chart, Style, row_of
from harness.render.drawing import number

PARTS = ["start-up", "compilation", "steps"]
SHADES = {
    "field": "part",
    "type": "ordinal",
    "scale": {"type": "ordinal", "domain": PARTS, "range": [0.2, 0.55, 1]},
    "legend": {"symbolType": "square"},
}


def time_chart(ranking: Ranking, style: Style) -> Chart:
    """Start-up lies left of zero, so that each bar ends at its training time."""
    bars, intervals = [], []
    for side in ranking.sides:
        if side not in ranking.ranked or not side.time:
            continue
        label, total = {"side": f"{side.label}, {side.mode}"}, side.time.value
        edges = [
            -(side.median("startup_seconds") or 0),
            0,
            min(total, side.median("compile_seconds") or 0),
            total,
        ]
        for part, (start, end) in zip(PARTS, itertools.pairwise(edges), strict=True):
            bars.append({**label, "part": part, **row_of(side, start=start, end=end)})
        if side.time.is_bounded:
            intervals.append({**label, **row_of(side, start=side.time.low, end=side.time.high)})
    place = {
        "y": {"field": "side", "title": None, "sort": None},
        "x": number("start", "seconds"),
        "x2": {"field": "end"},
    }
    colour = style.colour(ranking.ranked) | {"legend": None}
    layers = [
        {
            "data": {"values": bars},
            "mark": "bar",
            "encoding": {**place, "color": colour, "opacity": SHADES},
        }
    ]
    if intervals:
        layers.append(
            {
                "data": {"values": intervals},
                "mark": {"type": "rule", "strokeWidth": 2},
                "encoding": place,
            }
        )
    caption = (
        f"Training time{', with its 95% interval' * bool(intervals)}. Start-up is left of zero."
    )
    return Chart(caption, {"layer": layers, "height": {"step": 24}})


def sweep_charts(rankings: Sequence[Ranking], style: Style) -> Iterator[Chart]:
    """One for each key that varies, such as a --set key, the threads, or the folder."""
    ranked = [ranking for ranking in rankings if ranking.ranked]
    for key in dict.fromkeys(key for ranking in ranked for key in ranking.variant):
        for title, line in group(ranked, partial(_title_without, key)).items():
            if line[1:]:
                yield Chart(
                    f"{title}: {'the trend' if key == 'folder' else f'training time by {key}'}.",
                    _sweep(line, key, style),
                )


def _sweep(line: list[Ranking], key: str, style: Style) -> dict[str, object]:
    sides = {side: str(ranking.variant.get(key)) for ranking in line for side in ranking.ranked}
    rows = [
        {"at": at, **row_of(side, seconds=side.time.value)}
        for side, at in sides.items()
        if side.time
    ]
    x = {"field": "at", "title": key, "sort": None, "axis": {"labelAngle": 0}}
    lines = style.lines(
        list(sides), x, number("seconds", "training seconds", type="log"), points=True
    )
    return {"data": {"values": rows}, **lines}


def _title_without(key: str, ranking: Ranking) -> str:
    return ranking.name + "".join(
        f", {name}={value}" for name, value in ranking.variant.items() if name != key
    )
