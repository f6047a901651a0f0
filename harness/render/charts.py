"""A report's charts, as Vega-Lite specifications. Users' text goes only into data values and titles."""

import itertools
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from harness.analysis.contests import Contest, group
from harness.analysis.sides import Side
from harness.render.drawing import PALETTE, Spec, number

CURVE_POINTS = 12_000  # in a whole report, which keeps the page small
DASHES = {"field": "mode", "scale": {"domain": ["tuned", "stock"], "range": [[1, 0], [5, 3]]}}
PARTS = ["start-up", "compilation", "steps"]


@dataclass(frozen=True)
class Chart:
    caption: str
    spec: Spec


class Charts:
    """Knows every backend of the report, so that each keeps one colour."""

    def __init__(self, contests: Sequence[Contest]) -> None:
        self._contests, sides = contests, [side for contest in contests for side in contest.sides]
        self._colours = dict(zip(sorted({side.name for side in sides}), itertools.cycle(PALETTE), strict=False))
        self._points = min(50, max(3, CURVE_POINTS // len(sides)))

    def of(self, contest: Contest) -> list[Chart]:
        if not contest.ranked:
            return []
        return [self.times(contest), *self.curves(contest), *self._answers(contest.ranked[0])]

    def times(self, contest: Contest) -> Chart:
        """Start-up lies left of zero, so that each bar ends at its training time."""
        bars, marks = [], []
        for side in (side for side in contest.sides if side in contest.ranked and side.time):
            assert side.time is not None
            names, total = {"side": f"{side.label}, {side.mode}", "backend": side.name}, side.time.value
            edges = [-(side.median("startup_seconds") or 0), 0, min(total, side.median("compile_seconds") or 0), total]
            spans = zip(PARTS, itertools.pairwise(map(_short, edges)), strict=True)
            bars += [{**names, "part": part, "from": start, "to": end} for part, (start, end) in spans]
            if side.time.is_bounded:
                marks.append({**names, "from": _short(side.time.low), "to": _short(side.time.high)})
        place = {
            "y": {"field": "side", "title": None, "sort": None},
            "x": number("from", "seconds"),
            "x2": {"field": "to"},
        }
        shade = {
            "field": "part",
            "type": "ordinal",
            "scale": {"type": "ordinal", "domain": PARTS, "range": [0.2, 0.55, 1]},
            "legend": {"symbolType": "square"},
        }
        colour = self._colour(contest.ranked) | {"legend": None}
        layers = [
            {"data": {"values": bars}, "mark": "bar", "encoding": {**place, "color": colour, "opacity": shade}},
            {"data": {"values": marks}, "mark": {"type": "rule", "strokeWidth": 2}, "encoding": place},
        ]
        return Chart(
            "Training time, with its 95% interval. Start-up is left of zero.",
            {"layer": layers[: 1 + bool(marks)], "height": {"step": 24}},
        )

    def curves(self, contest: Contest) -> list[Chart]:
        """One chart for each clock, so that its data is written once."""
        rows = [row for side in contest.ranked for row in self._curve(side)]
        keys = [
            key
            for key in ("train_loss", "test_loss", "train_accuracy", "test_accuracy", "train_r2", "test_r2")
            if rows and key in rows[0]
        ]
        return [
            Chart(
                f"Learning curves against {title}: the median of the runs. Equal trainings lie on one line.",
                {
                    "data": {"values": rows},
                    "columns": 2,
                    "concat": [
                        self._lines(
                            contest.ranked,
                            number(clock, title, **scale),
                            number(key, key.replace("_", " ").replace("r2", "R²"), zero=False),
                        )
                        for key in keys
                    ],
                },
            )
            for clock, title, scale in (
                ("epoch", "epochs", {"zero": False}),
                ("seconds", "training seconds", {"type": "log"}),
            )
            if keys
        ]

    def sweeps(self) -> Iterator[Chart]:
        """Time along each key that varies, such as a --set key, the threads, or the folder."""
        for name, contests in group((own for own in self._contests if own.ranked), lambda own: own.name).items():
            for key in dict.fromkeys(key for contest in contests for key in contest.variant):
                for rest, line in group(contests, lambda own: _setting_without(own, key)).items():  # noqa: B023
                    rows = [
                        {
                            "backend": side.name,
                            "mode": side.mode,
                            "at": str(own.variant.get(key)),
                            "seconds": _short(side.time.value),
                        }
                        for own in line
                        for side in own.ranked
                        if side.time
                    ]
                    if line[1:]:
                        x = {"field": "at", "title": key, "sort": None, "axis": {"labelAngle": 0}}
                        spec = self._lines(
                            [side for own in line for side in own.ranked],
                            x,
                            number("seconds", "training seconds", type="log"),
                        )
                        spec["mark"]["point"] = True
                        caption = f"{name}{rest}: {'the trend' if key == 'folder' else f'training time by {key}'}."
                        yield Chart(caption, {"data": {"values": rows}, **spec})

    def _lines(self, sides: Sequence[Side], x: Spec, y: Spec) -> Spec:
        return {
            "mark": {"type": "line"},
            "encoding": {"x": x, "y": y, "color": self._colour(sides), "strokeDash": DASHES},
        }

    def _colour(self, sides: Sequence[Side]) -> Spec:
        backends = sorted({side.name for side in sides})
        return {"field": "backend", "scale": {"domain": backends, "range": [self._colours[name] for name in backends]}}

    def _curve(self, side: Side) -> Iterator[dict[str, Any]]:
        epochs = min(min(len(record.history), len(record.epoch_seconds)) for record in side.finished)
        clocks = [list(itertools.accumulate(record.epoch_seconds)) for record in side.finished]
        # Denser at the start, where curves bend.
        for index in (
            sorted({round((epochs - 1) * (point / (self._points - 1)) ** 2) for point in range(self._points)})
            if epochs
            else ()
        ):
            rows = [record.history[index] for record in side.finished]
            medians = {
                key: _short(statistics.median(row.get(key, value) for row in rows))
                for key, value in rows[0].items()
                if "rmse" not in key
            }
            yield {
                **medians,
                "backend": side.name,
                "mode": side.mode,
                "seconds": _short(statistics.median(clock[index] for clock in clocks)),
            }

    def _answers(self, side: Side) -> Iterator[Chart]:
        record, colour = side.finished[0], self._colours[side.name]
        whose = f"on the test rows: {side.name}, {side.mode}, seed {record.seed}."
        if record.confusion:
            cells = [
                {"actual": actual, "predicted": predicted, "rows": count}
                for actual, counts in zip(record.classes, record.confusion, strict=False)
                for predicted, count in zip(record.classes, counts, strict=False)
                if count
            ]
            axes = {
                axis: {"field": field, "scale": {"domain": record.classes}, "axis": {"labelAngle": -40 * (axis == "x")}}
                for axis, field in (("x", "predicted"), ("y", "actual"))
            }
            shade = {**number("rows", None, range=[0.05, 0.7], type="sqrt"), "legend": None}
            layers = [
                {"mark": {"type": "rect", "color": colour}, "encoding": {"opacity": shade}},
                {"mark": {"type": "text", "fontSize": 10}, "encoding": {"text": {"field": "rows"}}},
            ]
            yield Chart(
                f"Confusion matrix {whose}",
                {"data": {"values": cells}, "encoding": axes, "layer": layers, "height": {"step": 26}},
            )
        if record.predictions:
            points = [{"actual": actual, "predicted": predicted} for actual, predicted in record.predictions]
            layers = [
                {
                    "mark": {"type": "circle", "color": colour},
                    "encoding": {"y": number("predicted", "predicted", zero=False)},
                },
                {
                    "mark": {"type": "line", "color": "grey"},
                    "encoding": {"y": number("actual", "predicted", zero=False)},
                },
            ]
            yield Chart(
                f"Predicted against actual {whose}",
                {
                    "data": {"values": points},
                    "encoding": {"x": number("actual", "actual", zero=False)},
                    "layer": layers,
                },
            )


def _setting_without(contest: Contest, key: str) -> str:
    return "".join(f", {name}={value}" for name, value in contest.variant.items() if name != key)


def _short(value: float) -> float:
    return float(f"{value:.4g}")
