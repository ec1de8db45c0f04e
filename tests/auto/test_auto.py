import numpy as np
import pandas as pd
import pytest

import farout
from benchmarks.accuracy.mistakes import orders, shops
from benchmarks.accuracy.planted import CLEAN
from tests.auto.support import cells, flagged, mistakes


def trips(count=1000):
    rng = np.random.default_rng(0)
    distance = rng.lognormal(1, 0.7, count).round(2)
    fare = (2 * (3 + 2.5 * distance) * rng.normal(1, 0.04, count)).round() / 2
    tip = (fare * rng.uniform(0.1, 0.25, count)).round(2)
    return pd.DataFrame({"distance": distance, "fare": fare, "tip": tip, "total": (fare + tip).round(2)})


@pytest.mark.parametrize(
    ("values", "obvious"),
    [
        ([10, 7, 11, 9, 5, 16, 18, 21, 13, 15, 15, 101], [101]),
        ([1, 2, 3, 4, 5, 6, 100], [100]),
        ([1, 2, 2, 5, 115], [115]),
        ([1, 2, 3, 4, 60], [60]),
        ([100, 150, 160, 25000], [25000]),
        ([1, 2, 3, 4, 90, np.nan, np.nan], [90]),
        ([1, 2, 3, 4, 90, np.inf], [90, np.inf]),
        ([5] * 7 + [6, 80], [80]),
        ([4, 5, 6, 5, 1e6], [1e6]),
        ([1, 2, 3, 4, 5, 40], [40]),
        ([10, 12, 15, 20, 9000, np.nan, 0, -3], [9000]),
        ([1.25] * 80 + [2.46] * 20 + [125], [125]),
        ([1, 2, 3, 4, 5, 6] * 20 + [-36, 0], [-36]),
        ([-5, -6, -7, -5, -6, -600], [-600]),
        ([1e300, 1, 2, 3, 4, 5], [1e300]),
        ([7] * 4, []),
        ([0.1] * 12, []),
        ([0.3, 0.4, 0.5, 0.6, 0.9], []),
        (range(1, 21), []),
    ],
)
def test_small_examples(values, obvious):
    assert mistakes(values)["value"].tolist() == obvious


@pytest.mark.parametrize("name", CLEAN)
def test_clean_samples_are_left_alone(name):
    found = flagged(CLEAN[name](np.random.default_rng(1), 50_000))
    assert len(found) < 50
    assert (found["level"] == "extreme").sum() < 5


@pytest.mark.parametrize("mean", [0.3, 3, 7])
def test_zeros_and_tens_of_a_count_are_ordinary(mean):
    found = flagged(np.random.default_rng(0).poisson(mean, 20_000))
    assert not found["value"].isin([0, 10]).any()
    assert "extreme" not in set(found["level"])


def test_a_tail_that_runs_past_zero_has_no_wrong_signs():
    assert not (mistakes(np.random.default_rng(0).normal(3, 1, 5000).round(2))["value"] <= 0).any()


@pytest.mark.parametrize("seed", range(6))
def test_far_rows_on_the_line_are_natural(seed):
    rng = np.random.default_rng(seed)
    body = rng.normal(50, 10, 100) if seed % 2 else rng.uniform(10, 50, 100)
    x = np.concatenate([body, rng.uniform(200, 400, 8)])
    found = flagged(pd.DataFrame({"x": x, "y": 2 * x + 5 + rng.normal(0, 2, 108)}))
    assert set(found["row"]) == set(range(101, 109))
    assert set(zip(found["cause"], found["level"], strict=True)) == {("natural", "outlier")}


@pytest.mark.parametrize("returns", [0, 0.03])
@pytest.mark.parametrize("columns", [["quantity"], ["quantity", "price", "amount"]])
def test_a_large_order_and_its_cancellation_are_judged_alike(columns, returns):
    rng = np.random.default_rng(0)
    quantity = np.ceil(rng.lognormal(1.5, 1, 2000)) * np.where(rng.random(2000) < returns, -1, 1)
    quantity, price = np.append(quantity, [80995, -80995]), np.append(rng.lognormal(1, 0.5, 2000), [2.08] * 2)
    frame = pd.DataFrame({"quantity": quantity, "price": price.round(2)})
    found = flagged(frame.assign(amount=(quantity * frame["price"]).round(2))[columns])
    order, cancellation = (found[found["row"] == row].reset_index() for row in (2001, 2002))
    assert len(order)
    assert order[["column", "level", "cause", "score"]].equals(
        cancellation[["column", "level", "cause", "score"]]
    )
    assert order["upper"].equals(-cancellation["lower"])
    assert len(columns) == 1 or set(order["cause"]) == {"natural"}
    assert len(found[found["row"] <= 2000].query("cause != 'natural'")) <= 1


