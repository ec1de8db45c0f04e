"""A publish that breaks off leaves the old table whole, says why once, and is made good by the next run."""

import errno
import itertools
import random
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from farout.publish.databases import postgresql
from farout.store.record import Record

STATE = "select min(version), max(version), count(*) from clean.sales"
KILLS = 2


@contextmanager
def killer(*command):
    arguments = [sys.executable, Path(__file__).with_name("killer.py"), *command]
    with subprocess.Popen(arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:

        def run(fatal_line):
            print(fatal_line, file=process.stdin, flush=True)
            return [int(word) for word in process.stdout.readline().split()]

        yield run


@pytest.mark.parametrize(
    "kind", ["parquet", *(pytest.param(k, marks=pytest.mark.slow) for k in ("duck", "pg"))]
)
def test_a_killed_process(request, project, kind):
    target = request.getfixturevalue(kind)
    project.configure(publish=target.settings | {"flags": True})
    project.passes()
    with killer("run", "--direct", "--force") as run:
        lines, status = run(-1)
        assert status == 0
        # Most lines only prepare, so half of the kills fall in the last third, around the switch.
        choose = random.Random(0).sample
        points = choose(range(1, lines), KILLS // 2) + choose(range(lines * 2 // 3, lines), KILLS // 2)
        for version, point in enumerate(points, 1):
            project.source(version=version)
            assert run(point) == [-signal.SIGKILL]
            assert target.rows(STATE) in ([(version - 1, version - 1, 40)], [(version, version, 40)])
            assert project.run()["exit"] == 0
            assert target.rows(STATE) == [(version, version, 40)]
    assert not [path for path in project.folder.rglob(".*") if path.suffix in (".staged", ".new")]
    assert project.cli("verify")[0] == 0


def test_a_connection_lost_before_any_statement_that_writes(project, pg, monkeypatch):
    project.passes()
    project.source(version=1)
    project.passes()
    cut = (
        "select pg_terminate_backend(pid, 5000) from pg_stat_activity "
        "where datname = current_database() and pid <> pg_backend_pid()"
    )
    countdown = [0]

    def cutting(method):
        def wrapped(*arguments, **keywords):
            countdown[0] -= 1
            if countdown[0] == 0:
                pg.rows(cut)
            return method(*arguments, **keywords)

        return wrapped

    for name in ("execute", "load"):
        monkeypatch.setattr(postgresql._Session, name, cutting(getattr(postgresql._Session, name)))
    for point in itertools.count(1):
        countdown[0] = point
        status, _, err = project.cli("rollback", "sales")
        if countdown[0] > 0:
            break
        assert status == 3 and "out of reach" in err and err.count("\n") == 1, err
        assert pg.rows(STATE) == [(1, 1, 40)]
    assert point > 10 and status == 0 and pg.rows(STATE) == [(0, 0, 40)]


def test_a_publish_that_died_before_its_entry_can_be_rolled_back(project, target, monkeypatch):
    first = project.passes()
    project.source(version=1)
    append = Record.append

    def failing(record, kind, *arguments, **fields):
        if kind == "publish":
            raise OSError(errno.EIO, "Input/output error")
        return append(record, kind, *arguments, **fields)

    with monkeypatch.context() as patch:
        patch.setattr(Record, "append", failing)
        second = project.run()["run_id"]
    assert target.rows(STATE) == [(1, 1, 40)]
    assert project.cli("rollback", "sales")[0] == 0
    assert target.rows(STATE) == [(0, 0, 40)]
    assert [entry["run_id"] for entry in project.entries("publish", "rollback")] == [first, second, first]


def holding(project, secret):
    """The files under the output folder that hold a secret."""
    files = filter(Path.is_file, (project.folder / "farout-runs").rglob("*"))
    return [path for path in files if secret.encode() in path.read_bytes()]


@pytest.mark.parametrize("url", ["{url}", "${{TARGET}}"])
def test_a_password_appears_nowhere_on_success_or_failure(project, pg, monkeypatch, url):
    right, wrong = pg.server.password, "n0t@the/pa55"
    for password in (right, right, wrong):
        monkeypatch.setenv("TARGET", whole := pg.server.url.replace(right, password))
        project.configure(publish=pg.settings | {"url": url.format(url=whole), "runs": True})
        status, out, err = project.cli("run", "--direct", "--force")
        assert status == (0 if password == right else 2)
        said = out + err + "".join(project.cli("rollback", "sales")[1:])
        assert "pa55" not in said + str(pg.rows("select * from clean.sales_runs"))
        assert not holding(project, "pa55")
    assert "Check the user and the password" in project.refuses()


def test_a_locked_duckdb_file(project, duck):
    project.passes()
    project.source(version=1)
    hold = f"import duckdb; held = duckdb.connect({str(duck.path)!r}, read_only=True); print(); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-uc", hold], **pipes) as reader:
        reader.stdout.readline()
        assert "warehouse.duckdb is locked" in project.refuses(status=3)
        assert duck.rows(STATE) == [(0, 0, 40)]
        reader.communicate(b"\n")
    project.passes()
    assert duck.rows(STATE) == [(1, 1, 40)]


def test_a_table_that_another_writer_keeps_locked(project, pg, monkeypatch):
    project.passes()
    monkeypatch.setattr(postgresql, "LOCK_TIMEOUT", "50ms")
    with pg.server.connect(autocommit=False) as writer, writer.cursor() as cursor:
        cursor.execute("update clean.sales set x = 0")
        assert "is locked" in project.refuses("--force", status=3)


def test_a_full_disk_under_a_file(project, parquet, monkeypatch):
    project.passes()
    project.source(version=1)

    def full(path):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr("farout.publish.parquet.sync", full)
        assert "The disk is full" in project.refuses(status=3)
    assert parquet.rows(STATE) == [(0, 0, 40)] and list(parquet.path.parent.iterdir()) == [parquet.path]
    project.passes()
    assert parquet.rows(STATE) == [(1, 1, 40)]


def test_a_full_disk_under_postgresql(project, pg):
    project.passes()
    pg.execute(
        "create function fill() returns trigger language plpgsql as 'begin raise disk_full; end'",
        "create trigger filling after insert on clean.sales execute function fill()",
    )
    project.source(version=1)
    assert "The disk is full" in project.refuses(status=3)
    assert pg.rows(STATE) == [(0, 0, 40)]
