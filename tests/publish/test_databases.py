"""A database table keeps what hangs on it, and its columns keep their types."""

from dataclasses import replace
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from farout.sources.storable import DIALECT_KEY, TYPE_KEY

INDEXES = "select indexname from pg_indexes where schemaname = 'clean' order by 1"
COMMENTS = "select description from pg_description where description like 'Our%'"


def test_views_indexes_and_comments_survive_new_rows_and_new_columns(project, database):
    project.configure(monitor=False)
    project.passes()
    database.execute(
        "create view big as select id, x from clean.sales where x > 100",
        "comment on column clean.sales.x is 'Our price.'",
        "create unique index by_id on clean.sales (id)",
        "create index by_version on clean.sales (version)",
    )
    project.source(version=2)
    project.passes()
    assert database.rows("select * from big") == [(40, 900)]
    assert database.rows(INDEXES) == [("by_id",), ("by_version",)]
    project.source({"id": [1, 2], "x": [1.0, 200.0], "note": ["a", "b"]})
    project.passes()
    assert database.rows("select * from big") == [(2, 200)]
    assert database.rows(INDEXES) == [("by_id",)]
    assert database.rows(COMMENTS) == [("Our price.",)]


def test_a_change_that_would_break_a_view_is_refused(project, database):
    project.configure(monitor=False)
    project.passes()
    database.execute("create view versions as select version from clean.sales")
    project.source({"id": [1], "x": [1.0]})
    assert "view" in (message := project.refuses()) and "versions" in message
    assert database.rows("select count(*) from versions") == [(40,)]


def test_a_pinned_column_keeps_its_type_while_the_values_fit(project, database):
    database.execute(
        "create schema clean",
        "create table clean.sales (id integer primary key, x double precision not null)",
        "create view ids as select id from clean.sales",
        "comment on table clean.sales is 'Ours.'",
    )
    project.configure(publish=database.settings | {"take_over": True}, monitor=False)
    run_id = project.passes()
    for unfit in (1.5, "one"):
        project.source({"id": [unfit], "x": [1.0]})
        assert "'id' is now" in project.refuses()
    assert database.rows("select max(id) from ids") == [(40,)]
    assert database.rows(COMMENTS) == [(f"Ours.\nPublished by farout: table sales, run {run_id}",)]


def test_a_broken_constraint_leaves_every_table_as_it_was(project, database):
    project.configure(publish=database.settings | {"flags": True})
    project.passes()
    database.execute("create unique index one_flag on clean.sales_flags (level)")
    project.source({"id": list(range(40)), "x": [1.0, 2.0] * 19 + [900.0] * 2, "version": [2] * 40})
    assert "duplicate key" in project.refuses().lower()
    assert database.rows("select distinct version from clean.sales") == [(0,)]


def test_grants_survive_and_an_open_snapshot_keeps_the_old_rows(project, pg):
    project.passes()
    pg.execute("grant select on clean.sales to pg_monitor")
    with pg.server.connect(autocommit=False) as reader, reader.cursor() as cursor:
        cursor.execute("set transaction isolation level repeatable read")
        cursor.execute("select count(*) from clean.sales").fetchall()
        project.source(version=2)
        project.passes()
        assert cursor.execute("select max(version), count(*) from clean.sales").fetchall() == [(0, 40)]
    assert pg.rows("select has_table_privilege('pg_monitor', 'clean.sales', 'select')") == [(True,)]


