import re

import numpy as np
import pandas as pd
import pytest

import harness
from harness.data.loading import examples_from_tables
from harness.task.schema import Data


def read(cells, **keys):
    table = pd.DataFrame({"amount": cells * 10, "y": range(len(cells) * 10)})
    return examples_from_tables([table], Data(**{"target": "y", **keys}))


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["$900", "$5k", "$2M"], [900, 5e3, 2e6]),
        (["$2M", "$3.5m", "$1B", "$1.2 billion"], [2e6, 3.5e6, 1e9, 1.2e9]),
        (["800", "1.1k", "3k"], [800, 1100, 3000]),
        (["800", "1.2K", "3M"], [800, 1200, 3e6]),
        (["900 €", "5k€", "2,5 M €"], [900, 5e3, 2.5e6]),
        (["$900", "-$5k", "($2M)"], [900, -5e3, -2e6]),
        (["1.8m", "2m"], [1.8, 2]),
        (["300K", "295K"], [300, 295]),
        (["5kg", "6 kg", "7"], [5, 6, 7]),
    ],
    ids=str,
)
def test_amounts_get_their_true_sizes(cells, values):
    assert read(cells).x["amount"][: len(cells)].tolist() == values


def test_a_multiplier_is_reported():
    assert read(["800", "1.2k"]).notes == ("the data: 'amount' has multipliers: '1.2k' is 1,200",)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["5kg", "300g"], "'amount' mixes numbers in g and in kg"),
        (["5km", "300m", "2km"], "'amount' mixes numbers in km and in m"),
        (["$5", "€4"], "'amount' mixes numbers in $ and in €"),
        (["512B", "4K"], "'amount' mixes numbers in B and in K"),
        (["800", "2m", "3m"], "'amount' has 'm' after only some numbers"),
        (["5k", "2m"], "'amount' has 'm' after only some numbers"),
        (["295", "300 K", "310 K"], "'amount' has 'K' after only some numbers"),
    ],
    ids=str,
)
def test_numbers_on_different_scales_are_refused_unless_they_are_categories(cells, message):
    with pytest.raises(harness.InputError, match=re.escape(message)):
        read(cells)
    assert read(cells, categories=["amount"]).x["amount"][: len(cells)].tolist() == cells


def test_a_column_named_as_numbers_keeps_only_its_commonest_unit():
    values = read(["5kg", "300g", "6kg"], numbers=["amount"]).x["amount"][:3]
    np.testing.assert_array_equal(values, [5, np.nan, 6])


@pytest.mark.parametrize("cells", [["1st", "2nd", "3rd"], ["12A", "14K", "9C"]], ids=str)
def test_codes_are_categories(cells):
    assert read(cells).x["amount"][:3].tolist() == cells


def test_classes_with_multipliers_keep_their_names():
    assert read(["5k", "10k"], target="amount").y["amount"][:2].tolist() == ["5k", "10k"]
