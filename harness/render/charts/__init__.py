"""A report's charts, as Vega-Lite specifications. Users' text goes only into data values and titles."""

from collections.abc import Sequence

from harness.analysis.contests import Contest
from harness.render.charts.curves import curve_charts
from harness.render.charts.parts import Chart, Style
from harness.render.charts.predictions import prediction_charts
from harness.render.charts.times import sweep_charts, time_chart

__all__ = ["Chart", "Charts"]


class Charts:
    def __init__(self, contests: Sequence[Contest]) -> None:
        self._contests, self._style = (
            contests,
            Style([side for contest in contests for side in contest.sides]),
        )

    def of(self, contest: Contest) -> list[Chart]:
        if not contest.ranked:
            return []
        predictions = prediction_charts(contest.ranked[0], self._style)
        return [time_chart(contest, self._style), *self.curves(contest), *predictions]

    def curves(self, contest: Contest) -> list[Chart]:
        return curve_charts(contest, self._style)

    def sweeps(self) -> list[Chart]:
        return list(sweep_charts(self._contests, self._style))
