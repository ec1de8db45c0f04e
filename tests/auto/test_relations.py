"""`auto` with identities, entities and other categories."""

import numpy as np
import pandas as pd
import pytest

from tests.auto.support import cells, flagged, mistakes, rows


def votes(count=2000):
    rng = np.random.default_rng(0)
    size = rng.lognormal(5, 1, count)
    frame = pd.DataFrame({"early": rng.poisson(size), "day": rng.poisson(size * rng.uniform(0.3, 1, count))})
    frame["mail"] = np.where(rng.random(count) < 0.4, rng.poisson(size / 10), np.nan)
    return frame.assign(total=frame.sum(axis=1))


def sales(count=6000, items=400):
    rng = np.random.default_rng(0)
    item = rng.integers(items, size=count)
    price = rng.lognormal(1, 1.2, items)[item] * rng.choice([1, 0.85], count, p=[0.85, 0.15])
    return pd.DataFrame({"item": [f"i{i}" for i in item], "price": price.round(2) + 0.25}).round(2)


def test_every_row_whose_parts_do_not_add_up_gets_one_flag():
    frame, wrong = votes(), np.arange(10, 2000, 100)
    frame.loc[wrong, "total"] += np.arange(1, 21)
    found = mistakes(frame)
    assert (found["row"] - 1).tolist() == wrong.tolist()
    assert set(found["cause"]) == {"identity"}


def test_an_identity_gives_the_exact_value_and_says_so():
    frame = votes()
    row = frame.index[frame["total"].between(300, 500)][0]
    true = frame.loc[row, "total"]
    frame.loc[row, "total"] += 7000
    (flag,) = mistakes(frame).itertuples()
    assert (flag.column, flag.level, flag.suggestion) == ("total", "extreme", true)
    assert flag.evidence == f"early + day + mail = {true:g}"


def test_an_identity_clears_a_far_row_and_may_use_columns_that_are_not_assessed():
    frame = votes()
    frame.loc[0] *= 5000
    frame.loc[1, "total"] += 40
    assert cells(mistakes(frame, columns=["total"])) == {(1, "total")}


def test_an_identity_that_holds_only_in_some_groups():
    frame = votes().assign(g=np.arange(2000) // 500)
    frame.loc[1000:, "total"] += np.random.default_rng(1).poisson(30, 1000)
    frame.loc[5, "total"] += 3
    assert rows(frame, group_by=["g"]) == {5}


def test_a_total_without_its_parts_is_not_corrected_to_zero():
    frame = votes()
    frame.loc[[4, 9], ["early", "day", "mail"]] = 0
    assert mistakes(frame).query("column == 'total'")["suggestion"].isna().all()


def test_a_fee_in_some_rows_is_no_error():
    frame = votes()
    frame.loc[::30, "total"] += 2
    assert len(mistakes(frame)) <= 2


def test_a_product():
    frame = sales().assign(quantity=np.random.default_rng(1).integers(1, 25, 6000))
    frame["amount"] = (frame["price"] * frame["quantity"]).round(2)
    true = frame.loc[8, "amount"]
    frame.loc[8, "amount"] = 7 * true + 100
    found = mistakes(frame, columns=["price", "quantity", "amount"])
    assert found[["row", "column", "suggestion"]].to_numpy().tolist() == [[9, "amount", true]]


def test_a_minimum_above_its_maximum():
    rng = np.random.default_rng(0)
    low = rng.normal(100, 20, 3000).round(1)
    frame = pd.DataFrame({"low": low, "high": (low + rng.exponential(8, 3000)).round(1)})
    frame.loc[[3, 50, 900], "low"] = (frame["high"][[3, 50, 900]] + 6).round(1)
    assert rows(frame) == {3, 50, 900}


@pytest.mark.parametrize("column", ["amount", "balance"])
def test_a_balance_carried_forward(column):
    rng = np.random.default_rng(0)
    account, amount = np.arange(3000) % 6, (rng.lognormal(4, 1.5, 3000) * rng.choice([-1, 1], 3000)).round(2)
    amount[1500] = 4_000_000  # far, and in the balance
    frame = pd.DataFrame({"account": account, "t": np.arange(3000), "amount": amount})
    frame["balance"] = (frame.groupby("account")["amount"].cumsum() + 50_000).round(2)
    true = frame.loc[700, column]
    frame.loc[700, column] = round(true + 27, 2)
    found = mistakes(frame, group_by=["account"], order_by="t")
    assert cells(found) == {(700, column)}
    assert found["expected"].item() == pytest.approx(true)
    # A wrong amount looks just like a missing row.
    assert column == "balance" or found["level"].item() == "outlier"


def test_swapped_cells():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"height": rng.normal(170, 9, 500), "weight": rng.normal(68, 11, 500)}).round()
    frame.loc[11] = [57, 166]
    found = mistakes(frame)
    assert found[["row", "cause", "suggestion"]].to_numpy().tolist() == [
        [12, "swapped", 166],
        [12, "swapped", 57],
    ]


