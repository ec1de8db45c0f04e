"""The choice of measures, and `farout init`."""

import json

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml

from farout.engine.snapshot import Snapshot
from farout.sources.measures import choose_measures

ROWS = 600


@pytest.fixture(scope="module")
def orders():
    random = np.random.default_rng(0)
    shop = random.integers(0, 3, ROWS)
    return pa.table(
        {
            "OrderID": random.permutation(ROWS) + 1000,
            "shop": np.array(["north", "south", "web"])[shop],
            "colour": random.choice(["red", "blue"], ROWS),
            "zip": random.integers(10_000, 99_999, ROWS),
            "built": random.integers(1950, 2020, ROWS),
            "order_month": random.integers(1, 13, ROWS),
            "returned": random.integers(0, 2, ROWS),
            "lat": random.normal(50, 1, ROWS),
            "price": np.round(random.lognormal(shop, 0.3), 2),
            "no_of_items": random.integers(1, 9, ROWS),
            "orders_per_day": random.integers(1, 9, ROWS),
            "years_active": random.integers(0, 30, ROWS),
            "null": random.normal(0, 1, ROWS),
            "weight\nkg: #": [f"{n} or so" if n % 3 == 0 else str(n) for n in range(ROWS)],
        }
    )


MEASURES = ["price", "no_of_items", "orders_per_day", "years_active", "null"]


def test_a_row_of_totals_hides_no_key(cli, tmp_path):
    lines = [f"{100 + n},{n * n}" for n in range(20)]
    (tmp_path / "t.csv").write_text("\n".join(["order_id,price", *lines, ",2470"]))
    assert cli("init", "t.csv")[0] == 0
    assert yaml.safe_load((tmp_path / "farout.yaml").read_text())["tables"]["t"]["key"] == ["order_id"]


def test_measures_and_reasons(orders):
    chosen, left_out = choose_measures(Snapshot.of_table(orders), {"shop"})
    assert chosen == MEASURES
    assert "looks like numbers" in left_out.pop("weight\nkg: #")
    assert left_out == {
        "OrderID": "an id",
        "zip": "a postcode or a telephone number",
        "built": "a year",
        "order_month": "part of a date or a time",
        "returned": "a 0/1 flag",
        "lat": "a coordinate",
    }


def assessed(**columns):
    table = pa.table(columns | {"amount": np.linspace(0.5, 9, len(next(iter(columns.values()))))})
    return choose_measures(Snapshot.of_table(table), ())[0][:-1]


@pytest.mark.parametrize(
    "name",
    ["Customer #", "GEOID", "unitid", "PID", "Pincode", "Kundennummer", "user_id_str", "schoolid2", "county"],
)
def test_an_id_is_told_by_its_name(name):
    assert assessed(**{name: np.random.default_rng(0).integers(10_000, 99_999, ROWS)}) == []


@pytest.mark.parametrize(
    "name", ["Total Number", "# of items", "prepaid", "covid", "NO2", "item_01", "sales_last_year", "long"]
)
def test_a_measure_is_not_taken_for_an_id_or_a_year(name):
    assert assessed(**{name: np.random.default_rng(0).integers(1000, 2200, ROWS)}) == [name]


def test_ids_dates_and_coordinates_are_told_under_any_name():
    random = np.random.default_rng(0)
    months = random.integers(2020, 2025, ROWS) * 100 + random.integers(1, 13, ROWS)
    assert assessed(
        shuffled=random.choice(np.arange(50_000, 52_000), ROWS, replace=False),
        panel=np.tile(np.arange(100, 160), 10),
        in_order=np.cumsum(random.random(ROWS) < 0.2),
        period=months,
        booked=months * 100 + random.integers(1, 29, ROWS),
        lat_deg=random.uniform(50, 55, ROWS),
        long=random.uniform(-3, 2, ROWS),
        visits=random.integers(50_000, 52_000, ROWS),
    ) == ["visits"]


def test_one_value_midway_makes_a_flag_a_count():
    errors = np.zeros(10_000, int)
    errors[5000] = 70
    table = pa.table({"errors": errors, "n": np.arange(10_000), "y": np.linspace(0, 1, 10_000)})
    assert choose_measures(Snapshot.of_table(table), ()) == (["errors", "y"], {"n": "a row counter"})