def test_rows_of_another_table_are_never_deleted_in_cascade(project, pg):
    project.passes()
    pg.execute(
        "alter table clean.sales add primary key (id)",
        "create table notes (id bigint references clean.sales on delete cascade)",
        "insert into notes values (1)",
    )
    assert "rows of notes" in project.refuses("--force")
    pg.execute(
        "alter table notes drop constraint notes_id_fkey",
        "alter table notes add foreign key (id) references clean.sales on delete no action deferrable",
    )
    project.passes("--force")
    assert pg.rows("select * from notes") == [(1,)]
    project.configure(monitor=False)
    for note in (["a", "b"], [3, 4]):  # a column is added, and then retyped
        project.source({"id": [1, 2], "x": [1.0, 2.0], "note": note})
        project.passes()
        assert pg.rows("select note from clean.sales join notes using (id)") == [(note[0],)]
    pg.execute("alter table clean.sales alter note set not null")
    project.source({"id": [1, 2], "x": [1.0, 2.0], "note": ["c", "d"]})
    project.passes()
    assert pg.rows("select note from clean.sales join notes using (id)") == [("c",)]
    project.source({"id": [1, 2], "x": [1.0, 2.0], "note": [5, 6]})
    assert "Drop that key, run again" in project.refuses()


def test_a_copy_that_comes_out_different_is_not_switched_to(project, pg):
    project.passes()
    pg.execute(
        "create function skip() returns trigger language plpgsql as 'begin return null; end'",
        "create trigger t before insert on clean.sales for row when (new.id = 7) execute function skip()",
    )
    assert "39 rows, not 40" in project.refuses("--force", status=3)
    assert pg.rows("select count(*) from clean.sales") == [(40,)]


COMMON = {
    "decimal(12, 2)": "1234567890.12",
    "decimal(38, 10)": "-1234567890123456789012345678.0123456789",
    "smallint": "-3",
    "bigint": "9007199254740993",
    "real": "0.1",
    "double precision": "NaN",
    "timestamp": "2024-02-29 23:59:59.123456",
    "timestamptz": "2024-02-29 23:59:59.123456+02",
    "date": "0044-03-15",
    "time": "23:59:59.5",
    "timetz": "10:00:00+02",
    "interval": "14 months 3 days 00:00:01.5",
    "uuid": "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11",
    "json": '{"b": 1,  "a": [null]}',
    "bytea": r"\x00",
    "boolean": "true",
    "varchar(5)": "Größe",
    "mood": "glad",
}
OWN = {
    "duck": {
        "hugeint": "-170141183460469231731687303715884105727",
        "ubigint": "18446744073709551615",
        "timestamp_ns": "2024-01-01 00:00:00.123456789",
        "timestamp_s": "2024-01-01 00:00:01",
        "integer[]": "[1, NULL]",
        "integer[2]": "[1, 2]",
        "uuid[]": "[a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11]",
        'struct("a b" hugeint, m mood)': "{a b: 1, m: sad}",
        "map(text, int)": "{k=1}",
        "bit": "0101",
    },
    "pg": {
        "numeric": "0.1234567890123456789012345678901234567890123456789",
        "numeric(6, 2)": "NaN",
        "timestamp(3)": "infinity",
        "jsonb": '{"a": 1.10}',
        "integer[]": "{1,NULL}",
        "text[]": '{{"a,b",""},{NULL,"NULL"}}',
        "numeric[]": "{1.50,NaN}",
        "uuid[]": "{a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11}",
        "char(4)": "ab",
        "inet": "10.0.0.0/8",
        "int4range": "[1,5)",
        "money": "1.25",
    },
}


@pytest.mark.parametrize("kind", ["duck", "pg"])
def test_types_survive_the_round_trip(project, request, kind):
    database, cases = request.getfixturevalue(kind), COMMON | OWN[kind]
    columns = ", ".join(f"cast('{text}' as {name}) as c{i}" for i, (name, text) in enumerate(cases.items()))
    database.execute(
        "create type mood as enum ('sad', 'glad')",
        f"create table sales as select 1 as x, {columns}",
        "insert into sales (x) values (2)",
    )
    project.configure(source={"url": database.settings["url"], "table": "sales"})
    project.passes()
    project.passes("--force")
    shown = ", ".join(f"pg_typeof(c{i})::text, c{i}::text" for i in range(len(cases)))
    values = f"select {shown} from {{}} order by x"
    assert database.rows(values.format("clean.sales")) == database.rows(values.format("sales"))
    described = (
        "select data_type, character_maximum_length, numeric_precision, numeric_scale, datetime_precision "
        "from information_schema.columns where table_name = 'sales' and table_schema {} 'clean' "
        "order by ordinal_position"
    )
    assert database.rows(described.format("=")) == database.rows(described.format("<>"))


