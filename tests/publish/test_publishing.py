"""What holds for every kind of target."""

import json
import shutil

import pyarrow as pa
import pytest

import farout
from farout.errors import InputError

VERSION = "select min(version), max(version), count(*) from clean.sales"


def publish_versions(project, *versions):
    return [project.source(version=version) or project.passes() for version in versions]


def test_the_treated_table_is_published_with_its_flags_quarantine_and_runs(project, target):
    extras = {"flags": True, "quarantine": True, "runs": True}
    project.configure(treat="drop", key="id", group_by="version", publish=target.settings | extras)
    first, second = publish_versions(project, 1, 2)
    assert target.rows("select * from clean.sales order by id") == [(i + 1, 10 + i % 5, 2) for i in range(39)]
    flags = 'select key_id, group_version, "column", value, level, _run_id from clean.sales_flags'
    assert target.rows(flags) == [(40, 2, "x", 900, "extreme", second)]
    assert target.rows("select id, x, _row, _run_id from clean.sales_quarantine") == [(40, 900, 40, second)]
    runs = "select run_id, treated_rows, extremes, published_at is not null from clean.sales_runs order by 1"
    assert target.rows(runs) == [(first, 39, 1, True), (second, 39, 1, True)]


def test_a_blocked_run_publishes_nothing(project, parquet):
    publish_versions(project, 1)
    project.source(version=2)
    project.configure(gates={"max_flagged": 0})
    outcome = project.run()
    assert (outcome["status"], outcome["exit"]) == ("blocked", 1)
    assert parquet.rows(VERSION) == [(1, 1, 40)]


def test_a_run_in_parts_is_published_whole(project, target, small_pieces):
    project.passes()
    assert target.rows("select id from clean.sales") == [(i,) for i in range(1, 41)]


def test_farout_knows_its_own_table_and_notices_when_it_has_gone(project, target):
    assert "sales" in project.run()["published"]
    assert project.run()["status"] == "skipped"
    target.remove()
    project.passes()
    assert target.rows(VERSION) == [(0, 0, 40)]
    project.configure("returns")
    assert "where farout publishes the table 'sales'" in project.refuses()
    project.configure()
    target.remove()
    target.plant("sales")
    assert "was not created by farout" in project.refuses()


def test_what_farout_did_not_create_is_refused_before_the_work_unless_taken_over(project, target):
    target.plant("sales_flags")
    project.configure(publish=target.settings | {"flags": True})
    assert "was not created by farout" in project.refuses()
    assert not (project.folder / "farout-runs" / "sales").exists()
    assert target.rows("select * from clean.sales_flags") == [(7,)]
    project.configure(publish=target.settings | {"flags": True, "take_over": True})
    project.passes()
    assert target.rows("select value from clean.sales_flags") == [(900,)]


def test_columns_follow_the_source(project, target):
    project.configure(monitor=False)
    project.passes()
    project.source({"id": ["a", "b"], "x": [1.0, 2.0], "note": ["new", None]})
    project.passes()
    assert target.rows("select * from clean.sales order by id") == [("a", 1, "new"), ("b", 2, None)]
    assert project.cli("rollback", "sales")[0] == 0
    assert target.rows("select * from clean.sales where id = 40") == [(40, 900, 0)]


def test_rollback_goes_back_one_good_run_at_a_time_and_sticks(project, target):
    project.configure(publish=target.settings | {"runs": True})
    first, second = publish_versions(project, 1, 2)
    project.source({"id": pa.array([], pa.int64()), "x": pa.array([], pa.float64())})
    assert project.run()["status"] == "blocked"
    (third,) = publish_versions(project, 3)
    status, out, _ = project.cli("rollback", "sales")
    assert status == 0 and second in out and target.rows(VERSION) == [(2, 2, 40)]
    assert target.rows("select run_id from clean.sales_runs where rolled_back_at is not null") == [(third,)]
    assert project.ledger().needed_runs == {first, second}
    assert project.run()["status"] == "skipped" and target.rows(VERSION) == [(2, 2, 40)]
    assert json.loads(project.cli("rollback", "sales", "--json")[1])["run_id"] == first
    status, _, err = project.cli("rollback", "sales")
    assert status == 2 and "no earlier publish" in err and target.rows(VERSION) == [(1, 1, 40)]
    project.passes("--force")
    assert target.rows(VERSION) == [(3, 3, 40)]


def test_rollback_to_a_named_run(project, parquet):
    first, _, third = publish_versions(project, 1, 2, 3)
    assert project.cli("rollback", "sales", "--to", third)[0] == 2
    assert (
        project.cli("rollback", "sales", "--config", "farout.yaml", "--to", f"farout-runs/sales/{first}")[0]
        == 0
    )
    assert parquet.rows(VERSION) == [(1, 1, 40)]


def test_rollback_refuses_a_run_that_was_edited_or_removed(project, parquet):
    first, second = publish_versions(project, 1, 2)
    runs = project.folder / "farout-runs" / "sales"
    shutil.copy(runs / second / "treated.parquet", runs / first)
    assert "treated.parquet was edited" in project.cli("rollback", "sales")[2]
    shutil.rmtree(runs / first)
    assert "its folder is gone" in project.cli("rollback", "sales")[2]


def test_rollback_says_when_there_is_nothing_to_undo(project, parquet):
    assert "not been published yet" in project.cli("rollback", "sales")[2]
    project.configure(publish=None)
    assert "`publish`" in project.cli("rollback", "sales")[2]
    assert "Did you mean 'sales'" in project.cli("rollback", "sale")[2]


def test_clean_publishes_only_a_recorded_run(parquet):
    frame = pa.table({"x": [1.0, 2.0, 3.0]})
    with pytest.raises(InputError, match="needs `output`"):
        farout.clean(frame, columns="x", publish=parquet.path)
    farout.clean(frame, columns="x", publish=parquet.path, output="runs")
    assert parquet.rows("select sum(x) from clean.sales") == [(6,)]


def test_a_published_file_keeps_its_permissions_and_its_link(project, parquet):
    project.passes()
    real = parquet.path.rename(project.folder / "real.parquet")
    parquet.path.symlink_to(real)
    real.chmod(0o640)
    publish_versions(project, 2)
    assert parquet.path.is_symlink() and real.stat().st_mode & 0o777 == 0o640
    assert parquet.rows(VERSION) == [(2, 2, 40)]


def test_prune_keeps_what_a_rollback_needs(project, parquet):
    first, *kept = publish_versions(project, 1, 2, 3)
    assert project.cli("prune", "--older-than", "0s")[0] == 0
    assert sorted(path.name for path in (project.folder / "farout-runs" / "sales").iterdir()) == kept
    assert project.cli("rollback", "sales")[0] == 0 and parquet.rows(VERSION) == [(2, 2, 40)]
    assert f"Run {first} cannot be published" in project.cli("rollback", "sales")[2]
    assert project.cli("verify")[0] == 0
