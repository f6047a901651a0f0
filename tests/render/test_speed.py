"""What tables, answers and pages say of who is fastest."""

import numpy as np
import pytest

import harness
from harness import Results
from harness.analysis import intervals
from harness.analysis.intervals import Estimate
from harness.analysis.rankings import find_rankings
from harness.analysis.ratios import finding
from harness.render.answers import answer
from tests.making import record, rows_of

STEADY = [1, 1, 1, 1, 1]
CLOSE = [1.02, 0.99, 1.01, 0.98, 1.03]
NOISY = [0.7, 1.6, 1.1, 0.8, 1.5]
DOUBLE = [2.02, 1.98, 2, 2.01, 1.99]


def repeats(backend, times, **changes):
    return [record(backend, seconds, repeat, **changes) for repeat, seconds in enumerate(times)]


def table(records, **options):
    return harness.report(Results(records), **options)


def answer_of(records):
    (ranking,) = find_rankings(records)
    return answer(ranking)


def compiling(backend, one_time, epoch, repeat=0, **changes):
    """Three epochs of ten steps, of which the first also holds the one-time costs."""
    seconds = [one_time + epoch, epoch, epoch]
    return record(
        backend, sum(seconds), repeat, epoch_seconds=seconds, compile_seconds=one_time, **changes
    )


@pytest.mark.parametrize(
    ("ratio", "expected"),
    [
        (Estimate(1.0, 0.92, 1.09), "tied"),
        (Estimate(1.0, 0.92, 1.11), "undecided"),
        (Estimate(1.0, 0.90, 1.09), "undecided"),
        (Estimate(9.0, 0.01, 8000), "undecided"),
        (Estimate(1.03, 1.02, 1.04), "slower"),
        (Estimate(0.5, 0.4, 0.6), "faster"),
        (Estimate(1.0), "undecided"),
        (Estimate(1.3), "slower"),
        (Estimate(0.7), "faster"),
    ],
)
def test_a_tie_needs_an_interval_within_ten_percent(ratio, expected):
    assert finding(ratio) == expected


@pytest.mark.parametrize("count", [2, 3, 5, 10])
@pytest.mark.parametrize("spread", [0.03, 0.1, 0.5])
def test_a_gap_as_wide_as_the_margin_is_seldom_called_a_tie(count, spread):
    trials = np.random.RandomState(count).normal(np.log(1.1), spread, (1000, count))
    ratios = [intervals.paired(row).interval().map(intervals.exp) for row in trials.tolist()]
    assert np.mean([finding(ratio) == "tied" for ratio in ratios]) < 0.05


def test_a_ninefold_gap_in_two_noisy_repeats_is_too_few_runs_to_tell():
    records = repeats("a", [0.0302, 0.031]) + repeats("b", [0.14, 0.41])
    expected = (
        "Too few runs to tell which is fastest of a (tuned) at 0.0306 s and b (tuned) at 0.275 s."
    )
    assert answer_of(records).startswith(expected)
    assert expected in table(records, format="html")
    assert all(row["× fastest"].endswith("too few runs") for row in rows_of(table(records)))


def test_a_tie_states_its_margin_and_each_time():
    records = repeats("a", STEADY) + repeats("b", CLOSE) + repeats("c", DOUBLE)
    assert answer_of(records).startswith(
        "a (tuned) at 1.00 s and b (tuned) at 1.01 s are tied for fastest, within 10%; "
        "c (tuned) takes 2.00 times as long as a (tuned)"
    )
    assert "rules out a difference of 10%" in table(records)


def test_a_tie_is_not_for_fastest_while_a_third_may_be_faster():
    text = answer_of(repeats("a", STEADY) + repeats("b", CLOSE) + repeats("c", NOISY))
    assert text.startswith("Too few runs to tell")
    assert "tied" not in text


def test_the_lowest_median_does_not_lead_if_it_lost_round_by_round():
    # The machine slowed down after three rounds, and the run was stopped before a's last round.
    records = repeats("a", [1.1, 1.1, 1.1, 3.3, 3.3]) + repeats("b", [1, 1, 1, 3, 3, 3])
    assert answer_of(records).startswith("b (tuned) is fastest")


