"""The copies of a source are no more readable than the source."""

import os
import stat
from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


def modes(*paths):
    return {stat.S_IMODE(path.stat().st_mode) for path in paths}


@pytest.mark.parametrize(
    ("file", "folder", "copies"),
    [(0o644, 0o755, 0o644), (0o640, 0o755, 0o640), (0o600, 0o755, 0o600), (0o644, 0o700, 0o600)],
    ids=oct,
)
def test_copies_follow_the_source(project, sales, file, folder, copies):
    project.configure(source="in/sales.parquet", publish="clean.parquet")
    project.write(sales, "in/sales.parquet")
    Path("in/sales.parquet").chmod(file)
    Path("in").chmod(folder)
    run = Path(project.run()["path"])
    project.text("restore", "sales", "restored.parquet")
    project.text("review", "sales", "--export", "sheet.csv")
    files = [path for path in run.rglob("*") if path.is_file()]
    assert modes(*files, Path("restored.parquet"), Path("sheet.csv"), Path("clean.parquet")) == {copies}
    project.text("review", "sales", "--row", 5, "--accept", "--reviewer", "a", "--reason", "b")
    assert modes(project.output / "record.jsonl") == {0o644 if copies == 0o644 else 0o640}
    project.text("verify")


def test_copies_go_to_the_sources_group_or_to_none(project, sales, monkeypatch):
    groups = {1, *os.getgroups()} if os.geteuid() == 0 else set(os.getgroups())
    if (group := min(groups - {os.getegid()}, default=None)) is None:
        pytest.skip("needs a user who is in two groups")
    project.configure()
    project.write(sales)
    os.chown("sales.parquet", -1, group)
    Path("sales.parquet").chmod(0o640)
    treated = Path(project.run()["path"], "treated.parquet")
    assert (treated.stat().st_gid, modes(treated)) == (group, {0o640})

    def not_a_member(*_):
        raise PermissionError

    monkeypatch.setattr(os, "chown", not_a_member)
    assert modes(Path(project.run("--force")["path"], "treated.parquet")) == {0o600}


def test_a_new_duckdb_target_follows_the_source(project, sales):
    project.configure(publish={"url": "clean.duckdb", "table": "sales"})
    project.write(sales)
    Path("sales.parquet").chmod(0o600)
    project.run()
    assert modes(Path("clean.duckdb")) == {0o600}


def test_a_servers_rows_are_closed_to_other_users(project, postgres):
    project.configure(source={"url": postgres.url, "query": "select 1 x"})
    assert modes(Path(project.run()["path"], "treated.parquet")) == {0o640}
