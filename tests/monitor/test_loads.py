"""How rows are split into loads, and that a finding depends on nothing but its load and those before."""

from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import farout
from farout.errors import InputError
from tests.monitor.feed import KEYS, changed, date, day, feed, in_cents

SPOILED = {10: in_cents, 15: lambda r: r[:30], 16: lambda r: pd.concat([r, r]), 19: lambda r: r[::2]}


def test_cutting_a_feed_short_changes_no_earlier_finding():
    rows = feed(24, SPOILED)
    whole = farout.clean(rows, **KEYS).incidents
    assert {*whole["period"]} == {date(number) for number in SPOILED}
    for days in (11, 17):
        cut = farout.clean(rows[rows["time"] < date(days)], **KEYS).incidents
        pd.testing.assert_frame_equal(cut, whole[whole["period"] < date(days)])


@pytest.mark.parametrize("source", ["cumulative", "one night", "window", "partitioned"])
def test_night_by_night_agrees_with_one_run(source, tmp_path):
    rows, found = feed(20, SPOILED), []
    keys = KEYS | ({"partition_by": {"column": "time", "every": "day"}} if source == "partitioned" else {})
    for night in (9, 10, 14, 15, 16, 19):
        first = {"one night": found and found[-1][0] + 1, "window": night - 5.6 if found else 0}.get(
            source
        ) or 0
        seen = rows[(rows["time"] >= date(first)) & (rows["time"] < date(night + 1))]
        found.append((night, farout.clean(seen, output=tmp_path, **keys).incidents))
    nightly = pd.concat([own for _, own in found]).drop_duplicates(ignore_index=True)
    pd.testing.assert_frame_equal(nightly, farout.clean(rows, **KEYS).incidents)


def test_a_sample_is_the_same_however_the_table_is_cut_or_its_days_interleaved(monkeypatch):
    rows = feed(9, {8: in_cents}, rows=3000)
    whole = farout.clean(rows, **KEYS).arrow("loads")
    monkeypatch.setattr("farout.engine.snapshot.PIECE_ROWS", 2111)
    interleaved = rows.iloc[np.argsort(rows["id"] % 100_000, kind="stable")]
    assert farout.clean(interleaved, **KEYS).arrow("loads").equals(whole)


@pytest.mark.parametrize(
    ("every", "rows", "period"),
    [("h", 960, "day"), ("8h", 300, "week"), ("D", 300, "month"), ("W", 300, "year"), ("MS", 20, "year")],
)
def test_the_period_is_picked_from_the_data(every, rows, period):
    frame = pd.DataFrame(
        {
            "t": pd.date_range("2015-01-01", periods=rows, freq=every),
            "x": np.random.default_rng(0).normal(50, 5, rows),
        }
    )
    result = farout.clean(frame, order_by="t", method="iqr")
    assert result.manifest["monitor"]["by"] == f"{period} of t"
    assert "error" not in {*result.incidents["level"]}


def test_the_period_can_be_set():
    result = farout.clean(feed(15), **KEYS, monitor={"period": "week"})
    assert {*result.arrow("loads")["load"].to_pylist()} == {"2024-01-01", "2024-01-08", "2024-01-15"}
    assert result.incidents.empty  # its last week is still open
    with pytest.raises(InputError, match="needs dates or times in `order_by`"):
        farout.clean(feed(2), columns="price", monitor={"period": "day"})


def test_a_day_that_is_not_over_is_not_short():
    rows = feed(15, {14: lambda r: r[:10]})
    today = datetime.now().replace(hour=0, minute=0, second=0, microsecond=0)
    assert farout.clean(rows.assign(time=rows["time"] + (today - date(14))), **KEYS).incidents.empty
    late = rows.assign(time=rows["time"] + (today - timedelta(days=2) - date(14)))
    assert farout.clean(late, **KEYS).incidents["kind"][0] == "missing_rows"


def test_odd_times_values_and_types_are_summarised():
    huge = changed(
        "weight", lambda v: v.where(v.index > 3, [np.inf, 1e300, 1e-300, -1e300] + [0] * (len(v) - 4))
    )
    table = pa.Table.from_pandas(feed(12, {11: in_cents, 9: huge}))
    times = [None, datetime(1, 1, 1), datetime(9999, 12, 31), *table["time"].to_pylist()[3:]]
    table = table.set_column(1, "time", pa.array(times, pa.timestamp("ms", "UTC")))
    others = {"tags": [["a"]], "blob": [b"\xff"], "nothing": [None], "flag": [True], "at": [date(0).date()]}
    for name, value in others.items():
        table = table.append_column(name, pa.array(value * len(table)))
    found = farout.clean(table, **KEYS | {"group_by": ["store", "flag"]}).incidents
    assert [*found.query("level == 'error'")["period"]] == [date(11)]


def test_each_run_is_a_load_where_there_is_no_time(tmp_path):
    keys = {"group_by": "store", "columns": ["price"], "method": "iqr", "output": tmp_path}
    nights = [day(0), day(1), day(1), changed("price", lambda v: v * 100, "West")(day(2)), day(3)]
    results = [farout.clean(rows.drop(columns="time"), **keys) for rows in nights]
    assert [len(each.incidents) for each in results] == [0, 0, 0, 1, 0]
    (found,) = results[3].arrow("incidents").to_pylist()
    assert (found["period"], found["kind"], found["group"]) == (None, "scale", "store=West")
    counts = [row for row in results[4].arrow("loads").to_pylist() if row["column"] is None]
    assert [row["level"] for row in counts] == [None, None, "error", None]
    assert {each.status for each in results} == {"passed"}


def test_a_region_is_judged_by_its_own_past_and_not_by_other_regions(tmp_path):
    keys = {"partition_by": "store", "columns": ["price"], "method": "iqr", "output": tmp_path}
    in_yen = changed("price", lambda v: v * 150, "West")
    assert farout.clean(in_yen(day(0)), **keys).incidents.empty
    assert [*farout.clean(day(1), **keys).incidents["load"]] == ["West"]
