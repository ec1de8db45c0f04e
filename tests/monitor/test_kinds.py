"""Each fault is caught and named, and what is merely unusual is not called an error."""

import numpy as np
import pandas as pd
import pytest

import farout
from tests.monitor.feed import KEYS, changed, date, day, feed, in_cents

LAST = 21


def _yesterdays(rows):
    old = day(LAST - 1)
    return old.assign(time=old["time"] + pd.Timedelta(days=1), id=old["id"] + 100_000)


def _one_store_stale(rows):
    return pd.concat([rows[rows["store"] != "West"], _yesterdays(rows).query("store == 'West'")])


FAULTS = {
    "cents": (in_cents, "scale", "price", None, "divided by 100"),
    "one store in cents": (
        changed("price", lambda v: v * 100, "West"),
        "scale",
        "price",
        "store=West",
        "100",
    ),
    "pounds": (changed("weight", lambda v: (v * 2.20462).round(4)), "scale", "weight", None, "pounds"),
    "negated": (changed("price", lambda v: -v), "scale", "price", None, "sign"),
    "cents from noon": (
        changed("price", lambda v: v.where(v.index < 60, v * 100)),
        "scale",
        "price",
        None,
        "About",
    ),
    "zero": (changed("price", lambda v: 0.0), "constant", "price", None, "is 0"),
    "one store stuck": (changed("price", lambda v: 9.99, "West"), "constant", "price", "store=West", "9.99"),
    "zero from noon": (
        changed("price", lambda v: v.where(v.index < 60, 0)),
        "constant",
        "price",
        None,
        "0 in",
    ),
    "one store swapped": (
        lambda r: r.mask(r.store == "West", r.assign(price=r.weight, weight=r.price)),
        "swapped_columns",
        "price",
        "store=West",
        "weight",
    ),
    "null": (changed("price", lambda v: np.nan), "nulls", "price", None, "100%"),
    "one store null": (changed("price", lambda v: np.nan, "West"), "nulls", "price", "store=West", "NULL"),
    "text half null": (
        changed("channel", lambda v: v.where(v.index % 2 == 0)),
        "nulls",
        "channel",
        None,
        "NULL",
    ),
    "swapped": (
        lambda r: r.assign(price=r.weight, weight=r.price),
        "swapped_columns",
        "price",
        None,
        "weight",
    ),
    "text swapped": (
        lambda r: r.assign(store=r.channel, channel=r.store),
        "swapped_columns",
        "store",
        None,
        "",
    ),
    "stopped": (lambda r: r[r["time"].dt.hour < 11], "missing_rows", None, None, "none after 11:00"),
    "mostly gone": (lambda r: r[::10], "missing_rows", None, None, "cut short"),
    "twice": (lambda r: pd.concat([r, r]), "duplicate_rows", None, None, "100%"),
    "twice with new ids": (
        lambda r: pd.concat([r, r.assign(id=r.id + 999)]),
        "duplicate_rows",
        None,
        None,
        "ids",
    ),
    "stale": (_yesterdays, "stale", None, None, "2024-01-21"),
    "one store stale": (_one_store_stale, "stale", None, "store=West", "2024-01-21"),
    "store gone": (lambda r: r[r["store"] != "West"], "missing_group", "store", "store=West", "no rows"),
    "channel gone": (
        lambda r: r[r["channel"] != "web"],
        "missing_group",
        "channel",
        "channel=web",
        "no rows",
    ),
    "renamed": (lambda r: r.replace("West", "Ouest"), "renamed_group", "store", "store=West", "Ouest"),
    "respelt": (
        changed("channel", lambda v: v.str.upper(), "West"),
        "renamed_group",
        "channel",
        "channel=web",
        "WEB",
    ),
    "rounded": (changed("price", lambda v: v.round()), "shift", "price", None, "whole numbers"),
    "offset": (changed("price", lambda v: v + 273.15), "shift", "price", None, "median"),
    "time zone": (
        changed("time", lambda v: v - pd.Timedelta(hours=5)),
        "shift",
        None,
        None,
        "5 hours earlier",
    ),
}
UNUSUAL = {
    "a holiday": lambda r: r[::2],
    "a busy day": lambda r: day(LAST, 400),
    "large orders": lambda r: r.assign(price=(r.price * 2.5).round(2), weight=(r.weight * 2.5).round()),
    "a few typing slips": changed("price", lambda v: v.where(v.index > 2, v * 100)),
    "a new store": lambda r: pd.concat([r, day(LAST + 9).assign(store="East", time=date(LAST))[:40]]),
}


