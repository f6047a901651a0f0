import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

import harness
from harness import Results
from tests.making import record, store

BROWSER = (
    shutil.which("chromium") or shutil.which("google-chrome") or shutil.which("chromium-browser")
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
    records = []
    for task, answer in answers.items():
        for backend, seconds in (("b", 9), (HOSTILE, 20), ("c", 100)):
            for repeat in range(3):
                jittered = seconds + repeat / 9
                records.append(full_record(backend, jittered, repeat, task=task, **answer))
    records.append(record("broken", task="amounts", status="failed", reason=HOSTILE))
    store("monday", records)
    store("tuesday", records)
    harness.report("monday", "tuesday", out="page.html")

    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=BROWSER, args=QUIET) as browser,
    ):
        context = browser.new_context(offline=True, viewport={"width": 375, "height": 700})
        page = context.new_page()
        messages = []
        errors = []
        requests = []
        page.on("console", lambda message: messages.append(message))
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(Path("page.html").absolute().as_uri())
        charts = page.locator(".chart")
        # Two trends; and for each of four rankings its times, two sets of curves and its answers.
        assert charts.count() == 2 + 4 * 4
        for chart in charts.all():
            chart.locator("g.role-mark path").first.wait_for(state="attached")
        assert "b (tuned) is fastest" in page.inner_text(".answers")
        assert "All computed the same thing" in page.inner_text(".answers")

        table = page.locator("table").first
        column = table.locator("th").all_inner_texts().index("train (s)") + 1
        for expected in ("9.11", "100"):
            table.get_by_text("train (s)").click()
            assert table.locator(f"td:nth-child({column})").first.inner_text().startswith(expected)
        assert page.title() == "Framework comparison"
        assert page.locator("img").count() == 0
        assert HOSTILE in table.inner_text()
        assert page.evaluate("document.documentElement.scrollWidth") <= 375
        assert errors == []
        assert [message.text for message in messages if message.type == "error"] == []
        assert len(requests) == 1


@pytest.mark.parametrize("repeats", [1, 25])
def test_a_page_of_a_thousand_records_stays_small(repeats):
    records = Results()
    for cell in range(1000 // repeats):
        task = f"task{cell // 4}"
        backend = "abcd"[cell % 4]
        for repeat in range(repeats):
            records.append(full_record(backend, 1 + repeat, repeat, epochs=60, task=task))
    assert len(harness.report(records, format="html").encode()) < 5_000_000