@pytest.mark.parametrize(
    ("column", "spoil", "cause", "restored"),
    [
        ("fare", lambda value: value / 10, "decimal_slip", True),
        ("total", lambda value: value * 100, "decimal_slip", True),
        ("distance", lambda value: value * 1000, "unit", True),
        ("total", lambda value: -value, "sign", True),
        ("tip", lambda value: 9999, "placeholder", True),
        ("total", lambda value: value + 54.37, "identity", True),
    ],
)
def test_the_wrong_cell_is_blamed_and_explained(column, spoil, cause, restored):
    frame = trips()
    row = frame.index[frame["fare"] == 12.5][0]
    true = frame.loc[row, column]
    frame.loc[row, column] = round(spoil(true), 2)
    found = mistakes(frame)
    assert cells(found) == {(row, column)}
    flag = found.iloc[0]
    assert (flag["cause"], flag["level"]) == (cause, "extreme")
    assert flag["lower"] <= true <= flag["upper"]
    assert not flag["lower"] <= flag["value"] <= flag["upper"]
    assert flag["expected"] == pytest.approx(true, rel=0.1)
    assert flag["suggestion"] == true if restored else np.isnan(flag["suggestion"])


def test_no_suggestion_where_digits_were_lost():
    frame = trips().drop(columns="tip")
    frame.loc[5, "total"] = round(frame.loc[5, "total"] / 100, 2)
    (flag,) = mistakes(frame).itertuples()
    assert flag.cause == "decimal_slip"
    assert np.isnan(flag.suggestion)


def test_two_mistakes_in_a_row_a_missing_neighbour_and_a_row_of_placeholders():
    frame = trips()
    frame.loc[1, ["fare", "tip"]] *= [100, -1]
    frame.loc[2, ["fare", "total"]] *= [np.nan, 10]
    frame.loc[3] = -999
    assert cells(mistakes(frame)) == {(1, "fare"), (1, "tip"), (2, "total")} | {(3, name) for name in frame}


def test_measures_under_another_method_still_tell_what_to_expect():
    frame = trips()
    frame.loc[7, "total"] += 3
    found = flagged(frame, columns={"total": {}, "fare": {"method": "iqr"}, "tip": {"method": "iqr"}})
    assert cells(found.query("method == 'auto' and cause != 'natural'")) == {(7, "total")}


def test_a_value_that_fits_another_group():
    rng = np.random.default_rng(0)
    group = np.arange(600) % 2
    frame = pd.DataFrame({"g": group, "x": rng.normal(100 + 37 * group, 2).round(1)})
    frame.loc[0, "x"] = 136.3
    assert mistakes(frame, group_by=["g"])[["row", "cause"]].to_numpy().tolist() == [[1, "other_group"]]


def test_thousands_of_small_groups_borrow_their_spread():
    frame = shops()
    assert len(flagged(frame, group_by=["shop"])) < 0.001 * len(frame)
    rows = frame[frame.groupby("shop")["revenue"].transform("size") >= 5].groupby("shop").head(1).index[:100]
    frame.loc[rows, "revenue"] *= 100
    assert len(set(mistakes(frame, group_by=["shop"])["row"] - 1) ^ set(rows)) <= 10


def test_groups_of_one_or_two_are_not_assessed_unless_they_may_use_their_parent():
    frame = pd.DataFrame({"g": ["a"] * 30 + ["b"], "x": [*np.linspace(40, 60, 30).round(1), 5000]})
    result = farout.clean(frame, group_by=["g"], columns=["x"], method="auto")
    assert result.flagged.empty
    assert result.fences["not_assessed"].dropna().tolist() == ["fewer than 3 values"]
    assert mistakes(frame, group_by=["g"], small_groups="parent")["value"].tolist() == [5000]


