"""When publishing, a broken load is held until it is corrected or approved, and people are told."""

import json
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
import yaml

from farout.errors import NoSuchColumnError
from farout.pipeline import runner
from farout.secrets import without_secrets
from tests.monitor.feed import KEYS, changed, date, day, feed, in_cents

WHO = ("--reviewer", "Ann", "--reason", "New currency")
BY_DAY = {"partition_by": {"column": "time", "every": "day"}}
BY_MONTH = {"partition_by": {"column": "time", "every": "month"}}


@pytest.fixture
def night(cli, tmp_path):
    """Run the table on some rows, and give what `--json` says of the run."""

    def run(rows, **keys):
        table = KEYS | {"source": "orders.parquet", "publish": "clean.parquet"} | keys
        (tmp_path / "farout.yaml").write_text(yaml.safe_dump({"tables": {"orders": table}}))
        rows.to_parquet(tmp_path / "orders.parquet")
        status, out, err = cli("run", "--direct", "--json")
        assert status in (0, 1), err
        return json.loads(out)["runs"][0]

    return run


def held(run):
    return [(each["load"], each["kind"]) for each in run.get("incidents", ()) if each["held"]]


def published_days():
    return sorted({*pd.read_parquet("clean.parquet")["time"].dt.day})


def test_a_first_run_reports_the_past_and_holds_only_its_newest_load(night):
    run = night(feed(12, {8: in_cents, 11: in_cents}), **BY_DAY)
    assert [(each["load"], each["held"]) for each in run["incidents"]] == [
        ("2024-01-12", True),
        ("2024-01-09", False),
    ]
    assert published_days() == list(range(1, 12))
    assert night(feed(13, {8: in_cents}), **BY_DAY)["status"] == "passed"


def test_a_bad_load_holds_an_unpartitioned_table_until_it_is_corrected(night):
    night(feed(9))
    assert [held(night(feed(days, {9: in_cents}))) for days in (10, 11)] == [[("2024-01-10", "scale")]] * 2
    assert published_days()[-1] == 9
    assert night(feed(11))["status"] == "passed"


def test_a_broken_day_holds_its_month_and_no_other(night):
    night(feed(40), **BY_MONTH)
    late = {3: lambda rows: pd.concat([rows, rows[:1].assign(id=-1)])}
    run = night(rows := feed(41, {40: in_cents} | late), **BY_MONTH)
    assert held(run) == [("2024-02-10", "scale")]
    assert sorted(pd.read_parquet("clean.parquet")["id"]) == sorted(rows["id"][rows["id"] < 40 * 100_000])


@pytest.mark.parametrize("period", ["week", "month", "run"])
def test_a_period_that_straddles_partitions_is_refused(night, period):
    with pytest.raises(AssertionError, match="choose from hour and day"):
        night(feed(2), **BY_DAY, monitor={"period": period})


@pytest.mark.parametrize("keys", [{}, BY_DAY, BY_MONTH], ids=["whole", "days", "months"])
def test_a_lasting_change_is_approved_once(night, cli, keys):
    cents = dict.fromkeys(range(9, 30), in_cents)
    night(feed(9), **keys)
    assert held(night(feed(10, cents), **keys)) == [("2024-01-10", "scale")]
    assert cli("approve", "orders", *WHO)[0] == 0
    assert night(feed(20, cents), **keys)["status"] == "passed"
    assert held(night(feed(21, cents | {20: lambda rows: rows}), **keys)) == [("2024-01-21", "scale")]


@pytest.mark.parametrize("keys", [{}, BY_DAY], ids=["whole", "days"])
def test_an_approval_that_is_rolled_back_makes_nothing_normal(night, cli, keys):
    cents = dict.fromkeys((9, 10), in_cents)
    night(feed(9), **keys)
    night(feed(10, cents), **keys)
    assert (cli("approve", "orders", *WHO)[0], cli("rollback", "orders")[0]) == (0, 0)
    assert ("2024-01-11", "scale") in held(night(feed(11, cents), **keys))
    assert published_days()[-1] == 9


def test_a_load_that_reviewers_have_corrected_passes_and_excuses_no_other(night, cli):
    cents, keys = dict.fromkeys((9, 10), in_cents), BY_DAY | {"key": "id"}
    night(feed(9), **keys)
    night(feed(10, cents), **keys)
    assert cli("review", "orders", "--export", "flags.csv")[0] == 0
    sheet = pd.read_csv("flags.csv").query("column == 'price' and id >= 900_000")
    sheet.assign(correction=sheet["value"] / 100).to_csv("corrected.csv", index=False)
    assert cli("review", "orders", "--import", "corrected.csv", *WHO)[0] == 0
    assert held(night(feed(11, cents), **keys)) == [("2024-01-11", "scale")]
    published = pd.read_parquet("clean.parquet").sort_values("id")
    assert published["price"].tolist() == feed(10)["price"].tolist()


