"""No database holds a run for good, and Ctrl-C ends the whole command."""

import json
import signal
import socket
import subprocess
import sys
import time

import duckdb
import pytest

from farout.errors import TransientError


def test_a_server_that_never_answers_is_given_up(read, monkeypatch):
    pytest.importorskip("adbc_driver_postgresql")
    monkeypatch.setattr("farout.sources.connection.CONNECT_SECONDS", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(TransientError, match="timed out"):
        read(url=f"postgresql://me@127.0.0.1:{silent.getsockname()[1]}/db", table="t")


def test_a_locked_source_is_given_up(read, postgres, monkeypatch):
    monkeypatch.setattr("farout.sources.connection.LOCK_SECONDS", 0.2)
    server = postgres.new_database()
    server.execute("create table t (x int)")
    with server.connect(autocommit=False) as holder, holder.cursor() as cursor:
        cursor.execute("lock t")
        with pytest.raises(TransientError, match="lock timeout"):
            read(url=server.url, table="t")


def interrupted(folder, source, is_waiting):
    """Press Ctrl-C while the first of two tables is read, and return the exit status."""
    (folder / "b.csv").write_text("x\n1\n2\n")
    tables = {"a": {"source": source}, "b": {"source": "b.csv", "publish": "out.parquet"}}
    (folder / "farout.yaml").write_text(json.dumps({"tables": tables}))
    with subprocess.Popen(
        [sys.executable, "-m", "farout", "run", "--direct"],
        cwd=folder,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            while not is_waiting():
                assert process.poll() is None
                time.sleep(0.1)
            process.send_signal(signal.SIGINT)
            process.wait(25)
        finally:
            process.kill()
    assert not (folder / "out.parquet").exists()
    return process.returncode


def test_ctrl_c_cancels_the_query_and_the_next_table(postgres, tmp_path):
    server = postgres.new_database()
    sleepers = "select 1 from pg_stat_activity where wait_event = 'PgSleep' and datname = current_database()"
    source = {"url": server.url, "query": "select 1 x from pg_sleep(100)"}
    assert interrupted(tmp_path, source, lambda: server.rows(sleepers)) == 130
    assert not server.rows(sleepers)


def test_ctrl_c_ends_the_wait_for_a_connection(tmp_path):
    pytest.importorskip("adbc_driver_postgresql")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        silent.settimeout(120)
        source = {"url": f"postgresql://me@127.0.0.1:{silent.getsockname()[1]}/db", "table": "t"}
        held = []
        assert interrupted(tmp_path, source, lambda: held.append(silent.accept()[0]) or True) == 130
        held[0].close()


def test_ctrl_c_ends_a_duckdb_query(tmp_path):
    duckdb.connect(tmp_path / "w.duckdb").close()
    source = {"url": "w.duckdb", "query": "select sum(sin(range)) x from range(100000000000)"}

    def is_reading():
        return any(tmp_path.glob("farout-runs/.staging-a/*/scratch")) and not time.sleep(1)

    assert interrupted(tmp_path, source, is_reading) == 130