def test_a_group_of_zeros_does_not_take_its_one_other_value_for_typical():
    tip = np.concatenate([np.random.default_rng(0).lognormal(1, 0.4, 300).round(2), [0] * 99, [4000]])
    frame = pd.DataFrame({"g": ["card"] * 300 + ["cash"] * 100, "x": tip})
    assert mistakes(frame, group_by=["g"])["value"].tolist() == [4000]


def test_list_prices_and_refunds_are_no_mistakes():
    frame = orders(5000, 50)
    assert len(mistakes(frame, group_by=["product"])) < 0.001 * 3 * len(frame)


@pytest.mark.parametrize(("placeholder", "share"), [(-999, 0.4), (99999, 0.2), (4321.5, 0.01), (0, 0.03)])
def test_a_frequent_placeholder_is_still_one(placeholder, share):
    rng = np.random.default_rng(0)
    values = rng.normal(170, 8, 2000).round(1)
    values[: int(share * 2000)] = placeholder
    found = mistakes(values)
    assert found["row"].tolist() == list(range(1, int(share * 2000) + 1))
    assert set(found["cause"]) == {"placeholder"}


def test_treatments():
    frame = trips()
    frame["total"] = (frame["total"] * 1.07 + 0.5).round(2)  # close, but no identity
    true = frame["total"].copy()
    frame.loc[[4, 9], "total"] = [round(true[4] * 100, 2), 9999]

    def treat(name):
        result = farout.clean(frame, columns=list(frame), method="auto", treat={"extreme": name})
        assert len(result.changes) == 2
        return result.treated["total"][[4, 9]].tolist(), result.flagged.query("level == 'extreme'")

    assert treat(["suggestion", "blank"])[0] == pytest.approx([true[4], np.nan], nan_ok=True)
    assert treat("expected")[0] == pytest.approx(true[[4, 9]].tolist(), abs=0.02)
    capped, flags = treat("cap")
    assert capped == flags["upper"].tolist()


def test_the_result_does_not_depend_on_pieces_or_threads(request):
    frame = trips(240).assign(g=np.arange(240) % 3)
    rng = np.random.default_rng(1)
    for column in ("distance", "fare", "tip", "total"):
        frame.loc[rng.choice(240, 6), column] *= rng.choice([10, -1, 3, np.nan], 6)
    whole = flagged(frame, group_by=["g"], threads=1)
    request.getfixturevalue("small_pieces")
    assert len(whole) > 10
    pd.testing.assert_frame_equal(whole, flagged(frame, group_by=["g"], threads=2), check_exact=True)


def any_numbers(seed):
    """Small whole numbers, rounded ones, floats of any bit pattern, and the limits of the type."""
    random = np.random.default_rng(seed)
    shape = (random.integers(1, 21), 2)
    limits = [np.nan, np.inf, -np.inf, 1.797e308, -1.797e308, 1e305, 1e100, 5e-324, 0.0]
    kinds = [random.integers(-3, 4, shape), random.uniform(0, 100, shape).round(1)]
    with np.errstate(invalid="ignore"):
        kinds += [np.frombuffer(random.bytes(16 * shape[0])).reshape(shape) + 0, random.choice(limits, shape)]
    values = np.choose(random.choice(4, shape, p=random.dirichlet([1] * 4)), kinds)
    groups = random.integers(0, random.integers(1, 4), shape[0])
    return list(zip(groups, *values.T, strict=True)), random.integers(1, 9)


@pytest.mark.parametrize(
    ("rows", "copies"),
    [
        ([(0, 0.0, 0.0), (0, 0.0, 8e100)], 3),
        ([(0, x, 0.0) for x in (0.0, 0, 1, 1, 3, 1.8884244865483856e100, 3.595386269724632e307)], 3),
        ([(0, x, 0.0) for x in (0.0, 0, 0, 1, 1, 1, 1.797693134862316e305)], 5),
        *map(any_numbers, range(60)),
    ],
)
def test_any_numbers_give_flags_outside_their_bounds(rows, copies):
    frame = pd.DataFrame(rows * copies, columns=["g", "x", "y"])
    found = flagged(frame.assign(z=frame["x"] / 2), group_by=["g"])
    found = found[np.isfinite(found["value"])]
    assert ((found["value"] < found["lower"]) | (found["value"] > found["upper"])).all()
    assert ((found["lower"] <= found["expected"]) & (found["expected"] <= found["upper"])).all()


