"""DuckDB, SQLite, PostgreSQL and other ADBC drivers."""

import math
import sqlite3
import subprocess
import sys
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime
from decimal import Decimal

import duckdb
import pyarrow as pa
import pytest

from farout.errors import InputError, TransientError
from farout.sources.connection import Database, name_parts
from farout.sources.storable import TYPE_KEY, storable
from tests.servers import free_port

DUCKDB_VALUES = {
    "small": "5::hugeint",
    "huge": "170141183460469231731687303715884105727::hugeint",
    "mood": "'sad'::enum('ok', 'sad')",
    "span": "interval '1 month -2 days 3.000004 seconds'",
    "uid": "'550e8400-e29b-41d4-a716-446655440000'::uuid",
    "doc": """'{"a":  1}'::json""",
    "bits": "'0101'::bit",
    "zoned": "'10:00:00+02'::timetz",
    "second": "'2024-01-01 10:00:01'::timestamp_s",
    "pair": "[1, 2]::int[2]",
    "nested": "{'spans': [interval 1 day], 'by': map {'k': 1::uhugeint}}",
    "bytes": "'\\x00\\xFF'::blob",
}


@pytest.fixture
def warehouse(tmp_path):
    def run(script):
        with duckdb.connect(tmp_path / "w.duckdb") as connection:
            connection.execute(script)
        return "w.duckdb"

    return run


def test_duckdb_types_cast_back_to_what_they_were(read, warehouse, tmp_path, small_pieces):
    columns = ", ".join(f"{value} as {name}" for name, value in DUCKDB_VALUES.items())
    url = warehouse(f"create table t as select {columns} from range(9); insert into t (small) values (6)")
    stored = read(url=url, table="main.t").table
    assert stored["small"][0].as_py() == Decimal(5)
    casts = ", ".join(f"{f.name}::{f.metadata[TYPE_KEY].decode()}" for f in stored.schema)
    with duckdb.connect(tmp_path / url) as connection:
        assert connection.sql(
            f"select count(*) from (from t intersect all select {casts} from stored)"
        ).fetchall() == [(10,)]


def test_rows_are_sorted_by_key_and_then_by_everything(read, warehouse):
    url = warehouse(
        "create table t (g varchar collate nocase, id int);"
        "insert into t values ('b', 1), ('a', 2), ('A', 2), (null, 0)"
    )
    assert read(url=url, table="t")["g"] == ["A", "a", "b", None]
    assert read(url=url, query="from t; -- all of it", key=["ID"])["g"] == [None, "b", "A", "a"]


def test_the_fingerprint_covers_rows_alone(read, warehouse, monkeypatch):
    rows = "select i, nullif(i % 3, 0) n, 'v' || i s, [i, null] l, {'b': i > 9} r, map {i: 'x'} m"
    rows += " from range(50) t(i)"
    url = warehouse(f"create table t as {rows}")
    first = read(url=url, table="t").snapshot.fingerprint
    warehouse(f"create table other (x int); create or replace table t as {rows} order by i desc")
    monkeypatch.setattr("farout.sources.request._BATCH_CELLS", 42)
    seen = {read(url=url, table="t").snapshot.fingerprint}
    assert seen == {first}
    changes = ("n = 0", "s = 'v'", "l = [3]", "r = {'b': true}", "m = map {3: 'y'}")
    for change in changes:
        warehouse(f"update t set {change} where i = 3")
        seen.add(read(url=url, table="t").snapshot.fingerprint)
    assert len(seen) == 1 + len(changes)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"table": "none"}, "does not exist"),
        ({"query": "delete from t"}, "one SELECT"),
        ({"query": "copy t to '{folder}/out.csv'"}, "one SELECT"),
        ({"query": "select 1; drop table t"}, "one SELECT"),
        ({"query": "select union_value(a := 1) u"}, "'u' has the type UNION"),
        ({"query": "select x, x from t"}, "2 columns named 'x'"),
        ({"query": "select 'a' || x from t where ('a' || x)::int > 0"}, "Could not convert"),
    ],
)
def test_duckdb_refusals(read, warehouse, tmp_path, settings, message):
    url = warehouse("create table t as select 1 x")
    before = (tmp_path / url).read_bytes()
    with pytest.raises(InputError, match=message):
        read(url=url, **{key: text.format(folder=tmp_path) for key, text in settings.items()})
    assert (tmp_path / url).read_bytes() == before


