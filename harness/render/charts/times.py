"""Charts of training time: within a ranking, and along a sweep."""

import itertools
from collections.abc import Iterator, Sequence
from functools import partial

from harness.analysis.rankings import Ranking, group
from harness.analysis.run_groups import RunGroup
from harness.render.charts.parts import Chart, Style, row_of
from harness.render.drawing import Spec, number

PARTS = ["start-up", "compilation", "steps"]
SHADES = {
    "field": "part",
    "type": "ordinal",
    "scale": {"type": "ordinal", "domain": PARTS, "range": [0.2, 0.55, 1]},
    "legend": {"symbolType": "square"},
}


def time_chart(ranking: Ranking, style: Style) -> Chart:
    """Return a bar for each ranked group, with its interval where it has one.

    Start-up lies left of zero, so that each bar ends at its training time.
    """
    bars = []
    intervals = []
    for runs in ranking.groups:
        if runs not in ranking.ranked or not runs.time:
            continue
        label = {"series": f"{runs.label}, {runs.mode}"}
        for part, (start, end) in zip(PARTS, _spans(runs, runs.time.value), strict=True):
            bars.append({**label, "part": part, **row_of(runs, start=start, end=end)})
        if runs.time.is_bounded:
            intervals.append({**label, **row_of(runs, start=runs.time.low, end=runs.time.high)})

    position = {
        "y": {"field": "series", "title": None, "sort": None},
        "x": number("start", "seconds"),
        "x2": {"field": "end"},
    }
    colour = style.colour(ranking.ranked) | {"legend": None}
    bar_encoding = {**position, "color": colour, "opacity": SHADES}
    layers = [{"data": {"values": bars}, "mark": "bar", "encoding": bar_encoding}]
    subject = "Training time"
    if intervals:
        rule = {"type": "rule", "strokeWidth": 2}
        layers.append({"data": {"values": intervals}, "mark": rule, "encoding": position})
        subject += ", with its 95% interval"
    return Chart(f"{subject}. Start-up is left of zero.", {"layer": layers, "height": {"step": 24}})


def sweep_charts(rankings: Sequence[Ranking], style: Style) -> Iterator[Chart]:
    """Yield a chart for each key that varies, such as a --set key, the threads, or the folder."""
    ranked = [ranking for ranking in rankings if ranking.ranked]
    for key in dict.fromkeys(key for ranking in ranked for key in ranking.variant):
        subject = "the trend" if key == "folder" else f"training time by {key}"
        for title, sweep in group(ranked, partial(_title_without, key)).items():
            if len(sweep) > 1:
                yield Chart(f"{title}: {subject}.", _sweep(sweep, key, style))


def _spans(runs: RunGroup, total_seconds: float) -> Iterator[tuple[float, float]]:
    """Where each of PARTS starts and ends."""
    startup = runs.median("startup_seconds") or 0
    compilation = min(total_seconds, runs.median("compile_seconds") or 0)
    return itertools.pairwise([-startup, 0, compilation, total_seconds])


def _sweep(sweep: list[Ranking], key: str, style: Style) -> Spec:
    groups = []
    rows = []
    for ranking in sweep:
        value = str(ranking.variant.get(key))
        for runs in ranking.ranked:
            assert runs.time is not None
            groups.append(runs)
            rows.append({"at": value, **row_of(runs, seconds=runs.time.value)})
    x = {"field": "at", "title": key, "sort": None, "axis": {"labelAngle": 0}}
    y = number("seconds", "training seconds", type="log")
    return {"data": {"values": rows}, **style.lines(groups, x, y, points=True)}


def _title_without(key: str, ranking: Ranking) -> str:
    others = [f"{name}={value}" for name, value in ranking.variant.items() if name != key]
    return ", ".join([ranking.name, *others])
