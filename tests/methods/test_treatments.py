"""The treatments that put in a new value."""

from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

from farout.errors import InputError
from tests.methods.helpers import clean, treated

LIMIT = {"name": "bounds", "upper": 100}


@pytest.mark.parametrize(
    ("treatment", "new"),
    [("mean", 4), ("median", 3), ("most_probable", 2), ({"value": 50}, 50), ("interpolate", 7)],
)
@pytest.mark.parametrize("kind", [pa.int8(), pa.float32(), pa.decimal128(5, 2)], ids=str)
def test_a_new_value_comes_from_the_unflagged_ones_and_keeps_the_type(treatment, new, kind):
    x = [2, 2, 2, 3, 4, 6, 120, None, 9]
    result = clean(pa.array(x, kind), LIMIT, treat=treatment)
    assert treated(result) == [*x[:6], new, None, 9]
    assert result.arrow("treated")["x"].type == kind
    assert result.changes.row.tolist() == [7]


def test_a_mean_is_the_groups_own_and_has_no_fraction_of_a_penny():
    x = pa.array(map(Decimal, ["1.00", "1.01", "1.01", "900", "7.00", "900", "900"]))
    result = clean(x, LIMIT, others={"g": list("aaaabbc")}, group_by="g", treat="mean")
    assert list(map(float, treated(result))) == [1, 1.01, 1.01, 1.01, 7, 7, 900]
    assert result.manifest["columns"]["x"]["not_changed"] == {"the group has no unflagged value": 1}


