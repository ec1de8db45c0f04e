"""A publish changes no table or file but its own, and keeps that one's readers."""

import os
import stat
import struct

import pytest

READS_IT = "the source reads it"
RAW = "select count(*), max(x) from raw"
BODY = "returns setof raw language plpgsql as 'begin return query {}; end'"


@pytest.mark.parametrize(
    ("setup", "query"),
    [
        ([f"create function f() {BODY.format('select * from raw')}"], "select * from f() where id < 9"),
        (
            [
                f"""create function "F f"() {BODY.format("execute ''select * from r'' || ''aw''")}""",
                'create view v as select * from "F f"()',
            ],
            "table v",
        ),
        (
            ["create function g(int) returns float8 language sql as 'select x from raw where id = $1'"],
            "select i as id, case when i > 5 then g(i) else 1 end as x from generate_series(1, 9) i",
        ),
        (["create view v as table raw", "create materialized view m as table v"], "table m"),
        ([], "select length(query_to_xml('table raw', true, true, '')::text) as x"),
    ],
)
def test_a_table_that_the_source_reads_indirectly_is_not_taken_over(project, pg, setup, query):
    pg.execute(
        "create table raw as select i as id, 2.0::float8 * i as x from generate_series(1, 20) i", *setup
    )
    pg.execute("create table old as table raw")
    source, publish = {"url": pg.server.url, "query": query}, pg.settings | {"take_over": True}
    project.configure(source=source, publish=publish | {"table": "raw"})
    assert READS_IT in project.refuses()
    assert pg.rows(RAW) == [(20, 40)]
    project.configure(source=source, publish=publish | {"table": "old"})
    project.passes()


def test_nothing_is_taken_over_behind_a_foreign_table(project, pg):
    server = pg.server
    pg.execute(
        "create table raw as select 40.0::float8 as x",
        "create extension postgres_fdw",
        "create server s foreign data wrapper postgres_fdw "
        f"options (host '127.0.0.1', port '{server.port}', dbname '{server.database}')",
        f"create user mapping for public server s options (user 'farout', password '{server.password}')",
        "create foreign table far (x float8) server s options (table_name 'raw')",
    )
    source = {"url": server.url, "table": "far"}
    project.configure(source=source, publish=pg.settings | {"table": "raw", "take_over": True})
    assert "another connection" in project.refuses()
    project.configure(source=source)
    project.passes()


@pytest.mark.parametrize(
    ("macro", "query"),
    [
        ("m() as table from 'sales.parquet' where id < 9", "from m()"),
        ("m(n) as table from read_parquet(n || 'les.par' || 'quet')", "from m('sa')"),
        ("m() as (select max(x) from 'sales.parquet')", "select m() as x"),
    ],
)
def test_a_file_that_a_macro_reads_is_not_taken_over(project, duck, macro, query):
    before = (project.folder / "sales.parquet").read_bytes()
    duck.execute(f"create macro {macro}")
    source = {"url": "warehouse.duckdb", "query": query}
    project.configure(source=source, publish={"path": "sales.parquet", "take_over": True})
    assert READS_IT in project.refuses()
    assert (project.folder / "sales.parquet").read_bytes() == before


def test_a_table_that_a_macro_reads_is_not_taken_over(project, duck):
    duck.execute("create table raw as select 40.0 as x", "create macro m(n) as table from query_table(n)")
    source = {"url": "warehouse.duckdb", "query": "from m('r' || 'aw')"}
    project.configure(source=source, publish=duck.settings | {"table": "raw", "take_over": True})
    assert READS_IT in project.refuses()


def trigger(statement, kind="trigger", when=""):
    return [
        f"create function f() returns trigger language plpgsql as 'begin {statement}; return null; end'",
        f"create {kind} t after delete on clean.sales {when} execute function f()",
    ]


@pytest.mark.parametrize(
    "tie",
    [
        ["alter table other inherit clean.sales"],
        ["create table between_ () inherits (clean.sales)", "alter table other inherit between_"],
        ["create rule r as on delete to clean.sales do also delete from other"],
        trigger("update other set id = null"),
        trigger("truncate other"),
        trigger("delete from other", "constraint trigger", "deferrable for each row"),
    ],
)
def test_rows_of_another_table_are_never_lost(project, pg, tie):
    project.passes()
    pg.execute("create table other as table clean.sales", *tie)
    assert "would delete" in (message := project.refuses("--force")) or "rows of other" in message
    assert pg.rows("select count(id) from other") == [(40,)]


def test_a_trigger_may_add_rows_to_a_log(project, pg):
    project.passes()
    pg.execute("create table log (n int)", *trigger("insert into log values (1)"))
    project.passes("--force")
    assert pg.rows("table log") == [(1,)]


def test_a_cascade_from_a_partition_of_the_target_is_refused(project, pg):
    pg.execute(
        "create table p (id bigint, x float8, version bigint) partition by range (id)",
        "create table p0 partition of p (primary key (id)) default",
    )
    project.configure(publish=pg.settings | {"table": "p", "take_over": True})
    project.passes()
    pg.execute("create table c (id bigint references p0 on delete cascade)", "insert into c values (1)")
    assert "rows of c" in project.refuses("--force")
    assert pg.rows("table c") == [(1,)]


@pytest.mark.parametrize("mode", [0o640, 0o444])
def test_a_published_file_keeps_its_owner_group_and_mode(project, parquet, mode):
    project.passes()
    owner = (65534, 65533) if os.geteuid() == 0 else (os.geteuid(), [os.getegid(), *os.getgroups()][-1])
    os.chown(parquet.path, *owner)
    parquet.path.chmod(mode)
    project.passes("--force")
    status = parquet.path.stat()
    assert (status.st_uid, status.st_gid, stat.S_IMODE(status.st_mode)) == (*owner, mode)


def test_a_published_file_keeps_its_access_control_list(project, parquet):
    project.passes()
    anyone = 0xFFFFFFFF
    entries = [(1, 6, anyone), (2, 4, 65534), (4, 0, anyone), (16, 4, anyone), (32, 0, anyone)]
    acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHI", *entry) for entry in entries)
    try:
        os.setxattr(parquet.path, "system.posix_acl_access", acl)
    except (AttributeError, OSError):
        pytest.skip("this file system has no access control lists")
    project.passes("--force")
    assert os.getxattr(parquet.path, "system.posix_acl_access") == acl
