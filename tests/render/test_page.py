import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

import harness
from harness import Results
from tests.making import record, store

BROWSER = next(
    filter(None, map(shutil.which, ("chromium", "google-chrome", "chromium-browser"))), None
)
QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
HOSTILE = "</script><script>document.title='owned'</script><img src=x>a|b"


def full_record(backend, seconds, repeat=0, epochs=4, **changes):
    scores = ("train_loss", "test_loss", "train_accuracy", "test_accuracy")
    history = [
        {"epoch": epoch + 1, **dict.fromkeys(scores, 1 / (epoch + 1.7))} for epoch in range(epochs)
    ]
    return record(
        backend,
        seconds,
        repeat,
        history=history,
        epoch_seconds=[seconds / epochs] * epochs,
        **changes,
    )


@pytest.mark.skipif(
    BROWSER is None, reason="no Chromium is installed, so the page was not opened in a browser"
)
def test_the_page_works_in_a_browser_with_no_network():
    answers = {
        HOSTILE: {"classes": [HOSTILE, "b"], "confusion": [[5, 1], [2, 7]]},
        "amounts": {"predictions": [(1, 2), (3, 3)]},
    }
    for folder in ("monday", "tuesday"):
        sides = [
            (task, backend, seconds)
            for task in answers
            for backend, seconds in (("b", 9), (HOSTILE, 20), ("c", 100))
        ]
        records = [
            full_record(name, seconds + k / 9, k, task=task, **answers[task])
            for task, name, seconds in sides
            for k in range(3)
        ]
        store(folder, [*records, record("broken", task="amounts", status="failed", reason=HOSTILE)])
    harness.report("monday", "tuesday", out="page.html")

    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=BROWSER, args=QUIET) as browser,
    ):
        page, complaints, requests = (
            browser.new_context(offline=True, viewport={"width": 375, "height": 700}).new_page(),
            [],
            [],
        )
        page.on(
            "console", lambda message: message.type == "error" and complaints.append(message.text)
        )
        page.on("pageerror", complaints.append)
        page.on("request", lambda request: requests.append(request.url))
        page.goto(Path("page.html").absolute().as_uri())
        charts = page.locator(".chart")
        assert (
            charts.count() == 2 + 4 * 4
        )  # two trends; and time, two sets of curves and the answers for each ranking
        for chart in charts.all():
            chart.locator("g.role-mark path").first.wait_for(state="attached")
        assert "b (tuned) is fastest" in page.inner_text(
            ".answers"
        ) and "All computed the same thing" in page.inner_text(".answers")

        table = page.locator("table").first
        column = table.locator("th").all_inner_texts().index("train (s)") + 1
        for expected in ("9.11", "100"):
            table.get_by_text("train (s)").click()
            assert table.locator(f"td:nth-child({column})").first.inner_text().startswith(expected)
        assert page.title() == "Framework comparison" and page.locator("img").count() == 0
        assert HOSTILE in table.inner_text()
        assert page.evaluate("document.documentElement.scrollWidth") <= 375
        assert complaints == [] and len(requests) == 1


@pytest.mark.parametrize("repeats", [1, 25])
def test_a_page_of_a_thousand_records_stays_small(repeats):
    sides = [(f"task{index // 4}", "abcd"[index % 4]) for index in range(1000 // repeats)]
    records = Results(
        full_record(name, 1 + k, k, epochs=60, task=task)
        for task, name in sides
        for k in range(repeats)
    )
    assert len(harness.report(records, format="html").encode()) < 5_000_000