@pytest.mark.parametrize("url", ["none.duckdb", "sqlite:///none.db"])
def test_a_missing_file_is_not_created(read, tmp_path, url):
    with pytest.raises(InputError, match="no database file"):
        read(url=url, table="t")
    assert not list(tmp_path.glob("none*"))


def test_a_locked_duckdb_file_is_worth_a_retry(read, warehouse, tmp_path):
    url = warehouse("create table t as select 1 x")
    script = "import duckdb; c = duckdb.connect('w.duckdb'); print(flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path, **pipes) as holder:
        holder.stdout.readline()
        with pytest.raises(TransientError, match=r"w.duckdb is locked"):
            read(url=url, table="t")
        holder.communicate(b"\n")


def test_readers_in_one_process_share_a_duckdb_file(read, warehouse, tmp_path):
    url = warehouse("create table t as select 1 x")
    with Database.at(url, tmp_path).duckdb(read_only=True), duckdb.connect(tmp_path / url, read_only=True):
        assert read(url=url, table="w.main.t")["x"] == [1]


def test_arrow_types_that_parquet_lacks():
    table = pa.table({"span": pa.array([(9, 9, 9000), (1, -2, 3000), None], pa.month_day_nano_interval())})
    assert storable(table[1:]).read_all()["span"].to_pylist() == ["1 months -2 days 3 microseconds", None]
    with pytest.raises(InputError, match="'deep'"):
        storable(pa.table({"deep": pa.array([[(1, 1, 1)]], pa.list_(pa.month_day_nano_interval()))}))


def test_table_names():
    assert name_parts('main."a.b ""c"""') == ["main", 'a.b "c"']
    with pytest.raises(InputError, match="not a table's name"):
        name_parts("a..b")


@pytest.fixture
def sqlite(tmp_path):
    rows = [(n, None, n, n, "007", None) for n in range(40)]
    rows += [(2**53 + 1, "late", 0.1 + 0.2, "", "8", b"\0"), (41, None, 2, 0.1 + 0.2, "9", None)]
    with closing(sqlite3.connect(tmp_path / "a #1.db")) as connection, connection:
        connection.execute("create table t (id, late, x, dirty, code, bytes)")
        connection.executemany(
            "insert into t values (?, ?, ?, ?, ?, ?)", [*rows, (42, None, 1, "oops", "9", None)]
        )
    return "a #1.db"


def test_sqlite_columns_hold_every_value(read, sqlite, small_batches):
    found = read(url=sqlite, table="t")
    assert [tuple(row.values()) for row in found.table[39:].to_pylist()] == [
        (39, None, 39, 39, "007", None),
        (41, None, 2, 0.1 + 0.2, "9", None),
        (42, None, 1, None, "9", None),
        (2**53 + 1, "late", 0.1 + 0.2, None, "8", b"\0"),
    ]
    assert found.rejects == [(42, "dirty is not a number", "oops")]
    assert read(url=sqlite, query="select x from t where 0").table.num_rows == 0
    with pytest.raises(InputError, match="no such table"):
        read(url=sqlite, table="none")


def test_another_driver_plugs_in_by_name(read, sqlite, tmp_path, monkeypatch):
    """SQLite's library under another name stands in for a vendor's."""
    from adbc_driver_sqlite import _driver_path

    manifest = f"manifest_version = 1\n[Driver]\nshared = '{_driver_path()}'\n"
    (tmp_path / "vendor.toml").write_text(manifest)
    monkeypatch.setenv("ADBC_DRIVER_PATH", str(tmp_path))
    settings = {"url": str(tmp_path / sqlite), "query": "select id from t where id < 3 order by id desc"}
    assert read(driver="vendor", **settings)["id"] == [0, 1, 2]
    with pytest.raises(InputError, match="no driver named 'absent'"):
        read(driver="absent", **settings)


def test_a_missing_extra_gives_the_install_command(read, monkeypatch):
    monkeypatch.setitem(sys.modules, "adbc_driver_postgresql", None)
    with pytest.raises(InputError, match=r"pip install 'farout\[postgres\]'"):
        read(url="postgresql://127.0.0.1/db", table="t")


