"""The HTML report: one file, which needs no network."""

from collections.abc import Sequence

import jinja2
import vl_convert

from harness.analysis.rankings import Ranking
from harness.render.answers import answer, commands
from harness.render.charts import Chart, Charts
from harness.render.columns import WORST_ERROR, Column
from harness.render.drawing import CONFIG
from harness.render.table import build_table

OPEN_SECTIONS = 6  # the others draw their charts when the reader opens them


def page(rankings: Sequence[Ranking], columns: dict[str, Column]) -> str:
    charts, specs = Charts(rankings), []
    datasets: dict[int, tuple[int, list[object]]] = {}

    def figure(chart: Chart) -> dict[str, object]:
        """Charts that share their rows share one copy."""
        spec = dict(chart.spec)
        if rows := spec.get("data", {}).get("values"):
            spec["data"] = datasets.setdefault(id(rows), (len(datasets), rows))[0]
        specs.append(spec)
        return {"caption": chart.caption, "index": len(specs) - 1}

    sweeps = [figure(chart) for chart in charts.sweeps()]
    sections = [("Sweeps and trends", sweeps)] * bool(sweeps)
    sections += [
        (ranking.title, [figure(chart) for chart in charts.of(ranking)])
        for ranking in rankings
        if ranking.ranked
    ]
    proof = {
        heading: columns[heading] for heading in ("task", "setting", "backend", "mode", "verified")
    } | WORST_ERROR
    records = [record for ranking in rankings for side in ranking.sides for record in side.records]
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("harness.render"), autoescape=True, trim_blocks=True
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment.get_template("page.html").render(
        answers=[(ranking.title, answer(ranking)) for ranking in rankings],
        table=build_table(rankings, columns),
        proof=build_table(rankings, proof),
        sections=sections,
        open_sections=OPEN_SECTIONS,
        versions=dict.fromkeys(
            (
                record.backend,
                ", ".join(f"{name} {version}" for name, version in record.versions.items()),
            )
            for record in records
            if record.versions
        ),
        commands=commands(sorted(records, key=lambda record: record.started)),
        charts={
            "specs": specs,
            "datasets": [rows for _, rows in datasets.values()],
            "config": CONFIG,
        },
        vega=vl_convert.javascript_bundle(),
    )
