"""Many far values together: one error in many cells, or a population of its own."""

import numpy as np
import pandas as pd
import pytest

import farout
from tests.auto.support import f1, mistakes, rows


@pytest.mark.parametrize(
    ("centre", "spread", "places", "spoil"),
    [
        (57, 2, 0, lambda values: values / 100),
        (61, 6, 0, lambda values: values / 10),
        (120, 20, 0, lambda values: values / 100),
        (170, 8, 2, lambda values: 0 * values + 321.5),
    ],
    ids=["all become 1", "all lose a digit", "all lose two digits", "stuck"],
)
def test_one_fault_in_many_cells_is_no_second_population(centre, spread, places, spoil):
    values = np.random.default_rng(0).normal(centre, spread, 4000).round(places)
    values[:100] = spoil(values[:100]).round(places)
    assert f1(rows(values), range(100)) > 0.97


@pytest.mark.parametrize(("price", "count"), [(29.95, 100), (26.5, 40), (34.95, 200)])
@pytest.mark.parametrize("seed", range(2))
def test_a_rare_list_price_is_told_from_the_mistakes_around_it(seed, price, count):
    rng = np.random.default_rng(seed)
    prices = rng.choice([9.75, 10.5, 12, 12.75, 15.25, 16, 16.75, 18.5, 20.25, 20.75], 20_000)
    prices[:600] *= rng.choice([-1, 1], 600) * np.exp(rng.uniform(1.2, 4, 600))
    prices[600 : 600 + count] = price
    assert f1(rows(prices.round(2)), range(600)) > 0.97


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng, n: np.where(rng.random(n) < 0.04, 70, (3 + rng.gamma(3, 3, n)).round(2)),
        lambda rng, n: np.where(rng.random(n) < 0.04, 500, rng.lognormal(3.5, 0.5, n).round(2)),
        lambda rng, n: np.where(rng.random(n) < 0.025, 0.99, rng.choice([6.99, 7.99, 8.99], n)),
        lambda rng, n: rng.choice(
            [1, 2, 3, 4, 6, 12, 24, 48], n, p=[0.4, 0.2, 0.1, 0.08, 0.1, 0.08, 0.03, 0.01]
        ),
    ],
    ids=["flat fare", "cap", "cheap shipping", "packs"],
)
def test_a_price_or_a_pack_of_its_own_is_no_fault(draw):
    assert rows(draw(np.random.default_rng(0), 5000)) == set()


@pytest.mark.parametrize("spoil", [lambda values: values * 1000, lambda values: 0 * values - 5000])
def test_a_few_gross_mistakes_do_not_vouch_for_each_other(spoil):
    values = np.random.default_rng(0).lognormal(3, 0.4, 150).round(2)
    values[:7] = spoil(values[:7])
    found = mistakes(values)
    assert found[["row", "level"]].to_numpy().tolist() == [[row, "extreme"] for row in range(1, 8)]


@pytest.mark.parametrize("count", [25, 150])
def test_a_far_value_that_repeats_more_than_any_other_gets_no_suggestion(count):
    values = np.random.default_rng(0).lognormal(3, 1, 5000).round(2)
    values[:count] = 8888
    found = mistakes(values).query("value == 8888")
    assert found["cause"].tolist() == ["placeholder"] * count
    assert found["suggestion"].isna().all()


@pytest.mark.parametrize(
    ("draw", "size", "count"),
    [
        (lambda rng, n: rng.normal(42, 10, n).clip(18).round(), 20_000, 30),
        (lambda rng, n: rng.poisson(20, n), 3000, 60),
        (lambda rng, n: rng.poisson(40, n), 3000, 100),
    ],
    ids=["ages", "counts", "larger counts"],
)
def test_zeros_that_a_column_cannot_have_are_not_cleared(draw, size, count):
    values = draw(np.random.default_rng(0), size).astype(float)
    values[:count] = 0
    assert rows(values) >= set(range(count))