POSTGRES_VALUES = {
    "numeric(12,2)": ("-1234.50", Decimal("-1234.50")),
    "numeric": ("0.12345678901234567890", Decimal("0.12345678901234567890")),
    "numeric(50,0)": ("1" * 50, "1" * 50),
    "timestamp without time zone": ("2024-01-02 03:04:05.678901", datetime(2024, 1, 2, 3, 4, 5, 678901)),
    "timestamp with time zone": ("2024-01-02 03:00+02", datetime(2024, 1, 2, 1, tzinfo=UTC)),
    "date": ("infinity", "infinity"),
    "uuid": ("550e8400-e29b-41d4-a716-446655440000",) * 2,
    "json": ('{"b":  1, "a": 2}',) * 2,
    "jsonb": ('{"a": 2}',) * 2,
    "integer[]": ("{1,NULL}", [1, None]),
    "bigint[]": ("{{1,2},{3,4}}",) * 2,
    "text[]": ("{}", []),
    "numeric[]": ("{1.50}",) * 2,
    "bytea": ("\\x00ff", b"\x00\xff"),
    "interval": ("1 mon -2 days", "1 mon -2 days"),
    "money": ("1.5", Decimal("1.50")),
    "mood": ("sad", "sad"),
    "real": ("0.5", 0.5),
}


@pytest.fixture(scope="module")
def server(postgres):
    database = postgres.new_database()
    columns = ", ".join(f"c{place} {kind}" for place, kind in enumerate(POSTGRES_VALUES))
    values = ", ".join(f"'{text}'" for text, _ in POSTGRES_VALUES.values())
    database.execute(
        "create type mood as enum ('ok', 'sad')",
        f'create table "Kinds" ({columns})',
        'insert into "Kinds" default values',
        f'insert into "Kinds" values ({values})',
        "create table t as select n id, n::numeric(6,2) x from generate_series(20, 1, -1) n",
        "create sequence counter",
    )
    return database


@pytest.mark.parametrize("settings", [{"table": "public.Kinds"}, {"query": 'select * from "Kinds";'}])
def test_postgres_types(read, server, settings):
    found = read(url=server.url, **settings)
    first, second = (list(row.values()) for row in found.table.to_pylist())
    assert first == [value for _, value in POSTGRES_VALUES.values()]
    assert set(second) == {None}
    assert list(found.snapshot.details["types"].values()) == list(POSTGRES_VALUES)


def test_postgres_nan_is_not_zero(read, server):
    query = "select unnest('{NaN,1.25}'::numeric(6,2)[]) x, unnest('{NaN,1.0000000000000001}'::numeric[]) y"
    found = read(url=server.url, query=query)
    assert found["x"][0] == 1.25
    assert math.isnan(found["x"][1])
    assert found["y"] == ["1.0000000000000001", "nan"]


def test_postgres_order_and_fingerprint(read, server, small_pieces):
    found = read(url=server.url.replace("postgresql", "postgresql+psycopg"), table="t", key=["id"])
    assert found["x"] == list(range(1, 21))
    again = read(url=server.url, query="select * from t order by id % 3")
    assert again.snapshot.fingerprint == found.snapshot.fingerprint
    assert read(url=server.url, query="select * from t where false").table.num_rows == 0


def test_postgres_is_never_written_to(read, server):
    for query in ("select nextval('counter')", "delete from t returning id", "select 1; drop table t"):
        with pytest.raises(InputError):
            read(url=server.url, query=query)
    assert server.rows("select count(*), nextval('counter') from t") == [(20, 1)]


def test_postgres_failures(read, server):
    with pytest.raises(InputError, match=r"password authentication failed.*Check the user and the password"):
        read(url=replace(server, password="wrong-one").url, table="t")
    with pytest.raises(InputError, match='"none" does not exist'):
        read(url=server.url, table="none")
    with pytest.raises(TransientError, match="out of reach"):
        read(url=replace(server, port=free_port()).url, table="t")
    with pytest.raises(TransientError, match="out of reach"):
        query = (
            "select n, n = 90000 and pg_terminate_backend(pg_backend_pid()) from generate_series(1, 99999) n"
        )
        read(url=server.url, query=query)