def test_an_items_usual_price_is_used_without_being_told():
    frame = sales()
    row = frame.index[
        frame["price"].between(1, 2) & (frame.groupby("item")["price"].transform("median") == frame["price"])
    ][0]
    true = frame.loc[row, "price"]
    frame.loc[row, "price"] = round(true * 10, 2)
    (flag,) = mistakes(frame, columns=["price"]).itertuples()
    assert (flag.row - 1, flag.level, flag.suggestion) == (row, "extreme", true)
    assert flag.evidence == f"10 times the usual {true:g} for this item"


def test_an_item_that_always_costs_a_hundred_times_the_others_is_right():
    frame = sales().assign(price=lambda frame: frame["price"].clip(1, 5))
    frame.loc[frame["item"] == "i7", "price"] = 295.0
    assert mistakes(frame, columns=["price"]).empty


def test_a_whole_group_in_another_unit_is_flagged_but_not_treated():
    rng = np.random.default_rng(0)
    species = np.arange(3000) // 30
    mass = np.exp(species // 10 + rng.normal(0, 0.5, 100)[species] + rng.normal(0, 0.2, 3000))
    frame = pd.DataFrame({"family": species // 10, "g": species, "x": mass * np.where(species == 4, 1000, 1)})
    found = mistakes(frame, columns=["x"], group_by=["g"])
    assert set(found["row"] - 1) == set(range(120, 150))
    assert set(zip(found["cause"], found["level"], strict=True)) == {("unit", "outlier")}
    assert found["evidence"].str.endswith("times the other groups of its family").all()


def test_impossible_zeros_are_codes_however_common_and_true_zeros_are_not():
    rng = np.random.default_rng(0)
    missing, cash = rng.random(1000) < 0.4, np.arange(1000) % 3 == 0
    frame = pd.DataFrame(
        {
            "payment": np.where(cash, "cash", "card"),
            "pressure": rng.normal(72, 12, 1000).round() * ~missing,
            "rain": (rng.gamma(0.7, 5, 1000) * (rng.random(1000) < 0.3)).round(1),
            "tip": rng.normal(3, 0.6, 1000).round(2) * ~cash,
        }
    )
    found = flagged(frame, columns=["pressure", "rain", "tip"]).query("value == 0")
    assert cells(found) == {(row, "pressure") for row in np.flatnonzero(missing)}


def test_a_sum_that_lacks_a_rare_part_corrects_nothing():
    frame, rng = votes(), np.random.default_rng(1)
    frame["total"] += (rng.random(len(frame)) < 0.01) * np.ceil(
        frame["total"] * rng.uniform(0.05, 0.3, len(frame))
    )
    assert "extreme" not in set(flagged(frame)["level"])


@pytest.mark.parametrize("limit", [1, 100])
def test_a_share_above_its_limit_is_flagged_but_not_a_tail_that_passes_the_same_number(limit):
    rng = np.random.default_rng(0)
    shares = rng.beta(3, 1.2, 3000)
    shares[:10] = rng.uniform(1.02, 1.3, 10)
    assert rows((shares * limit).round(3)) == set(range(10))
    assert len(rows((rng.normal(0.7, 0.12, 3000) * limit).round(3))) <= 1