def test_arrow_types_and_awkward_names_arrive_whole(project, database):
    moment, written = datetime(2024, 2, 29, 1, 2, 3, 4), "2024-02-29 01:02:03.000004"
    cases = {
        'a"b; --': (pa.uint64(), 2**64 - 1, "18446744073709551615"),
        "Größe (cm)": (pa.decimal128(5, 2), Decimal("1.50"), "1.50"),
        "order": (pa.decimal256(45, 1), Decimal("9" * 44 + ".5"), "9" * 44 + ".5"),
        "$1 ? %s {}": (pa.timestamp("ns"), moment, written),
        "zoned": (pa.timestamp("us", "Asia/Tokyo"), moment.replace(tzinfo=UTC), f"{written}+00"),
        "day": (pa.date64(), date(2024, 2, 29), "2024-02-29"),
        "clock": (pa.time32("ms"), time(1, 2, 3), "01:02:03"),
        "span": (pa.duration("s"), timedelta(seconds=61), "00:01:01"),
        "half": (pa.float16(), 1.5, "1.5"),
        "coded": (pa.dictionary(pa.int8(), pa.string()), "it's \\", "it's \\"),
        "nothing": (pa.null(), None, None),
    }
    project.source({"x": [1.0]} | {name: pa.array([value], kind) for name, (kind, value, _) in cases.items()})
    project.configure(publish=database.settings | {"table": 'clean."it\'s a.b"'})
    project.passes()
    project.passes("--force")
    shown = ", ".join('"{}"::text'.format(name.replace('"', '""')) for name in cases)
    assert database.rows(f'select {shown} from clean."it\'s a.b"') == [tuple(c[2] for c in cases.values())]


def test_nested_values_become_arrays_and_json_in_postgresql(project, pg):
    project.source({"x": [1.0, 2.0], "tags": [["a", None], None], "who": [{"ids": [[1], []]}, None]})
    project.passes()
    found = pg.rows("select tags, who -> 'ids' ->> 0, who is null from clean.sales order by x")
    assert found == [(["a", None], "[1]", False), (None, None, True)]


@pytest.mark.parametrize(
    ("kind", "columns", "cause"),
    [
        ("pg", {"at": pa.array([1], pa.timestamp("ns"))}, "column 'at'"),
        ("pg", {"n" * 64: [1]}, "63 bytes"),
        ("duck", {"kg": [1], "KG": [2]}, "differ only in case"),
    ],
)
def test_what_the_database_would_silently_change_is_refused(project, request, kind, columns, cause):
    request.getfixturevalue(kind)
    project.source({"x": [1.0]} | columns)
    assert cause in project.refuses()


@pytest.mark.parametrize("dialect", ["duckdb", "postgresql"])
def test_a_recorded_type_that_is_no_type_stays_out_of_the_sql(project, database, dialect):
    metadata = {TYPE_KEY: "text) as note, 7 as extra, cast(1 as int", DIALECT_KEY: dialect}
    schema = pa.schema([("x", pa.float64()), pa.field("note", pa.string(), metadata=metadata)])
    pq.write_table(pa.table([[1.0], ["a"]], schema=schema), project.folder / "sales.parquet")
    project.passes()
    assert database.rows("select * from clean.sales") == [(1, "a")]


def test_an_ordinary_user_needs_only_a_schema_of_their_own(project, pg):
    pg.execute(
        "create role cleaner login password 'plain-user'",
        "create schema clean authorization cleaner",
        "create table sales as select 1.5 as x",
        "grant usage on schema public to cleaner",
        "grant select on sales to cleaner",
    )
    url = replace(pg.server, user="cleaner", password="plain-user").url
    project.configure(source={"url": url, "table": "sales"}, publish=pg.settings | {"url": url})
    project.passes()
    project.passes("--force")
    assert pg.rows("select x::text from clean.sales") == [("1.5",)]
