"""The target is checked against the record, and keeps what its users added to it."""

import shutil

import pytest

from farout.publish import publisher
from farout.publish.databases.base import DatabaseTarget

DAYS = "select day, count(*) from clean.sales group by 1 order by 1"


def write(project, days, **more):
    ids = range(20 * days)
    columns = {"id": ids, "day": [i // 20 for i in ids], "x": [10.0 + i % 5 for i in ids]}
    project.source(columns | {name: [value] * len(ids) for name, value in more.items()})


def test_missing_and_extra_rows_are_repaired_and_reported(project, database):
    project.configure(partition_by="day", key="id")
    write(project, 2)
    project.passes()
    database.execute("delete from clean.sales where id < 5", "insert into clean.sales values (99, 7, 1)")
    (notice,) = project.run()["notices"]
    assert "partition 0 had 15 rows for the record's 20; partition 7 had 1" in notice
    assert (database.rows(DAYS), project.run()["status"]) == ([(0, 20), (1, 20)], "skipped")
    database.execute("truncate clean.sales")
    write(project, 3)
    assert "Repaired clean.sales" in project.cli("run", "--direct")[1]
    assert database.rows(DAYS) == [(0, 20), (1, 20), (2, 20)]
    assert project.cli("rollback", "sales")[0] == 0
    assert database.rows(DAYS) == [(0, 20), (1, 20)]


def test_a_large_postgresql_target_is_counted_only_after_others_have_written(project, pg, monkeypatch):
    counted, count = [], DatabaseTarget.count
    monkeypatch.setattr(publisher, "ALWAYS_COUNTED_ROWS", 0)
    monkeypatch.setattr(DatabaseTarget, "count", lambda *given: counted.append(1) or count(*given))
    project.configure(partition_by="day")
    for days in (1, 2):
        write(project, days)
        project.passes()
    assert (project.run()["status"], counted) == ("skipped", [])
    pg.execute("truncate clean.sales")
    project.passes()
    assert pg.rows(DAYS) == [(0, 20), (1, 20)]


@pytest.mark.parametrize(("kind", "lacking"), [("pg", "partitions"), ("parquet", "reviews"), ("duck", None)])
def test_an_empty_output_folder_does_not_undo_what_the_target_rests_on(request, project, kind, lacking):
    target = request.getfixturevalue(kind)
    project.configure(key="id", partition_by="day" if lacking == "partitions" else None)
    write(project, 2)
    project.passes()
    if lacking == "reviews":
        project.cli("review", "sales", "--key", 5, "--correct", 1.5, "--reviewer", "a", "--reason", "b")
        project.passes()
    shutil.rmtree(project.folder / "farout-runs")
    write(project, 1)
    assert lacking in project.refuses() if lacking else project.passes()
    assert len(target.rows(DAYS)) == (2 if lacking else 1)


def test_columns_that_a_user_added_keep_their_values(project, database):
    project.configure(key="id", monitor=False)
    write(project, 1, old=1)
    project.passes()
    database.execute(
        "alter table clean.sales add note text",
        "alter table clean.sales add seen int default 7",
        "update clean.sales set note = 'checked', seen = 8 where id = 3",
    )
    write(project, 2, new=2)
    project.passes()
    added = "select id, note, seen, new from clean.sales where id in (3, 4, 30) order by id"
    assert database.rows(added) == [(3, "checked", 8, 2), (4, None, 7, 2), (30, None, 7, 2)]
    assert len(database.rows("select * from clean.sales")[0]) == 6
    project.configure()
    assert "'note', which farout did not add, would be lost" in project.refuses()


def test_identity_and_generated_columns_and_replication(project, pg):
    project.configure(key="id")
    pg.execute("create publication everything for all tables")
    try:
        project.passes()
        pg.execute(
            "alter table clean.sales alter id set not null, alter id add generated always as identity",
            "alter table clean.sales add serial int generated always as identity",
            "alter table clean.sales add twice float8 generated always as (2 * x) stored",
        )
        project.source(version=1)
        project.passes()
    finally:
        pg.execute("drop publication everything")
    assert pg.rows("select version, serial, twice from clean.sales where id = 40") == [(1, 40, 1800)]


def test_verify_says_how_the_target_differs(project, database):
    project.configure(partition_by="day")
    write(project, 2, note="a")
    project.passes()

    def problem():
        status, out, _ = project.cli("verify")
        return out if status else None

    assert problem() is None
    database.execute("update clean.sales set note = 'b' where id = 25")
    assert "values that differ from the record, in partition 1." in problem()
    database.execute("delete from clean.sales where id = 5")
    assert "partition 0 had 19 rows" in problem()
    database.remove()
    assert "is missing" in problem()
    project.passes()
    assert problem() is None


def test_prune_takes_the_reports_of_runs_that_still_supply_rows(project, parquet):
    project.configure(partition_by="day", key="id")
    runs = [write(project, days) or project.passes() for days in (1, 2, 3)]
    assert "2 reports of kept runs" in project.cli("prune", "--older-than", "0s")[1]
    assert [path.parent.name for path in project.folder.glob("farout-runs/sales/*/report.html")] == runs[2:]
    parquet.remove()
    project.passes()
    for command in (["verify"], ["replay", runs[0]], ["show", runs[0]], ["explain", "sales", "--key", 3]):
        assert project.cli(*command)[0] == 0
