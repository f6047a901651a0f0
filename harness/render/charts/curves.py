"""Learning curves, against epochs and against the clock."""

import itertools
import statistics
from collections.abc import Iterator

from harness.analysis.rankings import Ranking
from harness.analysis.run_groups import RunGroup
from harness.render.charts.parts import Chart, Style, row_of
from harness.render.drawing import Spec, number

SCORES = {
    f"{part}_{score}": f"{part} {title}"
    for score, title in {"loss": "loss", "accuracy": "accuracy", "r2": "R²"}.items()
    for part in ("train", "test")
}
CLOCKS = (
    number("epoch", "epochs", zero=False),
    number("seconds", "training seconds", type="log", nice=False),
)


def curve_charts(ranking: Ranking, style: Style) -> list[Chart]:
    rows = [row for side in ranking.ranked for row in _curve(side, style.curve_points)]
    scores = [
        number(key, title, zero=False) for key, title in SCORES.items() if rows and key in rows[0]
    ]
    charts = []
    for clock in CLOCKS if scores else ():
        panels = [style.lines(ranking.ranked, clock, score) for score in scores]
        caption = f"Learning curves against {clock['title']}: the median of the runs."
        caption += " Equal trainings lie on one line." * (clock["field"] == "epoch")
        charts.append(Chart(caption, {"data": {"values": rows}, "columns": 2, "concat": panels}))
    return charts


def _curve(side: RunGroup, points: int) -> Iterator[Spec]:
    epochs = min(min(len(record.history), len(record.epoch_seconds)) for record in side.finished)
    clocks = [list(itertools.accumulate(record.epoch_seconds)) for record in side.finished]
    chosen = {
        round((epochs - 1) * (point / (points - 1)) ** 2) for point in range(points)
    }  # dense where curves bend
    for index in sorted(chosen) if epochs else ():
        rows = [record.history[index] for record in side.finished]
        scores = {
            key: statistics.median(row[key] for row in rows)
            for key in SCORES
            if all(key in row for row in rows)
        }
        yield row_of(
            side,
            epoch=index + 1,
            seconds=statistics.median(clock[index] for clock in clocks),
            **scores,
        )
