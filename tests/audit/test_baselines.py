from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

import farout
from farout.methods.registry import METHODS, MULTIVARIATE

USUAL, BAD = [50, 51, 49, 50] * 5, [90, 91, 89, 90] * 5


def _days(*batches):
    days = [date(2024, 1, 1) + timedelta(i) for i, batch in enumerate(batches) for _ in batch]
    return {"day": days, "x": [x for batch in batches for x in batch]}


@pytest.mark.parametrize(("method", "named"), [("iqr", "id"), ("mad", "folder"), ("auto", "first")])
def test_a_wholly_bad_batch_does_not_set_its_own_baseline(project, method, named):
    project.write({"store": ["b"] * 20, "x": USUAL})
    project.configure(group_by="store", method=method)
    first = project.run()
    project.write({"store": ["a"] * 20 + ["b"] * 20, "x": USUAL + BAD})
    baseline = {"id": first["run_id"], "folder": first["path"], "first": "first"}[named]
    project.configure(group_by="store", method=method, baseline=baseline)
    run = project.run()
    manifest = project.read(run, "manifest.json")
    assert project.flagged(run) == BAD
    assert manifest["columns"]["x"]["not_assessed"] == {"the baseline has no such group": 20}
    assert "store=a" in run["notices"][0]
    assert project.read(run, "drift").select(["shift", "drifted"]).to_pydict() == {
        "shift": [None, 80],
        "drifted": [False, True],
    }
    assert "no such group" in project.text("explain", "sales", "--row", 1)
    assert project.json("replay", "sales")["ok"]


def test_a_suggestion_keeps_the_decimals_that_a_batch_in_cents_has_lost(project):
    prices = np.random.default_rng(0).normal(80, 3, 300).round(2)
    project.configure(method="auto", baseline="first", treat="suggestion")
    for values in (prices, np.rint(prices * 100)):
        project.write({"x": values})
        run = project.run()
    assert project.read(run, "treated")["x"].to_pylist() == prices.tolist()


@pytest.mark.parametrize("name", [*METHODS, *MULTIVARIATE])
def test_a_stored_fit_judges_its_own_rows_as_the_fresh_one_did(tmp_path, name):
    rng = np.random.default_rng(0)
    x = rng.normal(100, 5, 200)
    y = x + rng.normal(0, 1, 200)
    x[[10, 151]] = 900, 1
    table = pa.table({"t": np.arange(200), "g": [None, "a"] * 100, "x": x, "y": y})
    method = {"name": name} | {"bounds": {"upper": 500}, "residual": {"formula": "x ~ y"}}.get(name, {})
    keys = (
        {"method": method}
        if name in METHODS
        else {"method": [], "multivariate": method | {"columns": ["x", "y"]}}
    )
    keys |= {"group_by": "g", "order_by": "t", "columns": "x"}
    fresh = farout.clean(table, output=tmp_path, **keys)
    again = farout.clean(table, baseline=fresh.path, **keys)
    assert again.arrow("flagged").to_pylist() == fresh.arrow("flagged").to_pylist()
    assert not again.manifest["notices"]


def test_a_fixed_period_includes_its_last_day_and_leaves_out_rows_that_fail_the_contract(project):
    project.write(_days(BAD, USUAL, [-1] * 50 + USUAL, BAD))
    period = {"column": "day", "from": date(2024, 1, 2), "to": date(2024, 1, 3)}
    project.configure(baseline=period, contract={"columns": {"x": {"checks": {"ge": 0}}}})
    run = project.run()
    assert (project.flagged(run), project.read(run, "fences")["n"].to_pylist()) == (BAD + BAD, [40])


def test_a_rolling_period_ends_where_the_new_data_begins(project):
    project.configure(order_by="day", baseline={"last": "2 days"})
    project.write(_days(USUAL, USUAL, USUAL))
    assert project.flagged(project.run()) == []
    project.write(_days(USUAL, USUAL, USUAL, BAD, BAD, BAD))
    for run in (project.run(), project.run("--force")):
        assert (project.flagged(run), project.read(run, "fences")["n"].to_pylist()) == (BAD * 3, [40])
    project.write(_days(*[[]] * 30, USUAL))
    assert "stand in" in project.run()["notices"][0]


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"method": "mad"}, "it has no mad on x"),
        ({"group_by": "day"}, "its `group_by` is []"),
        ({"baseline": "1999"}, "There is no run '1999'"),
        ({"baseline": {"last": "9 days"}}, "needs a column of times"),
        ({"baseline": {"last": "9 days", "column": "x"}}, "needs dates or times"),
        ({"baseline": {"to": "2020-01-01", "column": "day"}}, "there are none"),
        ({"baseline": {"to": "yesterday"}}, "is not a date"),
        ({"baseline": {"to": 5, "last": "1 day"}}, "give one of"),
    ],
)
def test_a_baseline_that_cannot_serve_is_refused(project, keys, cause):
    project.write(_days(USUAL))
    project.configure()
    project.configure(**{"baseline": project.run()["run_id"]} | keys)
    assert cause in project.refusal("run", "--direct")


def test_a_column_that_the_baseline_lacks_is_reported(project):
    project.configure(baseline="first", columns=None)
    project.write({"x": [50, 51, 49, 50] * 5})
    project.run()
    project.write({"x": [50, 51, 49, 50] * 5, "y": [50, 51, 49, 9000] * 5})
    assert project.read(project.run(), "manifest.json")["left_out"] == {
        "y": "the baseline has no fences for it"
    }


def test_large_fit_files_that_repeat_are_stored_once_and_outlive_their_first_run(project):
    random = np.random.default_rng(0)
    project.configure(
        columns=["x", "y"], method=[], multivariate=[{"name": "isolation_forest", "columns": ["x", "y"]}]
    )
    project.write({"x": random.normal(size=400), "y": random.normal(size=400)})
    first, second = (Path(project.run("--force")["path"], "inputs") for _ in range(2))
    arrays = sorted(second.glob("array-*.npy"))
    assert arrays
    assert all(array.samefile(first / array.name) for array in arrays)
    project.text("prune", "--older-than", "0s")
    assert not first.exists()
    assert not project.json("verify")["problems"]
    assert project.json("replay", "sales")["ok"]
