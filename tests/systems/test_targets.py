"""What is particular to each kind of target."""

from datetime import UTC, datetime, time, timedelta
from decimal import Decimal
from uuid import UUID

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import Field

from tests.systems import adapters

ODD = pa.table(
    {
        "x": [1.5],
        "big": pa.array([2**64 - 1], pa.uint64()),
        "small": pa.array([-3], pa.int8()),
        "single": pa.array([0.1], pa.float32()),
        "coded": pa.array(["a"]).dictionary_encode(),
        "zoned": pa.array([datetime(2024, 1, 1, tzinfo=UTC)], pa.timestamp("ns", "Asia/Tokyo")),
        "clock": [time(1, 2, 3)],
        "wait": [timedelta(seconds=2)],
        "bytes": [b"\xff\0'"],
        "nested": [{"tags": ["a"]}],
        "nothing": [None],
    }
)


@pytest.mark.parametrize("system", ["delta-local", "iceberg-local", "mariadb", "snowflake"], indirect=True)
def test_types_that_a_target_lacks_keep_their_values(system, project):
    pq.write_table(ODD, project.folder / "sales.parquet")
    project.configure(publish=system.target("clean"))
    project.passes()
    [row], [own] = system.rows("clean"), ODD.to_pylist()
    assert [row[name] for name in ("big", "small", "coded", "bytes", "nothing")] == [
        2**64 - 1,
        -3,
        "a",
        b"\xff\0'",
        None,
    ]
    assert pa.scalar(row["single"], pa.float32()).as_py() == own["single"]
    assert (row["zoned"].replace(tzinfo=UTC), row["wait"]) == (own["zoned"], 2_000_000)
    assert "1:02:03" in str(row["clock"])
    assert row["nested"] in (own["nested"], '{"tags":["a"]}')
    assert project.cli("verify")[0] == 0


@pytest.mark.parametrize(
    ("system", "values", "message"),
    [
        ("delta-local", pa.array([1], pa.timestamp("ns")), "cannot hold every value"),
        ("iceberg-local", pa.array([1], pa.timestamp("ns")), "cannot hold every value"),
        ("mariadb", pa.array([float("inf")]), "NaN or infinity"),
    ],
    indirect=["system"],
)
def test_a_value_that_a_target_cannot_hold_is_refused(system, project, values, message):
    project.source({"x": [1.5], "odd": values})
    project.configure(monitor=False, publish=system.target("clean"))
    assert message in project.refuses()
    project.source()
    project.passes()
    assert len(system.rows("clean")) == 40


@pytest.mark.parametrize("kind", ["delta", "iceberg"])
def test_a_lake_target_keeps_out_of_other_folders(project, kind):
    (project.folder / "mine").mkdir()
    (project.folder / "mine/notes.md").touch()
    project.configure(publish={"path": "mine", "format": kind, "take_over": True})
    assert "holds other files" in project.refuses()
    project.configure(source=".", publish={"path": "clean", "format": kind})
    assert "never writes to its source" in project.refuses()


