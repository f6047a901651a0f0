"""A report's charts, as Vega-Lite specifications.

Users' text goes only into data values and titles, where Vega-Lite never evaluates it.
"""

from collections.abc import Sequence

from harness.analysis.rankings import Ranking
from harness.render.charts.curves import curve_charts
from harness.render.charts.parts import Chart, Style
from harness.render.charts.predictions import prediction_charts
from harness.render.charts.times import sweep_charts, time_chart

__all__ = ["Chart", "Charts"]


class Charts:
    """Makes the charts of one report, all in one style."""

    def __init__(self, rankings: Sequence[Ranking]) -> None:
        self._rankings = rankings
        self._style = Style([runs for ranking in rankings for runs in ranking.groups])

    def of(self, ranking: Ranking) -> list[Chart]:
        """Return a ranking's times, its learning curves, and its fastest backend's predictions."""
        if not ranking.ranked:
            return []
        predictions = prediction_charts(ranking.ranked[0], self._style)
        return [time_chart(ranking, self._style), *self.curves(ranking), *predictions]

    def curves(self, ranking: Ranking) -> list[Chart]:
        """Return a ranking's learning curves: against epochs, and then against seconds."""
        return curve_charts(ranking, self._style)

    def sweeps(self) -> list[Chart]:
        """Return a chart of training time for each key that varies between the rankings."""
        return list(sweep_charts(self._rankings, self._style))
