"""One training's answers on the test rows: a confusion matrix, or predicted against actual."""

from collections.abc import Iterator

from harness.analysis.run_groups import RunGroup
from harness.records.record import Record
from harness.render.charts.parts import Chart, Style
from harness.render.drawing import Spec, number


def prediction_charts(runs: RunGroup, style: Style) -> Iterator[Chart]:
    """Yield the chart of the group's first run, if its record kept any answers."""
    record = runs.finished[0]
    colour = style.colours[runs.name]
    whose = f"on the test rows: {runs.name}, {runs.mode}, seed {record.seed}."
    if record.confusion:
        yield Chart(f"Confusion matrix {whose}", _confusion(record, colour))
    if record.predictions:
        yield Chart(f"Predicted against actual {whose}", _scatter(record, colour))


def _confusion(record: Record, colour: str) -> Spec:
    cells = []
    for actual, counts in zip(record.classes, record.confusion, strict=False):
        for predicted, count in zip(record.classes, counts, strict=False):
            if count:
                cells.append({"actual": actual, "predicted": predicted, "rows": count})
    classes = {"scale": {"domain": record.classes}}
    axes = {
        "x": {"field": "predicted", "axis": {"labelAngle": -40}, **classes},
        "y": {"field": "actual", **classes},
    }
    shade = {**number("rows", None, range=[0.05, 0.7], type="sqrt"), "legend": None}
    layers = [
        {"mark": {"type": "rect", "color": colour}, "encoding": {"opacity": shade}},
        {"mark": {"type": "text", "fontSize": 10}, "encoding": {"text": {"field": "rows"}}},
    ]
    return {"data": {"values": cells}, "encoding": axes, "layer": layers, "height": {"step": 26}}


def _scatter(record: Record, colour: str) -> Spec:
    points = [
        {"actual": actual, "predicted": predicted} for actual, predicted in record.predictions
    ]
    dots = {
        "mark": {"type": "circle", "color": colour},
        "encoding": {"y": number("predicted", "predicted", zero=False)},
    }
    perfect_line = {
        "mark": {"type": "line", "color": "grey"},
        "encoding": {"y": number("actual", "predicted", zero=False)},
    }
    return {
        "data": {"values": points},
        "encoding": {"x": number("actual", "actual", zero=False)},
        "layer": [dots, perfect_line],
    }