def test_a_delta_publish_is_one_commit_that_leaves_other_partitions_files(project, tmp_path):
    system = adapters.Delta(tmp_path)
    project.configure(partition_by="day", publish=system.target("clean"))
    files = []
    for days in (2, 3):
        project.source(
            {"day": [n // 20 for n in range(20 * days)], "x": [n % 5 + 0.5 for n in range(20 * days)]}
        )
        project.passes()
        files.append(set(system.open("clean").file_uris()))
    assert (system.open("clean").version(), files[0] < files[1]) == (1, True)
    system.open("clean").optimize.compact()
    system.open("clean").delete("day = 0")
    assert project.run()["exit"] == 0
    assert len(system.rows("clean")) == 60


def test_mysql_keeps_types_indexes_and_views(project, mariadb):
    mariadb.execute(
        "create table raw (id int unsigned, x decimal(6, 2), code varchar(8), at timestamp(3) null)",
        "insert into raw select seq, 10 + seq % 5, 'a', '2024-01-01 09:00:00' from seq_1_to_40",
    )
    project.configure(
        source={"url": mariadb.url, "table": "raw"},
        monitor=False,
        publish={"url": mariadb.url, "table": "clean"},
    )
    project.passes()
    assert [row[:2] for row in mariadb.execute("describe clean")] == [
        row[:2] for row in mariadb.execute("describe raw")
    ]
    mariadb.execute(
        "create index by_code on clean (code)", "create view v as select x, at from clean where id = 1"
    )
    for change in ("update raw set x = 12.5 where id = 1", "alter table raw add more int"):
        mariadb.execute(change)
        project.passes()
        assert mariadb.execute("select * from v") == [(Decimal("12.50"), datetime(2024, 1, 1, 9))]
        assert [row[2] for row in mariadb.execute("show index from clean")] == ["by_code"]
    mariadb.execute(
        "create trigger mine before insert on clean for each row set @n = 1", "alter table raw drop more"
    )
    assert "'mine' would be lost" in project.refuses()
    project.configure(
        source={"url": mariadb.url.replace("mysql:", "mariadb:"), "query": "select * from v"},
        publish={"url": mariadb.url, "table": f"{mariadb.database}.clean"},
    )
    assert "never writes to its source" in project.refuses()


@pytest.mark.parametrize("system", ["delta-s3", "iceberg-s3"], indirect=True)
@pytest.mark.parametrize(("where", "rows"), [(None, 360), ("abs(x) < 4 and day <> 2", 256)])
def test_a_later_run_downloads_only_the_new_files_of_a_lake(system, project, where, rows):
    def publish_days(days):
        project.source(
            {"day": [n // 40 for n in range(40 * days)], "x": [n % 5 + 0.5 for n in range(40 * days)]}
        )
        project.configure("raw", partition_by="day", publish=system.target("raw"))
        project.passes()
        project.configure(
            source=system.source("raw") | {"where": where}, partition_by="day", publish="clean.parquet"
        )

    publish_days(8)
    project.passes()
    old = [
        entry["path"] for page in system.store.list() for entry in page if entry["path"].endswith(".parquet")
    ]
    publish_days(9)
    system.store.delete(old)
    project.passes()
    assert pq.read_metadata(project.folder / "clean.parquet").num_rows == rows


def add_note(system, name, key):
    """Add a column `note`, which has a value where `key` is 3."""
    if isinstance(system, adapters.MariaDB):
        add, quote = f"alter table {name} add", '"' if isinstance(system, adapters.Snowflake) else "`"
        update = f"update {name} set {quote}note{quote} = 'seen' where {quote}{key}{quote} = 3"
        return system.server.execute(f"{add} {quote}note{quote} text", update)
    if isinstance(system, adapters.Delta):
        system.open(name).alter.add_columns(Field("note", "string"))
        return system.open(name).update({"note": "'seen'"}, predicate=f"{key} = 3")
    table = system.catalog.load_table(f"shop.{name}")
    rows = table.scan().to_arrow()
    rows = rows.append_column("note", [["seen" if n == 3 else None for n in rows[key].to_pylist()]])
    table.update_schema().union_by_name(rows.schema).commit()
    return table.overwrite(rows)


@pytest.mark.parametrize("system", ["delta-local", "iceberg-catalog", "mariadb", "snowflake"], indirect=True)
def test_a_column_that_a_user_added_follows_the_key(system, project):
    def load(ids, **more):
        project.source({"id": ids, "day": [n // 20 for n in ids], "x": [n % 5 + 0.5 for n in ids]} | more)

    settings = {"partition_by": "day", "monitor": False, "publish": system.target("clean")}
    project.configure(key="id", **settings)
    load(list(range(1, 40)))
    project.passes()
    add_note(system, "clean", "id")
    for more in ({}, {"more": ["a"] * 45}):  # partitions are replaced, and then the columns
        load(list(range(44, -1, -1)), **more)
        project.passes()
        rows = system.rows("clean")
        assert (len(rows), {row["id"]: row["note"] for row in rows if row["note"]}) == (45, {3: "seen"})
    assert project.cli("verify")[0] == 0
    project.configure(key=[], **settings)
    assert "'note', which farout did not add, would be lost" in project.refuses()


def test_mysql_fills_added_columns_of_new_rows(project, mariadb):
    project.configure(key="id", monitor=False, publish={"url": mariadb.url, "table": "clean"})
    project.source({"id": [1, 2], "x": [1.5, 2.5]})
    project.passes()
    mariadb.execute(
        "alter table clean add state enum('new', 'seen') default 'new', add twice double as (2 * x)",
        "update clean set state = if(id = 1, 'seen', null)",
    )
    for last, more in ((3, {}), (4, {"y": [1] * 3})):
        project.source({"id": [1, 2, last], "x": [1.5, 2.5, 3.5]} | more)
        project.passes()
        rows = mariadb.execute("select state, twice from clean order by id")
        assert rows == [("seen", 3), (None, 5), ("new", 7)]


@pytest.mark.parametrize("system", ["iceberg-local"], indirect=True)
def test_iceberg_keeps_a_uuid_and_replaces_partitions_of_a_dotted_name(system, project):
    ids = [UUID(int=n) for n in range(60)]
    project.configure(key="id", partition_by="Day.Number", publish=system.target("clean") | {"flags": True})
    for last in (2.5, 3.5):
        x = [*(n % 5 + 0.5 for n in range(59)), last]
        project.source({"id": pa.array(ids, pa.uuid()), "Day.Number": [n // 20 for n in range(60)], "x": x})
        project.passes()
        assert {row["id"]: row["x"] for row in system.rows("clean")} == dict(zip(ids, x, strict=True))


def test_snowflake_alters_its_table_and_never_replaces_it(project, fakesnow):
    project.configure(monitor=False, publish={"url": fakesnow.url, "table": "clean"})
    project.source({"x": [1.5], "gone": [1], "code": [7]})
    project.passes()
    fakesnow.execute("""alter table clean alter column "x" set not null""")  # which a new table would lack
    project.source({"x": [2.5], "code": ["a7"], "tags": [["new"]]})
    project.passes()
    assert adapters.Snowflake(fakesnow).rows("clean") == [{"x": 2.5, "tags": '["new"]', "code": "a7"}]
    assert fakesnow.execute("describe table clean")[0][3] == "N"
    assert project.cli("rollback", "sales")[0] == 0
    assert adapters.Snowflake(fakesnow).rows("clean") == [{"x": 1.5, "gone": 1, "code": 7}]
