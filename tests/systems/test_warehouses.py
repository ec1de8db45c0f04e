"""What is particular to reading each kind of database."""

from datetime import UTC, date, datetime, time
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pytest

from farout.errors import InputError, TransientError
from farout.sources.connection import Database
from farout.sources.databases import bigquery
from tests.servers import free_port


def test_postgresql_views_run_in_the_databases_own_zone(read, postgres):
    server = postgres.new_database()
    server.execute(
        f"alter database {server.database} set timezone = 'Asia/Tokyo'",
        "create view v as select ts, ts::date as day from (values (timestamptz '2024-01-01 20:00Z')) t(ts)",
    )
    row = {"ts": datetime(2024, 1, 1, 20, tzinfo=UTC), "day": date(2024, 1, 2)}
    assert read(url=server.url, table="v").table.to_pylist() == [row]
    assert read(url=f"{server.url}?options=-c%20timezone%3DUTC", table="v")["day"] == [date(2024, 1, 1)]


def test_postgresql_row_security_hides_nothing_unasked(read, postgres):
    server = postgres.new_database()
    role = f"reader_{server.database}"
    server.execute(
        "create table t as select generate_series(1, 4) as id",
        f"create role {role} login password '{server.password}'",
        f"grant select on t to {role}",
        "alter table t enable row level security",
        "create policy half on t using (id > 2)",
    )
    url = server.url.replace(f"//{server.user}:", f"//{role}:")
    with pytest.raises(InputError, match="only part of the table"):
        read(url=url, table="t")
    assert read(url=url, table="t", options={"row_security": True})["id"] == [3, 4]


MYSQL_VALUES = {
    "bigint unsigned": ("18446744073709551615", 2**64 - 1),
    "bit(9)": ("257", 257),
    "float": ("1234567.125", 1234567.125),
    "double": ("0.1e0 + 0.2e0", 0.1 + 0.2),
    "decimal(30, 10)": ("-12345678901234567890.0123456789", Decimal("-12345678901234567890.0123456789")),
    "decimal(60, 0)": ("9" * 60, "9" * 60),
    "varchar(20) character set latin1": ("'é,\"\\r\\n\\\\\\0'", 'é,"\r\n\\\0'),
    "text": ("''", ""),
    "blob": ("x'ff220a00'", b'\xff"\n\0'),
    "enum('a', 'NULL')": ("'NULL'", "NULL"),
    "json": ("""'{"a": 1}'""", '{"a": 1}'),
    "date": ("'0000-00-00'", "0000-00-00"),
    "datetime(6)": ("'9999-12-31 23:59:59.999999'", datetime.max),
    "timestamp(3) null": ("'2024-01-01 09:00:00.5'", datetime(2024, 1, 1, 0, 0, 0, 500_000, UTC)),
    "time(6)": ("'01:02:03.000004'", time(1, 2, 3, 4)),
    "time": ("'-100:00:00'", "-100:00:00"),
    "year": ("2024", 2024),
}


@pytest.mark.parametrize("how", [{"table": "my t%"}, {"query": "select * from `my t%` where 7 % 2 = 1;"}])
def test_mysql_types(read, mariadb, how):
    columns = ", ".join(f"`{kind}` {kind}" for kind in MYSQL_VALUES)
    mariadb.execute(
        f"create table `my t%` ({columns})",
        f"insert into `my t%` values ({', '.join(text for text, _ in MYSQL_VALUES.values())})",
        "insert into `my t%` values ()",
    )
    wanted = {kind: [value, None] for kind, (_, value) in MYSQL_VALUES.items()}
    assert read(url=mariadb.url, **how).table.to_pydict() == wanted


def test_mysql_failures(read, mariadb):
    with pytest.raises(InputError, match="doesn't exist"):
        read(url=mariadb.url, table="absent")
    with pytest.raises(InputError, match="password") as caught:
        read(url=mariadb.url.replace("root@", "root:wr@ng/word@"), table="t")
    assert "ng/word" not in str(caught.value)
    with pytest.raises(TransientError):
        read(url=f"mariadb://root@127.0.0.1:{free_port()}/db", table="t")


def test_any_sqlalchemy_dialect(read, postgres, monkeypatch):
    monkeypatch.setattr("farout.sources.request._BATCH_CELLS", 5)  # so each row is a batch of its own
    server = postgres.new_database()
    server.execute(
        'create table "Order" (id int, n numeric, u uuid, j jsonb, at timestamptz)',
        'insert into "Order" values (1, null, null, null, null), (2, 1000, null, null, null)',
        f"""insert into "Order" values (3, 0.25, '{"0" * 32}', '{{"a": 1}}', '2024-01-01 09:00+09')""",
    )
    url = server.url.replace("postgresql:", "postgresql+psycopg:")
    found = read(url=url, driver="sqlalchemy", table="public.Order")
    assert found["n"] == [None, 1000, Decimal("0.25")]
    last = ["00000000-0000-0000-0000-000000000000", '{"a": 1}', datetime(2024, 1, 1, tzinfo=UTC)]
    assert [found[name][2] for name in ("u", "j", "at")] == last


def test_a_missing_driver_is_named_only_if_it_exists(read):
    with pytest.raises(InputError, match=r"pip install databricks-sqlalchemy$"):
        read(url="databricks://token:a-token@127.0.0.1:1", table="t")
    with pytest.raises(InputError, match="Did you mean 'mysql'") as caught:
        read(url="mysq://127.0.0.1:1/db", table="t")
    assert "pip" not in str(caught.value)


def test_snowflake_types(read, fakesnow):
    fakesnow.execute(
        "create table t (id number(38, 0), ends timestamp_ntz, v variant)",
        "insert into t select 1, '9999-12-31 23:59:59.999999', parse_json('[1]')",
    )
    found = read(url=fakesnow.url, table="raw.t", key=["id"])
    assert found.table.to_pylist() == [{"ID": 1, "ENDS": datetime.max, "V": "[1]"}]
    assert found.table["ID"].type == pa.int64()


def test_clickhouse_types(read, clickhouse):
    values = {
        "toDateTime('2020-01-01 01:00:00', 'Europe/Berlin')": datetime(2020, 1, 1, tzinfo=UTC),
        "[toNullable(toDateTime(0))]": [datetime(1970, 1, 1, tzinfo=UTC)],
        "toLowCardinality(toDate('2020-01-01'))": date(2020, 1, 1),
        r"cast('a)' as Enum8('a)' = 1, 'it\'s a Date' = 2))": "a)",
        "toIPv4('10.0.0.1')": "10.0.0.1",
        "toInt128(-5)": "-5",
    }
    query = f"select {', '.join(f'{value} as c{place}' for place, value in enumerate(values))}"
    assert list(read(url=clickhouse, query=query).table.to_pylist()[0].values()) == list(values.values())


def test_a_bigquery_url_becomes_the_drivers_options():
    database = bigquery.for_driver(Database.at("bigquery://my-project/sales?location=EU", Path()))
    named = {"project_id": "my-project", "dataset_id": "sales", "location": "EU"}
    assert (database.location, database.options) == (
        "",
        {f"adbc.bigquery.sql.{k}": v for k, v in named.items()},
    )