def incidents(rows, **keys):
    found = farout.clean(rows, **KEYS | keys).arrow("incidents").to_pylist()
    return [each for each in found if each["level"] == "error"]


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_caught_and_named(name):
    spoil, kind, column, group, words = FAULTS[name]
    found = incidents(feed(LAST + 3, {LAST: spoil}))
    assert {each["period"] for each in found} == {date(LAST)}
    first = next(each for each in found if each["kind"] == found[0]["kind"] and each["group"] == group)
    assert (first["kind"], first["column"]) == (kind, column)
    assert words in first["message"]


@pytest.mark.parametrize("name", UNUSUAL)
def test_an_unusual_day_is_no_error(name):
    assert incidents(feed(LAST + 3, {LAST: UNUSUAL[name]})) == []


def test_small_groups_have_days_with_no_rows():
    rows = feed(60)
    rows["store"] = np.random.default_rng(0).integers(24, size=len(rows)).astype(str)
    assert (pd.crosstab(rows["time"].dt.date, rows["store"]) == 0).sum(axis=None) > 5
    assert incidents(rows) == []


def test_a_store_with_one_row_a_day_is_missed():
    rows = feed(21).groupby([pd.Grouper(key="time", freq="D")]).head(30).copy()
    rows["store"] = (np.arange(len(rows)) % 30).astype(str)
    assert [(each["kind"], each["group"]) for each in incidents(rows[:-1])] == [("missing_group", "store=29")]


def test_a_trend_is_no_error():
    growing = {n: changed("price", lambda v, n=n: (v * 1.05**n).round(2)) for n in range(50)}
    assert incidents(feed(50, growing)) == []


@pytest.mark.parametrize(
    "sunday",
    [lambda r: r[:0], lambda r: r[::20], lambda r: r[r["store"] != "West"], changed("price", lambda v: 0.0)],
)
def test_a_weekday_that_is_always_closed_is_learnt_from_its_first_time(sunday):
    found = incidents(feed(36, dict.fromkeys(range(6, 36, 7), sunday)))
    assert {each["period"] for each in found} <= {date(6)}


def test_a_day_that_never_came_is_reported():
    (found,) = incidents(feed(30, {25: lambda r: r[:0]}, rows=600))
    assert (found["period"], found["kind"], found["rows"]) == (date(25), "missing_rows", 0)


def test_columns_that_change_by_design_are_not_renamed_groups():
    rows = feed(40)
    rows = rows.assign(month=rows["time"].dt.month_name(), weekday=rows["time"].dt.day_name())
    assert incidents(rows, group_by=["store", "month"]) == []


def test_placeholders_count_as_null_and_exempt_cells_as_nothing():
    rows = feed(LAST + 1, {LAST: changed("price", lambda v: -999.0), LAST - 2: in_cents})
    keys = {
        "columns": {"price": {"missing": [-999]}},
        "exempt": {"where": "day(time) = 20", "reason": "sale"},
    }
    assert [(each["period"], each["kind"]) for each in incidents(rows, **keys)] == [(date(LAST), "nulls")]


def test_a_large_load_is_judged_from_a_sample_with_exact_group_counts():
    def small_store(rows):
        return rows.assign(store=rows["store"].where(rows.index % 500 > 0, "Kiosk"))

    spoil = dict.fromkeys(range(8), small_store) | {9: lambda r: pd.concat([small_store(r)] * 2)}
    found = incidents(feed(10, spoil, rows=15_000))
    assert [(each["period"], each["kind"], each["group"]) for each in found] == [
        (date(8), "missing_group", "store=Kiosk"),
        (date(9), "duplicate_rows", None),
    ]


def test_many_groups_make_few_findings():
    def many(rows):
        return rows.assign(store=(rows.index % 300).astype(str))

    spoil = dict.fromkeys(range(16), many) | {16: lambda r: many(r).assign(store=lambda r: "s" + r.store)}
    found = incidents(feed(17, spoil, rows=1500))
    assert len(found) <= 10
    assert any("more like this" in each["message"] for each in found)
