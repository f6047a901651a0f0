"""A report's charts, as Vega-Lite specifications. Users' text goes only into data values and titles."""

from collections.abc import Sequence

from harness.analysis.rankings import Ranking
from harness.render.charts.curves import curve_charts
from harness.render.charts.parts import Chart, Style
from harness.render.charts.predictions import prediction_charts
from harness.render.charts.times import sweep_charts, time_chart

__all__ = ["Chart", "Charts"]


class Charts:
    def __init__(self, rankings: Sequence[Ranking]) -> None:
        self._rankings, self._style = (
            rankings,
            Style([side for ranking in rankings for side in ranking.sides]),
        )

    def of(self, ranking: Ranking) -> list[Chart]:
        if not ranking.ranked:
            return []
        predictions = prediction_charts(ranking.ranked[0], self._style)
        return [time_chart(ranking, self._style), *self.curves(ranking), *predictions]

    def curves(self, ranking: Ranking) -> list[Chart]:
        return curve_charts(ranking, self._style)

    def sweeps(self) -> list[Chart]:
        return list(sweep_charts(self._rankings, self._style))
