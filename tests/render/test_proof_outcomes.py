"""How reports show a proof that was inconclusive, skipped, or the first release's narrower one."""

import json

import pytest

import harness
from harness import Results
from harness.analysis.rankings import find_rankings
from harness.render.answers import answer, commands
from harness.render.verdicts import comparison_markdown
from tests.making import record, rows_of

PROVED = {}
NARROW = {"proof_version": None}
UNCHECKED = {"verified": None, "proof_version": None}
INCONCLUSIVE = {"verified": None, "reason": "the proof timed out"}
MISMATCH = {"verified": False, "reason": "step 1 differs"}


@pytest.mark.parametrize(
    ("second_run", "shown"),
    [
        (PROVED, "yes"),
        (NARROW, "yes (narrow)"),
        (UNCHECKED, "not checked"),
        (INCONCLUSIVE, "inconclusive"),
        (MISMATCH, "MISMATCH"),
        (MISMATCH | NARROW, "MISMATCH"),
    ],
)
def test_a_row_shows_the_weakest_proof_of_its_runs_and_explains_it(second_run, shown):
    text = harness.report(Results([record(), record(repeat=1, **second_run)]))
    (row,) = rows_of(text)
    assert row["verified"] == shown
    assert ("- Narrow:" in text) == (shown == "yes (narrow)")
    assert ("- Not checked:" in text) == (shown == "not checked")
    assert ("- Inconclusive:" in text) == (shown == "inconclusive")


def test_an_inconclusive_cell_is_ranked_and_its_reason_is_in_the_notes():
    text = harness.report(Results([record("a", **INCONCLUSIVE), record("b", 2)]))
    assert [row["× fastest"] for row in rows_of(text)] == ["1.00 fastest in one run", "2.00"]
    assert "- demo on a (tuned): inconclusive: the proof timed out." in text
    assert "mismatch" not in text.lower()


def test_the_page_never_calls_an_inconclusive_cell_verified():
    page = harness.report(Results([record("a", **INCONCLUSIVE)]), format="html")
    assert page.count("<td>inconclusive</td>") == 2  # in the results, and under Verification
    assert "<td>yes</td>" not in page
    assert "the proof was inconclusive for a." in page
    assert "the proof timed out" in page


def test_the_answer_marks_the_narrower_check():
    (ranking,) = find_rankings([record("a", **NARROW), record("b")])
    assert "the narrower check" in answer(ranking)


def test_only_a_skipped_proof_is_reproduced_with_no_verify():
    assert "--no-verify" in commands([record(**UNCHECKED)])[0]
    assert "--no-verify" not in commands([record(**INCONCLUSIVE)])[0]


@pytest.mark.parametrize(("head_seconds", "verdict"), [(1, "pass"), (2, "fail")])
@pytest.mark.parametrize("side", ["base", "head"])
def test_a_comparison_judges_an_inconclusive_cell_and_says_so(side, head_seconds, verdict):
    records = Results()
    for backend, seconds in (("base", 1), ("head", head_seconds)):
        proof = INCONCLUSIVE if backend == side else PROVED
        records += [record(backend, seconds, repeat, **proof) for repeat in range(5)]
    comparison = harness.compare(records, base="base", head="head")
    assert comparison.verdict == verdict
    caveat = f"the proof was inconclusive in the {side}: the proof timed out"
    text = comparison_markdown(comparison)
    assert text.splitlines()[0].endswith("The proof was inconclusive in 1 cell(s).")
    assert caveat in text
    rows = json.loads(comparison.to_frame().to_json(orient="records"))
    assert {row["caveat"] for row in rows} == {caveat}