def test_a_value_from_another_row_that_breaks_a_relation_is_not_cleared():
    rng = np.random.default_rng(0)
    weight = rng.lognormal(3, 0.6, 3000)
    table = pd.DataFrame({"weight": weight, "cost": weight * 4 * rng.lognormal(0, 0.03, 3000)}).round(2)
    true = table["cost"].to_numpy(copy=True)
    table.loc[:29, "cost"] = true[-30:]
    far = np.flatnonzero(np.abs(np.log(table["cost"] / true)) > 0.2)
    flagged = farout.clean(table, columns=["weight", "cost"]).flagged.query("cause != 'natural'")
    assert len(far) > 15
    assert np.isin(far, flagged["row"] - 1).mean() > 0.9


@pytest.mark.parametrize(
    ("draw", "spoil"),
    [
        (lambda rng, n: rng.integers(18, 90, n), lambda values: values * 24),
        (lambda rng, n: rng.normal(180, 20, n).round(1), lambda values: values / 2.20462),
        (lambda rng, n: rng.uniform(20, 60, n).round(1), lambda values: values + 80),
        (lambda rng, n: rng.lognormal(4, 0.8, n).round(2), lambda values: values / 100),
        (lambda rng, n: rng.gamma(3, 100, n).round(2), lambda values: values / 100),
    ],
    ids=["hours for days", "kilograms for pounds", "offset", "dollars for cents", "into a long lower tail"],
)
def test_one_fault_in_a_twentieth_of_a_column_is_found(draw, spoil):
    values = draw(np.random.default_rng(0), 4000).astype(float)
    values[:200] = spoil(values[:200]).round(2)
    assert f1(rows(values), range(200)) > 0.9


@pytest.mark.parametrize("share", [0.1, 0.25])
@pytest.mark.parametrize("move", [lambda values: values * 4, lambda values: values + 80])
def test_a_large_copy_is_a_population(share, move):
    rng = np.random.default_rng(0)
    values = rng.normal(50, 5, 4000)
    assert len(rows(np.where(rng.random(4000) < share, move(values), values).round(1))) < 4


@pytest.mark.parametrize("seed", range(3))
def test_a_premium_tier_that_could_be_one_error_is_never_corrected(seed):
    rng = np.random.default_rng(seed)
    found = mistakes((rng.lognormal(4.6, 0.2, 20_000) * np.where(rng.random(20_000) < 0.04, 3, 1)).round(2))
    assert (found["level"] == "extreme").sum() < 5
    assert found["suggestion"].isna().all()


def test_hours_for_days_in_many_cells_are_likely_mistakes():
    values = np.random.default_rng(0).integers(18, 90, 4000).astype(float)
    values[:200] *= 24
    assert (mistakes(values)["level"] == "extreme").sum() > 180


def masses(count=2000):
    return np.random.default_rng(0).lognormal(1.4, 0.2, count).round(2)


@pytest.mark.parametrize("share", [0.03, 0.15, 0.4])
@pytest.mark.parametrize(("factor", "cause"), [(100, "decimal_slip"), (1000, "unit")])
def test_a_share_of_a_column_in_another_unit_is_found_and_undone(share, factor, cause):
    right = masses()
    wrong = np.random.default_rng(1).random(len(right)) < share
    found = mistakes(np.where(wrong, right * factor, right).round(2))
    assert found["row"].tolist() == (np.flatnonzero(wrong) + 1).tolist()
    assert set(found["cause"]) == {cause}
    assert set(found["level"]) == {"extreme"}
    assert found["suggestion"].tolist() == right[wrong].tolist()


def test_many_wrong_signs_among_measurements_are_doubtful():
    values = masses()
    values[:250] *= -1
    found = mistakes(values)
    assert f1(found["row"] - 1, range(250)) > 0.99
    assert ((found["cause"] == "sign") & (found["level"] == "outlier")).mean() > 0.98


def test_a_large_population_at_a_hundred_times_is_never_extreme_and_is_left_alone_once_explained():
    rng = np.random.default_rng(0)
    large = rng.random(2000) < 0.15
    frame = pd.DataFrame({"x": (rng.lognormal(3, 0.2, 2000) * np.where(large, 100, 1)).round(2)})
    assert "extreme" not in set(mistakes(frame)["level"])
    pieces = rng.integers(1, 4, 2000) * np.where(large, 100, 1)
    for more, columns in ({"kind": np.where(large, "crate", "piece")}, ["x"]), ({"n": pieces}, ["x", "n"]):
        assert len(mistakes(frame.assign(**more), columns=columns)) < 4