def test_most_probable_is_the_mean_of_the_fullest_bin():
    groups = np.random.default_rng(0).gamma(2, size=(3, 500))
    x = np.column_stack([groups, [900] * 3]).ravel()
    found = treated(
        clean(x, LIMIT, others={"g": np.arange(1503) // 501}, group_by="g", treat="most_probable")
    )
    for own, value in zip(groups, found[500::501], strict=True):
        width = 2 * np.diff(np.percentile(own, [25, 75]))[0] / 500 ** (1 / 3)
        counts, edges = np.histogram(own, np.arange(own.min(), own.max() + width, width))
        assert value == pytest.approx(own[np.digitize(own, edges) - 1 == counts.argmax()].mean())


def test_most_probable_is_a_list_price_and_not_a_blend_of_two():
    assert (
        treated(clean([1.25] * 5 + [1.29] * 4 + [9.5] * 4 + [900], LIMIT, treat="most_probable"))[-1] == 1.25
    )


def test_a_value_that_the_type_cannot_hold_is_not_put_in():
    result = clean(pa.array([1, 120], pa.int8()), LIMIT, treat={"value": 1000})
    assert treated(result) == [1, 120]
    assert sum(result.manifest["columns"]["x"]["not_changed"].values()) == 1


@pytest.mark.parametrize("treatment", ["mean", "most_probable", "interpolate", {"value": 1}], ids=str)
def test_a_column_of_no_type_stays_empty(treatment):
    result = clean(pa.nulls(3), treat={"missing": treatment})
    assert treated(result) == [None] * 3
    assert sum(result.manifest["columns"]["x"]["not_changed"].values()) == 3


@pytest.mark.usefixtures("small_pieces")
def test_interpolate_goes_by_time_within_each_group():
    random = np.random.default_rng(1)
    x, t, group = random.normal(size=90), random.permutation(900)[:90], random.integers(0, 3, 90)
    x[random.random(90) < 0.3] = 900
    right = x.copy()
    for number in range(3):
        good, bad = (np.flatnonzero((group == number) & cells) for cells in (x < 900, x == 900))
        good = good[np.argsort(t[good])]
        right[bad] = np.interp(t[bad], t[good], x[good], left=900, right=900)
    others = {"t": t.astype("datetime64[s]"), "g": group}
    assert treated(clean(x, LIMIT, others=others, group_by="g", treat="interpolate")) == pytest.approx(right)


def test_interpolate_fills_gaps_but_never_extrapolates():
    result = clean(
        [900, 10, 900, 20, None, -999, 50, 900, 900],
        LIMIT,
        others={"t": [0, 1, 1, 1, 2, 3, 4, 5, None]},
        columns={"x": {"missing": -999}},
        treat={"extreme": "interpolate", "missing": "interpolate"},
    )
    assert treated(result) == [900, 10, 15, 20, 30, 40, 50, 900, 900]
    assert list(result.manifest["columns"]["x"]["not_changed"].values()) == [3]


def test_interpolate_needs_an_order():
    with pytest.raises(InputError, match="Set `order_by`"):
        clean([1, 2], treat="interpolate", order_by=None)


def test_a_given_value_is_not_rounded_to_a_float_columns_usual_decimals():
    result = clean([1.0, 2.0, 120.0], LIMIT, treat={"value": 0.5})
    assert result.arrow("treated")[0].to_pylist() == [1, 2, 0.5]


def prices_with_a_slip_and_a_placeholder():
    x = np.round(np.random.default_rng(2).normal(84, 3, 400), 2)
    x[[10, 20]] = 8420, -9999
    return x


def test_suggestion_leaves_a_cell_that_has_none_and_counts_it():
    result = clean(prices_with_a_slip_and_a_placeholder(), "auto", treat={"extreme": "suggestion"})
    assert [treated(result)[10], treated(result)[20]] == [84.2, -9999]
    counts = result.manifest["columns"]["x"]
    assert (counts["changed"], counts["not_changed"]) == ({"suggestion": 1}, {"there is no suggestion": 1})


def test_each_change_is_logged_under_the_treatment_that_made_it():
    result = clean(prices_with_a_slip_and_a_placeholder(), "auto", treat={"extreme": ["suggestion", "blank"]})
    assert [treated(result)[10], treated(result)[20]] == [84.2, None]
    assert result.changes[["row", "treatment"]].values.tolist() == [[11, "suggestion"], [21, "blank"]]
    assert result.manifest["columns"]["x"]["not_changed"] == {}


def test_a_change_that_the_contract_refuses_goes_on_to_the_next_treatment():
    contract = {"columns": {"x": {"nullable": False, "checks": {"not_equal_to": 15}}}}
    treat = ["interpolate", "blank", {"value": 7}]
    result = clean([900, 10, 900, 20, 900, 40], LIMIT, treat=treat, contract=contract)
    assert treated(result) == [7, 10, 7, 20, 30, 40]
    assert result.manifest["columns"]["x"]["changed"] == {"interpolate": 1, "value": 2}


def test_a_row_that_a_later_treatment_drops_has_no_changes():
    columns = {"x": {"treat": ["interpolate", "drop"]}, "y": {"treat": "blank"}}
    result = clean([900, 10, 900, 20], LIMIT, others={"y": [900, 1, 900, 1]}, columns=columns)
    assert treated(result) == [10, 15, 20]
    assert result.changes.row.tolist() == [3, 3]
    assert result.quarantine._row.tolist() == [1]


def test_only_the_last_treatments_refusal_is_counted():
    result = clean(pa.array([120, 1], pa.int8()), LIMIT, treat=["interpolate", {"value": 1000}])
    assert result.manifest["columns"]["x"]["not_changed"] == {"the new value does not fit the type int8": 1}


@pytest.mark.parametrize(
    ("treat", "message"),
    [
        (["drop", "blank"], "`blank` would never be tried after `drop`"),
        ({"extreme": []}, "The list for `extreme` is empty"),
        ({"extreme": ["suggestion", "blnk"]}, r"treat.extreme.1\): unknown treatment 'blnk'"),
        ({"extreme": "blnk"}, r"treat.extreme\): unknown treatment 'blnk'"),
        ({"missing": ["median", "cap"]}, "`cap` cannot fill"),
    ],
)
def test_a_list_that_cannot_work_is_refused(treat, message):
    with pytest.raises(InputError, match=message):
        clean([1, 2], treat=treat)
