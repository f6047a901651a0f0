import numpy as np
import pandas as pd
import pytest

import harness
from harness.authoring.sentinels import choose_missing
from harness.data.examples import Examples
from harness.task.files import load_task

ROWS = 500
random = np.random.RandomState(0)
TEMPERATURES = random.normal(15, 9, ROWS).round(1)
AGES = random.randint(18, 90, ROWS)
RATINGS = random.randint(1, 6, ROWS)
FLAGS = random.randint(0, 2, ROWS)
AMOUNTS = random.exponential(3_000, ROWS).round()
GAINS = np.where(random.uniform(size=ROWS) < 0.9, 0, AMOUNTS)


def planted(values, number, count=25):
    return np.concatenate([np.full(count, float(number)), values[count:]])


def found(**columns):
    choice = choose_missing(Examples(pd.DataFrame(columns), pd.DataFrame({"y": AGES})))
    return choice.value if choice else None


@pytest.mark.parametrize(
    ("values", "number"),
    [
        (TEMPERATURES, -200),
        (TEMPERATURES, 999.9),
        (TEMPERATURES, 32_767),
        (AGES, 999),
        (AGES + 1_930, -1),
        (RATINGS, 99),
        (FLAGS, -9),
        (AMOUNTS, -999),
        (AMOUNTS, 9_999_999),
    ],
)
def test_a_number_far_outside_the_others_is_a_sentinel(values, number):
    assert found(a=planted(values, number)) == {"a": [number]}


@pytest.mark.parametrize(
    "values",
    [
        pytest.param(planted(GAINS, 99_999), id="capital gains at their cap"),
        pytest.param(np.minimum(AMOUNTS, 9_999), id="amounts at their cap"),
        pytest.param(planted(AGES, 99), id="ages at their cap"),
        pytest.param(-planted(GAINS, 99_999), id="losses at their cap"),
        pytest.param(GAINS, id="mostly zeros"),
        pytest.param(planted(AGES + 1_930, 0, 400), id="zeros far from the rest"),
        pytest.param(planted(RATINGS, -1), id="-1 in a small range"),
        pytest.param(planted(FLAGS, -1), id="-1, 0 and 1"),
        pytest.param(planted(AMOUNTS, -1), id="-1 beside zero"),
        pytest.param(FLAGS * 999, id="0 or 999"),
        pytest.param(FLAGS * 201 - 200, id="-200 or 1"),
        pytest.param(planted(9 + 10 * FLAGS, 99), id="three prices"),
        pytest.param(planted(RATINGS, 100), id="packs of a hundred"),
        pytest.param(planted(TEMPERATURES, 5_000, 1), id="one outlier"),
        pytest.param(planted(TEMPERATURES * 100, -999), id="-999 among its like"),
        pytest.param(np.full(ROWS, np.nan), id="empty"),
    ],
)
def test_a_real_value_is_no_sentinel(values):
    assert found(a=values) is None


def test_two_sentinels_do_not_hide_each_other():
    assert found(a=planted(planted(AGES, -999), 9_999, 10)) == {"a": [-999, 9_999]}


def test_a_sentinel_is_missing_only_where_it_cannot_be_real():
    columns = {
        "heat": planted(TEMPERATURES, -200),
        "gas": planted(AMOUNTS, -200),
        "wind": planted(RATINGS, -200),
    }
    assert found(**columns) == [-200]
    balance = planted(AMOUNTS - 1_000, -200)
    assert found(**columns, balance=balance) == {name: [-200] for name in columns}


def test_the_key_is_written_and_reported_and_can_be_overruled():
    name = 'CO.1 ("GT")'
    table = pd.DataFrame(
        {name: planted(AGES, 999, 40), "rating": RATINGS, "heat": planted(TEMPERATURES, -200)}
    )
    file = harness.new(table, "heat")
    assert load_task(file).task.data.missing == {name: [999], "heat": [-200]}
    assert "taken as missing: 65 values" in file.read_text()
    assert "left out 25 row(s) with no value in the target" in file.read_text()
    assert harness.describe(file).columns["missing"].tolist() == [15, 0, 0]

    file = harness.new(table, "heat", force=True, set={"data.missing": []})
    assert "500 rows" in file.read_text()
