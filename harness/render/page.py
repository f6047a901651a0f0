"""The HTML report: one file, which needs no network."""

from collections.abc import Sequence

import jinja2
import vl_convert

from harness.analysis.rankings import Ranking
from harness.records.record import Record
from harness.render.answers import answer, commands
from harness.render.charts import Chart, Charts
from harness.render.columns import WORST_ERROR, Column
from harness.render.drawing import CONFIG, Spec
from harness.render.table import build_table

OPEN_SECTIONS = 6  # the others draw their charts when the reader opens them
PROOF_HEADINGS = ("task", "setting", "backend", "mode", "verified")


class _ChartData:
    """Collects the charts that the page's script draws.

    Charts that share their rows share one copy: a chart's `data` is then an index into `datasets`.
    """

    def __init__(self) -> None:
        self.specs: list[Spec] = []
        self.datasets: list[list[Spec]] = []
        self._index_of_rows: dict[int, int] = {}

    def add(self, chart: Chart) -> dict[str, object]:
        """Keep a chart, and return what the template needs to make a place for it."""
        spec = dict(chart.spec)
        rows = spec.get("data", {}).get("values")
        if rows:
            if id(rows) not in self._index_of_rows:
                self._index_of_rows[id(rows)] = len(self.datasets)
                self.datasets.append(rows)
            spec["data"] = self._index_of_rows[id(rows)]
        self.specs.append(spec)
        return {"caption": chart.caption, "index": len(self.specs) - 1}


def page(rankings: Sequence[Ranking], columns: dict[str, Column]) -> str:
    """Return the page's HTML."""
    charts = Charts(rankings)
    chart_data = _ChartData()
    sections = []
    sweeps = [chart_data.add(chart) for chart in charts.sweeps()]
    if sweeps:
        sections.append(("Sweeps and trends", sweeps))
    for ranking in rankings:
        if ranking.ranked:
            figures = [chart_data.add(chart) for chart in charts.of(ranking)]
            sections.append((ranking.title, figures))

    proof_columns = {heading: columns[heading] for heading in PROOF_HEADINGS} | WORST_ERROR
    records = [record for ranking in rankings for record in ranking.records]
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("harness.render"), autoescape=True, trim_blocks=True
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment.get_template("page.html").render(
        answers=[(ranking.title, answer(ranking)) for ranking in rankings],
        table=build_table(rankings, columns),
        proof=build_table(rankings, proof_columns),
        sections=sections,
        open_sections=OPEN_SECTIONS,
        versions=_versions(records),
        commands=commands(sorted(records, key=lambda record: record.started)),
        charts={"specs": chart_data.specs, "datasets": chart_data.datasets, "config": CONFIG},
        vega=vl_convert.javascript_bundle(),
    )


def _versions(records: list[Record]) -> list[tuple[str, str]]:
    """Each backend with its packages' versions, once."""
    versions = []
    for record in records:
        if record.versions:
            packages = ", ".join(f"{name} {version}" for name, version in record.versions.items())
            versions.append((record.backend, packages))
    return list(dict.fromkeys(versions))
