"""Writes results/README.md and its charts from the published records."""

import shutil
from pathlib import Path

import harness

RESULTS = Path(__file__).resolve().parent.parent / "results"
COLUMNS = "compile,memory"


def main() -> None:
    """Draw the charts afresh, and write the page: the preface, and then the report."""
    shutil.rmtree(RESULTS / "charts", ignore_errors=True)
    page = RESULTS / "README.md"
    report = harness.report(
        RESULTS / "records", columns=COLUMNS, charts=RESULTS / "charts", out=page
    )
    preface = (RESULTS / "preface.md").read_text("utf-8")
    page.write_text(f"{preface}\n{report}\n", "utf-8")


if __name__ == "__main__":
    main()