def test_the_only_numbers_are_assessed_whatever_they_look_like():
    table = pa.table({"id": range(20), "x": range(1, 21)})
    assert choose_measures(Snapshot.of_table(table), ()) == (["x"], {"id": "an id"})


def started(cli, tmp_path, *arguments, config="farout.yaml"):
    """The table that `init` proposes, once it has run and kept every row."""
    assert cli("init", *arguments, "--config", config)[::2] == (0, "")
    status, out, err = cli("run", config, "--direct", "--json")
    assert status == 0, err
    assert json.loads(out)["runs"][0]["rows"]["quarantined"] == 0
    [table] = yaml.safe_load((tmp_path / config).read_text())["tables"].values()
    return table


def test_init_proposes_a_config_that_runs(cli, orders, tmp_path):
    pq.write_table(orders, tmp_path / "orders.parquet")
    assert started(cli, tmp_path, "orders.parquet", config="etc/f.yaml") == {
        "source": "../orders.parquet",
        "key": ["OrderID"],
        "group_by": ["shop"],
        "columns": MEASURES,
        "contract": "orders.schema.yaml",
    }
    assert "    # treat: {extreme: suggestion}" in (tmp_path / "etc/f.yaml").read_text()
    columns = yaml.safe_load((tmp_path / "etc/orders.schema.yaml").read_text())["columns"]
    assert columns["OrderID"] == {"dtype": "int64", "nullable": False, "unique": True}
    assert columns["price"]["checks"] == {"greater_than_or_equal_to": 0}
    status, _, err = cli("init", "orders.parquet", "--config", "etc/f.yaml")
    assert (status, "--force" in err) == (2, True)


def test_init_finds_or_lists_the_tables(cli, tmp_path):
    with duckdb.connect(tmp_path / "w.duckdb") as connection:
        connection.execute(
            "create table readings as select 's' || i % 2 sensor, date '2024-01-01' + (i // 2)::int as day, "
            "sin(i)::decimal(4, 2) x, [i] tags, i % 2 = 0 ok from range(80) t(i)"
        )
    table = started(cli, tmp_path, "w.duckdb")
    assert (table["source"], table["key"]) == (
        {"url": "w.duckdb", "table": "main.readings"},
        ["sensor", "day"],
    )
    assert (table["group_by"], table["order_by"]) == (["sensor"], "day")
    with duckdb.connect(tmp_path / "w.duckdb") as connection:
        connection.execute("create table other (x int)")
    status, _, err = cli("init", "w.duckdb", "--force")
    assert (status, "main.other, main.readings" in err) == (2, True)


def test_init_passes_settings_on(cli, tmp_path):
    (tmp_path / "t.csv").write_text("größe;x\n1.200;a\n7;b\n", encoding="cp1252")
    table = started(cli, tmp_path, "t.csv", "--encoding", "cp1252", "--decimal", ",")
    assert table["source"] == {"path": "t.csv", "encoding": "cp1252", "decimal": ","}


@pytest.mark.parametrize("command", [["init", "t.csv"], ["run", "t.csv", "--direct"]])
def test_with_no_config_an_error_names_the_option_that_mends_it(cli, tmp_path, command):
    (tmp_path / "t.csv").write_text("größe;day\n1.200;03/04/24\n7;04/04/24\n", encoding="cp1252")
    for option in (["--encoding", "cp1252"], ["--decimal", ","], ["--date-order", "dmy"]):
        status, _, err = cli(*command)
        assert (status, f"Set {option[0]}" in err, "`source`" in err) == (2, True, False), err
        command = [*command, *option]
    assert cli(*command)[0] == 0


def test_init_leaves_a_password_to_the_environment(cli, postgres, tmp_path, monkeypatch):
    server = postgres.new_database()
    server.execute("create table t as select n id, sqrt(n) x from generate_series(1, 30) n")
    monkeypatch.setenv("FAROUT_DB_PASSWORD", server.password)
    table = started(cli, tmp_path, server.url)
    assert table["source"]["url"] == server.url.replace(server.password, "${FAROUT_DB_PASSWORD}")