def test_one_run_speaks_only_of_itself():
    assert answer_of([record("a"), record("b", 2)]).startswith(
        "a (tuned) was fastest in one run, at 1.00 s; b (tuned) took 2.00 times as long"
    )
    assert answer_of([record("a"), record("b", 1.01)]).startswith("Too few runs to tell")


@pytest.mark.parametrize(
    ("stock", "tuned", "mark"),
    [
        (CLOSE, STEADY, "tied"),
        (NOISY, STEADY, "too few runs"),
        ([1], [1], "too few runs"),
        (DOUBLE, STEADY, ")"),
        (STEADY, DOUBLE, ")"),
    ],
)
def test_the_gain_on_stock_follows_the_same_rule(stock, tuned, mark):
    records = repeats("a", stock, mode="stock") + repeats("a", tuned)
    _, row = rows_of(table(records, columns="payback"))
    assert row["gain on stock"].endswith(mark)
    assert row["gain in a step"].endswith(mark)
    assert (row["pays after (steps)"] == "too few runs") == (mark == "too few runs")


@pytest.mark.parametrize(
    ("times", "note"),
    [
        ([0.5] * 5, "the winner changes: a at n=8; b at n=64."),
        (DOUBLE, "the fastest at every setting: a."),
        (CLOSE, "no change of winner is shown: a at n=8; a and b tied at n=64."),
        (
            NOISY,
            "no change of winner is shown: a at n=8; "
            "too few runs to tell between a (1.00 s) and b (1.10 s) at n=64.",
        ),
        ([0.5], "in single runs, the winner changes: a at n=8; b at n=64."),
    ],
)
def test_a_sweeps_winner_changes_only_where_it_clearly_lost(times, note):
    records = repeats("a", STEADY, settings={"n": 8}) + repeats("b", DOUBLE, settings={"n": 8})
    records += repeats("a", STEADY, settings={"n": 64}) + repeats("b", times, settings={"n": 64})
    assert f"- demo: {note}" in table(records)


def test_one_time_costs_that_decided_the_order_are_named_with_the_turn():
    records = [compiling("eager", 0, 0.25), compiling("compiled", 2, 0.01)]
    # 2 s of 2.03 s. Each step saves 24 ms, and 2 / 0.024 is 83.3.
    expected = (
        "One-time costs decided the order of these 30 steps. compiled (tuned) spent 98% of its "
        "time on them, but its step takes 1,000 µs against 25,000, so it would overtake "
        "eager (tuned) after about 84 steps."
    )
    assert expected in answer_of(records)
    assert f"- demo: {expected}" in table(records)


def test_the_first_to_overtake_and_the_fastest_step_are_both_named():
    costs = {"a": (0, 0.25), "b": (1, 0.1), "c": (5, 0.05), "d": (9, 0.01)}
    text = answer_of([compiling(name, *cost) for name, cost in costs.items()])
    assert [name for name in costs if f"{name} (tuned) spent" in text] == ["b", "d"]


@pytest.mark.parametrize(
    "other",
    [
        compiling("b", 2, 0.5),  # slower in its steps too
        compiling("b", 2, 0.24),  # a step that one run cannot tell from a's
        compiling("b", 0.2, 0.01),  # ahead already
        record("b", epoch_seconds=[0.2, 0.1, 0.1, 5], compile_seconds=0.1),  # one stalled epoch
    ],
)
def test_one_time_costs_are_not_blamed_otherwise(other):
    assert "One-time costs" not in table([compiling("a", 0, 0.25), other])


def test_one_epoch_says_that_it_cannot_tell_one_time_costs():
    records = [record(name, epoch_seconds=[1.0], compile_seconds=None) for name in "ab"]
    assert "With one epoch" in table(records)
    assert "With one epoch" not in table([record("a"), record("b")])


def test_the_note_calls_a_ratio_what_it_is():
    text = table(repeats("a", [1, 1, 1]) + repeats("b", [2, 2, 16]))
    assert rows_of(text)[1]["× fastest"].startswith("4.00 ")  # the median would be 2
    assert "Ratios are trimmed geometric means" in text