@pytest.mark.parametrize("count", [2000, 150_000])
def test_a_small_group_may_follow_a_rule_of_its_own(count):
    rng = np.random.default_rng(0)
    country, net = np.where(np.arange(count) < 20, 9, rng.integers(0, 9, count)), rng.lognormal(4, 1, count)
    gross = net * np.where(country == 9, 1.07, 1.19)
    gross[[0, 50]] *= [1e4, 1.5]
    frame = pd.DataFrame({"g": country, "net": net.round(2), "gross": gross.round(2)})
    assert set(mistakes(frame, group_by=["g"])["row"]) == {1, 51}


def test_wrong_signs_that_come_one_by_one_are_no_refunds():
    frame = trips()
    frame.loc[:29, "fare"] *= -1
    frame.loc[30:59, "total"] *= -1
    assert mistakes(frame)["cause"].tolist() == ["sign"] * 60


def test_a_table_whose_rows_all_fail_the_contract():
    contract = {"columns": {"fare": {"checks": {"less_than": 0}}}}
    assert flagged(trips(50).assign(g=np.arange(50) % 2), group_by=["g"], contract=contract).empty


def test_a_raised_min_group_size_is_honoured():
    frame = pd.DataFrame({"g": np.arange(100) < 20, "x": [5000, *np.linspace(40, 60, 99).round(1)]})
    assert flagged(frame, group_by=["g"], min_group_size=30).empty
    assert mistakes(frame, group_by=["g"], min_group_size=30, small_groups="parent")["row"].tolist() == [1]


def test_shares_may_come_close_to_zero():
    rng, group = np.random.default_rng(0), np.arange(9000) // 30
    frame = pd.DataFrame({"g": group, "x": rng.random(9000) * rng.integers(1, 6, 300)[group]})
    assert len(flagged(frame, group_by=["g"])) < 9


def test_among_refunds_one_negative_amount_alone_is_a_wrong_sign():
    frame = orders(5000, 50)
    row = frame.index[frame["amount"] > 0][0]
    frame.loc[row, "amount"] *= -1
    assert cells(mistakes(frame, group_by=["product"]).query("cause == 'sign'")) == {(row, "amount")}


@pytest.mark.parametrize("count", [600, 5000])
def test_a_few_quantities_of_minus_one_do_not_bend_a_product(count):
    rng = np.random.default_rng(0)
    quantity = rng.integers(1, 30, count)
    frame = pd.DataFrame(
        {"quantity": quantity, "revenue": (5 * quantity * rng.normal(1, 0.05, count)).round(2)}
    )
    frame["price"] = (frame["revenue"] / quantity).round(2)
    frame.loc[: count // 200 - 1, "quantity"] = -1
    assert cells(mistakes(frame)) == {(row, "quantity") for row in range(count // 200)}
    found = mistakes(frame.assign(price=frame["revenue"] / frame["quantity"])).query("column == 'quantity'")
    assert len(found)
    assert (found["lower"] > 0).all()


@pytest.mark.slow
def test_heavy_tails_of_small_shifted_samples_are_not_extreme():
    samples = (100 + 10 * np.random.default_rng(seed).standard_t(5, 100) for seed in range(500))
    levels = pd.concat([flagged(sample.round(1))["level"] for sample in samples])
    assert len(levels) < 0.001 * 50_000
    assert (levels == "extreme").sum() < 0.0001 * 50_000


def test_many_mistakes_do_not_pass_for_a_tail():
    rng = np.random.default_rng(0)
    values = rng.lognormal(1, 0.3, 5000)
    values[:200] *= np.exp(rng.uniform(0.5, 6, 200))
    found = mistakes(values.round(2))
    assert set(np.flatnonzero(values > 15) + 1) <= set(found["row"])
    assert (found["row"] > 200).sum() < 15