@pytest.mark.parametrize("keys", [{}, BY_DAY], ids=["replaced", "days"])
def test_a_job_that_runs_before_midnight_has_a_history(night, monkeypatch, keys):
    def evening(number, spoil=lambda rows: rows):
        started = (date(number) + timedelta(hours=22)).astimezone()
        monkeypatch.setattr(runner, "_begin", lambda: (f"{started:%Y%m%dT%H%M%S}-0000000", started))
        run = night(spoil(day(number)), **keys)
        return [(each["load"], each["kind"], each["held"]) for each in run.get("incidents", ())]

    assert evening(0) == evening(1) == []
    assert evening(2, lambda rows: rows[::10]) == []
    found = evening(3, changed("price", lambda v: 0.0))
    assert found == [("2024-01-04", "constant", True), ("2024-01-03", "missing_rows", False)]


def test_approving_a_fault_once_does_not_excuse_it_later(night, cli):
    twice = dict.fromkeys((8, 11), lambda rows: pd.concat([rows, rows]))
    night(feed(9, twice))
    assert cli("approve", "orders", *WHO)[0] == 0
    assert held(night(feed(12, twice))) == [("2024-01-12", "duplicate_rows")]


def test_a_history_that_is_restated_in_cents_is_held(night):
    night(feed(9))
    assert len(held(night(in_cents(feed(9))))) == 9


def test_with_nothing_held_a_lasting_change_becomes_normal(night):
    run = night(feed(30, dict.fromkeys(range(8, 30), in_cents)))
    errors = pd.read_parquet(f"{run['path']}/incidents.parquet").query("level == 'error'")
    assert (run["status"], list(errors["period"].dt.day)) == ("passed", list(range(9, 23)))


@pytest.mark.parametrize(
    ("spoil", "kind"),
    [
        (changed("price", lambda v: np.nan), "nulls"),
        (lambda rows: rows[:1], "missing_rows"),
        (in_cents, "scale"),
        (lambda rows: rows.assign(weight=rows["weight"].astype(str) + " g"), "schema"),
    ],
)
def test_plain_faults_are_held_after_one_run(night, spoil, kind):
    keys = {"order_by": None, "columns": None}
    night(day(0), **keys)
    assert held(night(spoil(day(1)), **keys))[0][1] == kind
    assert published_days() == [1]


def test_a_load_of_extreme_cells_is_held(night):
    night(feed(3), **BY_DAY)
    run = night(feed(4, {3: changed("price", lambda v: v + 100)}), **BY_DAY)
    assert "values of price are extreme" in run["incidents"][0]["message"]
    assert published_days() == [1, 2, 3]


@pytest.mark.parametrize(
    ("keys", "status"),
    [
        ({"publish": None}, "passed"),
        ({"publish": None, "monitor": {"hold": True}}, "blocked"),
        ({"monitor": {"hold": False}}, "passed"),
        ({"monitor": False}, "passed"),
    ],
)
def test_holding_can_be_turned_on_and_off(night, keys, status):
    run = night(feed(9, {8: in_cents}), **keys)
    assert (run["status"], "incidents" in run) == (status, keys.get("monitor") is not False)


@pytest.mark.parametrize(
    ("change", "policy", "status", "words"),
    [
        (lambda r: r.assign(email="a@b.c"), {}, "passed", "email is new"),
        (lambda r: r.assign(email="a@b.c"), {"added": "hold"}, "blocked", "email is new"),
        (lambda r: r.drop(columns="channel"), {}, "blocked", "channel is gone"),
        (lambda r: r.drop(columns="channel"), "warn", "passed", "channel is gone"),
        (lambda r: r.rename(columns={"channel": "medium"}), {}, "blocked", "probably renamed"),
        (lambda r: r.astype({"id": str}), {}, "blocked", "from number to text"),
        (lambda r: r.astype({"id": "int32", "channel": "category"}), {}, "passed", None),
    ],
)
def test_schema_changes(night, change, policy, status, words):
    night(feed(2))
    run = night(change(feed(3)), monitor={"schema_changes": policy})
    assert run["status"] == status
    assert [words in each["message"] for each in run.get("incidents", ())] == [True] * bool(words)


def test_a_lost_column_that_the_config_names_is_reported_as_a_change_of_schema(night):
    night(feed(2))
    with pytest.raises(AssertionError, match=r"columns have changed.*mean 'weights'.*approve the change"):
        night(feed(3).rename(columns={"weight": "weights"}))
    with pytest.raises(AssertionError, match="`columns` names 'prize'") as typo:
        night(feed(3), columns=["prize"])
    assert "have changed" not in str(typo.value)


def test_a_lost_column_is_still_known_as_one_once_its_error_is_scrubbed():
    assert without_secrets(NoSuchColumnError("It is gone.", "weight", "columns")).column == "weight"


def test_a_hidden_columns_values_are_in_no_finding(night):
    run = night(feed(12, {11: lambda r: r[r["channel"] != "web"]}), hidden_columns="channel")
    assert "web" not in json.dumps(run.get("incidents"))
