"""`farout init` on a whole schema, and on a config that exists."""

import json
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pytest
import yaml

from farout.onboarding.groups import find_groups
from farout.schemas.loading import load_config

SHOP = [
    "create table {0}regions (region int primary key, name text, active int)",
    "insert into {0}regions select i, 'r' || i, i % 2 from numbers where i < 30",
    "create table {0}orders (line int, batch int, sold_in int references {0}regions (region), day date, "
    "amount float, primary key (batch, line))",
    "insert into {0}orders select i % 7, i * 37 % 1009, i * i % 29, {1}, 50 + i * i % 97 / 7.0 from numbers",
    'create table {0}"Odd. name" (x float)',
    'insert into {0}"Odd. name" select i % 13 / 3.0 from numbers',
    "create table {0}empty (x float)",
]
NUMBERS = (
    "create table numbers as with recursive n(i) as (select 0 union all select i + 1 from n where i < 599) "
    "select i from n"
)
IN_RAW = [NUMBERS, "create schema raw", *(s.format("raw.", "date '2024-01-01' + i % 5") for s in SHOP)]


def set_up(cli, url, schema="raw"):
    """Return the tables that `init` proposes, once they have all run and passed."""
    status, out, err = cli("init", url, "--schema", schema)
    assert (status, err) == (0, "")
    assert "regions: passed over: it has no column of numbers" in out
    assert "empty: passed over: it has no rows" in out
    tables = load_config(Path("farout.yaml")).tables
    assert list(tables) == ["Odd_name", "orders"]
    assert (tables["orders"].key, list(tables["orders"].columns)) == (["batch", "line"], ["amount"])
    status, out, err = cli("run", "--direct", "--json")
    assert [run["status"] for run in json.loads(out)["runs"]] == ["passed"] * 2, err
    return tables


def test_a_duckdb_schema_is_set_up_and_later_extended(cli):
    with duckdb.connect("w.duckdb") as connection:
        connection.execute(";".join(IN_RAW))
    tables = set_up(cli, "w.duckdb", "RAW")
    assert tables["orders"].partition_by.model_dump() == {"column": "day", "every": "day"}
    before = Path("farout.yaml").read_text()
    assert "Nothing to add" in cli("init", "./w.duckdb", "--schema", "raw")[1]
    assert "Nothing to add" in cli("init", "w.duckdb", "--schema", "clean")[1]
    with duckdb.connect("w.duckdb") as connection:
        assert connection.sql("select count(*) from clean.orders").fetchall() == [(600,)]
        connection.execute('create view raw.late as from raw."Odd. name"; create table clean.late (x int)')
    assert cli("init", "w.duckdb", "--schema", "raw")[0] == 0
    assert Path("farout.yaml").read_text().startswith(before)
    late = load_config(Path("farout.yaml")).tables["late"]
    assert (late.source.url, late.publish.url, late.publish.path) == ("w.duckdb", None, "clean/late.parquet")
    assert "Did you mean 'raw'" in cli("init", "w.duckdb", "--schema", "rav")[2]


def test_sqlite_tables_are_published_as_files(cli):
    pytest.importorskip("adbc_driver_sqlite")
    with closing(sqlite3.connect("w.sqlite")) as connection:
        connection.executescript(";".join([NUMBERS, *(s.format("", "'2024-01-01'") for s in SHOP)]))
        connection.execute("drop table numbers")
    set_up(cli, "w.sqlite", "main")
    assert Path("clean/orders.parquet").exists()


@pytest.mark.parametrize("read_only", [False, True])
def test_a_postgresql_schema_is_set_up_within_the_accounts_rights(cli, postgres, monkeypatch, read_only):
    server = postgres.new_database()
    server.execute(*IN_RAW)
    if read_only:
        reader = replace(server, user=f"reader_{server.database}")
        server.execute(
            f"create user {reader.user} password '{reader.password}'",
            f"grant usage on schema raw to {reader.user}",
            f"grant select on all tables in schema raw to {reader.user}",
            "create table raw.private as select * from raw.orders",
        )
        server = reader
    monkeypatch.setenv("FAROUT_DB_PASSWORD", server.password)
    publish = set_up(cli, server.url)["orders"].publish
    assert (publish.path, publish.table) == (
        ("clean/orders.parquet", None) if read_only else (None, "clean.orders")
    )
    assert server.password not in Path("farout.yaml").read_text()


@pytest.mark.parametrize(
    "text",
    [
        "tables:\n  t: {source: other.csv}  # mine",
        "\ufefftables:\r\n    t:\r\n        source: other.csv\r\n\r\n# mine\r\noutput: runs\r\n",
        "tables:\n  t:\n    source: other.csv\n    impact: |\n      x\n    # a note\n...\n",
        '{"tables": {"t": {"source": "other.csv"}}, "output": "runs"}',
        "tables: {t: {source: other.csv},}\n",
    ],
)
def test_a_table_is_added_and_the_rest_of_the_file_stays(cli, text):
    Path("t.csv").write_text("x\n1.5\n2.5\n")
    Path("farout.yaml").write_bytes(text.encode())
    assert cli("init", "t.csv")[::2] == (0, "")
    after = Path("farout.yaml").read_bytes().decode()
    data = yaml.safe_load(after)
    assert data["tables"].pop("t_2")["source"] == "t.csv"
    assert data == yaml.safe_load(text)
    remaining = iter(after)
    assert all(character in remaining for character in text)


def test_an_entity_of_many_values_is_preferred_to_a_weak_category_and_noise_is_not_chosen():
    random = np.random.default_rng(0)
    item, shop = random.zipf(1.3, 3000) % 900, random.integers(0, 3, 3000)
    price = np.exp(random.normal(0, 1, 900)[item] + 0.05 * shop + random.normal(0, 0.1, 3000))
    table = pa.table({"shop": shop, "ticket": random.integers(0, 1500, 3000), "item": item, "price": price})
    found = find_groups(table, ["shop", "ticket", "item"], ["price"])
    assert (found.columns, found.has_small_groups) == (["item"], True)
    assert find_groups(table, ["ticket"], ["price"]).columns == []
