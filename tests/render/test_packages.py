"""Notes on what else changed along with a framework's version."""

import pytest

import harness
from harness import Results
from harness.render.verdicts import comparison_markdown
from tests.making import record, store

CHANGES = "tensorflow (2.19 against 2.22), python (3.11.7 against 3.13.1)"


def keras(name, version, tensorflow="2.22", python="3.13.1", **changes):
    versions = {"keras": version, "tensorflow": tensorflow, "numpy": "2.4", "python": python}
    return record(name, backend_version=version, versions=versions, **changes)


def old(name="keras@3.10.0", **changes):
    return keras(name, "3.10.0", tensorflow="2.19", python="3.11.7", **changes)


def test_a_table_names_the_other_packages_once():
    records = Results()
    for task in ("one", "two"):
        for mode in ("stock", "tuned"):
            records += [old(task=task, mode=mode), keras("keras", "3.16.0", task=task, mode=mode)]
    text = harness.report(records)
    assert text.count("also differ") == 1
    assert (
        "keras 3.16.0 and keras@3.10.0 also differ in "
        "tensorflow (2.22 against 2.19), python (3.13.1 against 3.11.7)."
    ) in text


def test_folders_side_by_side_name_them():
    text = harness.report(store("may", [old("keras")]), store("june", [keras("keras", "3.16.0")]))
    assert f"keras 3.10.0 in may and keras 3.16.0 in june also differ in {CHANGES}." in text


def test_a_comparison_names_them_in_one_folder_or_two():
    both = Results([old(), keras("keras", "3.16.0")])
    for comparison in (
        harness.compare(both, base="keras@3.10.0", head="keras"),
        harness.compare(Results([old("keras")]), Results(both[1:])),
    ):
        assert f"base and head also differ in {CHANGES}." in comparison_markdown(comparison)
        assert set(comparison.to_frame()["other_changes"]) == {CHANGES}


@pytest.mark.parametrize(
    "other",
    [
        keras("keras@3.10.0", "3.10.0"),
        record("torch", backend_version="2.13", versions={"torch": "2.13", "numpy": "1.26"}),
        record("keras@3.10.0"),
    ],
    ids=["only the framework differs", "another framework", "no versions recorded"],
)
def test_there_is_no_note_otherwise(other):
    both = Results([other, keras("keras", "3.16.0")])
    comparison = harness.compare(both, base=other.backend, head="keras")
    assert "also differ" not in harness.report(both) + comparison_markdown(comparison)
