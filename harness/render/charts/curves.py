"""Learning curves, against epochs and against the clock."""

import itertools
import statistics
from collections.abc import Iterator

from harness.analysis.rankings import Ranking
from harness.analysis.run_groups import RunGroup
from harness.render.charts.parts import Chart, Style, row_of
from harness.render.drawing import Spec, number

SCORES = {
    "train_loss": "train loss",
    "test_loss": "test loss",
    "train_accuracy": "train accuracy",
    "test_accuracy": "test accuracy",
    "train_r2": "train R²",
    "test_r2": "test R²",
}
EPOCHS_AXIS = number("epoch", "epochs", zero=False)
SECONDS_AXIS = number("seconds", "training seconds", type="log", nice=False)


def curve_charts(ranking: Ranking, style: Style) -> list[Chart]:
    """Return a chart for each of the two x axes, with a panel for each score."""
    rows = [row for runs in ranking.ranked for row in _curve(runs, style.curve_points)]
    if not rows:
        return []
    y_axes = [number(key, title, zero=False) for key, title in SCORES.items() if key in rows[0]]
    if not y_axes:
        return []
    charts = []
    for x_axis in (EPOCHS_AXIS, SECONDS_AXIS):
        panels = [style.lines(ranking.ranked, x_axis, y_axis) for y_axis in y_axes]
        caption = f"Learning curves against {x_axis['title']}: the median of the runs."
        if x_axis is EPOCHS_AXIS:
            caption += " Equal trainings lie on one line."
        charts.append(Chart(caption, {"data": {"values": rows}, "columns": 2, "concat": panels}))
    return charts


def _curve(runs: RunGroup, points: int) -> Iterator[Spec]:
    epochs = min(min(len(record.history), len(record.epoch_seconds)) for record in runs.finished)
    clocks = [list(itertools.accumulate(record.epoch_seconds)) for record in runs.finished]
    for index in _sampled_epochs(epochs, points):
        rows = [record.history[index] for record in runs.finished]
        scores = {}
        for key in SCORES:
            if all(key in row for row in rows):
                scores[key] = statistics.median(row[key] for row in rows)
        seconds = statistics.median(clock[index] for clock in clocks)
        yield row_of(runs, epoch=index + 1, seconds=seconds, **scores)


def _sampled_epochs(epochs: int, points: int) -> list[int]:
    """At most `points` indexes, closest together in the early epochs, where curves bend most."""
    if not epochs:
        return []
    shares = [(point / (points - 1)) ** 2 for point in range(points)]
    return sorted({round((epochs - 1) * share) for share in shares})
