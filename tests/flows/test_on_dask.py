"""A scheduler and two worker processes on loopback."""

import os
import signal
from contextlib import suppress
from functools import partial
from pathlib import Path

import cloudpickle
import duckdb
import pyarrow.parquet as pq
import pytest

import farout
from benchmarks.speed.flow import dask_cluster
from farout.engine import snapshot
from farout.engine.outputs import Outputs
from farout.engine.workspace import PerPiece
from farout.errors import InputError
from farout.pipeline.request import RunRequest
from farout.pipeline.steps import apply
from farout.store import files
from farout.store.record import Record
from tests.flows.support import write_config, write_sales
from tests.monitor.feed import KEYS, feed, in_cents

pytestmark = pytest.mark.slow
SETTINGS = {
    "group_by": "os",
    "method": "auto",
    "treat": {"extreme": "median"},
    "models": "revenue ~ id",
    "key": "id",
    "contract": {
        "columns": {"id": {"unique": True}, "revenue": {"dtype": "float64", "checks": {"greater_than": 0}}}
    },
}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with dask_cluster(tmp_path_factory.mktemp("dask")) as address:
        yield address


def note_reading(monkeypatch):
    """Return a list that gets the kind of each thing that this process reads."""
    opened = []

    def note(owner, name, label):
        real = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *given: opened.append(label(*given)) or real(*given))

    note(snapshot.Snapshot, "read", lambda *_: "rows")
    note(PerPiece, "__getitem__", lambda *_: "stored")
    note(files, "sha256", lambda path: "table" if path.stem in ("treated", "flagged") else "small file")
    return opened


def test_workers_alone_read_the_rows_and_give_one_machines_results_even_if_one_is_killed(
    server, cluster, client, cli, tmp_path, small_pieces, monkeypatch
):
    client.run(lambda rows: setattr(snapshot, "PIECE_ROWS", rows), snapshot.PIECE_ROWS)
    config = write_config(tmp_path, spread=SETTINGS)
    write_sales(tmp_path / "sales.parquet", rows=400)
    (alone,) = RunRequest(str(config), output=str(tmp_path / "alone")).run_directly()

    def dying_once(write, marker, *arguments):
        written, part = write(*arguments), arguments[-1]
        if part == 1 and not Path(marker).exists():
            Path(marker).write_text(str(os.getpid()))
            os.kill(os.getpid(), signal.SIGKILL)
        return written

    def write_part(*arguments):
        from farout.pipeline.steps.apply import _write_part

        return _write_part(*arguments)

    monkeypatch.setattr(apply, "_write_part", partial(dying_once, write_part, str(tmp_path / "killed")))
    opened = note_reading(monkeypatch)
    (spread,) = farout.flows.clean_tables(config, dask=cluster)

    assert set(opened) == {"small file"}
    assert "revenue" in (spread.path / "report.html").read_text()
    assert cli("verify", tmp_path / "farout-runs")[0] == 0
    assert int((tmp_path / "killed").read_text()) != os.getpid()
    assert spread.rows == alone.rows == {"source": 400, "treated": 399, "quarantined": 1}
    assert spread.flags["extreme"] == 1
    for name in ("flagged", "treated", "changes", "quarantine", "fences"):
        assert Outputs(spread.path).read(name) == Outputs(alone.path).read(name), name
    assert (spread.path / "regression.json").read_text() == (alone.path / "regression.json").read_text()
    tasks = server.tasks(Record(tmp_path / "farout-runs").entries("spread", "run")[0]["flow_run_id"])
    assert {task["state_name"] for task in tasks} == {"Completed"}
    assert {"fit spread", "apply spread"} <= {t["name"].split(":")[0] for t in tasks if "pieces" in t["name"]}


def test_nights_of_a_series_with_a_hold_and_a_review_end_as_on_one_machine(server, cluster, cli, tmp_path):
    table = KEYS | {"key": "id", "method": "auto", "treat": {"extreme": "blank"}, "publish": "clean.parquet"}
    table |= {"partition_by": {"column": "time", "every": "day"}, "baseline": {"last": "7 days"}}
    who, published = ("--reviewer", "Ann", "--reason", "checked"), []
    for way in ("alone", "spread"):
        (folder := tmp_path / way).mkdir()
        config = write_config(folder, orders=table | {"source": "orders.parquet"})
        for days in (8, 10):
            feed(days, {8: in_cents}, rows=40).to_parquet(folder / "orders.parquet")
            with suppress(farout.flows.TablesNotCleaned):
                if way == "alone":
                    RunRequest(str(config)).run_directly()
                else:
                    farout.flows.clean_tables(config, dask=cluster)
            review = ("--key", days // 10, "--column", "price", "--correct", 1.5)
            assert cli("review", "orders", *review, "--config", config, *who)[0] == 0
        assert cli("approve", "orders", "--partition", "2024-01-09", "--config", config, *who)[0] == 0
        published.append(pq.read_table(folder / "clean.parquet").sort_by("id"))
    assert published[0] == published[1]
    assert (published[1]["price"][0].as_py(), len(published[1])) == (1.5, len(feed(10, rows=40)))


def test_an_error_on_a_worker_keeps_its_message_and_status(server, cluster, cli, tmp_path, monkeypatch):
    def refuse(*arguments):
        raise InputError("This piece cannot be used.")

    monkeypatch.setattr(apply, "flag_piece", refuse)
    write_config(tmp_path, refused={})
    status, _, err = cli("run", "--dask", cluster)
    assert status == 2
    assert "farout: refused: This piece cannot be used." in err


@pytest.fixture
def client(cluster):
    from distributed import Client

    with Client(cluster, set_as_default=False) as client:
        yield client


@pytest.fixture
def submitted(monkeypatch):
    """Each task as it goes to the scheduler."""
    from distributed import Client

    sent, submit = [], Client.submit

    def recording(client, *arguments, **keys):
        sent.append(cloudpickle.dumps((arguments, keys)))
        return submit(client, *arguments, **keys)

    monkeypatch.setattr(Client, "submit", recording)
    return sent


def test_only_workers_open_the_source_and_the_target(server, cluster, client, submitted, tmp_path):
    write_sales(tmp_path / "sales.parquet")
    duckdb.sql(f"copy '{tmp_path}/sales.parquet' to '{tmp_path}/sales.csv'")
    client.run(lambda: os.environ.update(WORKERS_ONLY=str(tmp_path)))
    keys = {"source": "${WORKERS_ONLY}/sales.csv", "publish": "${WORKERS_ONLY}/clean.parquet"}
    config = write_config(tmp_path, far=keys)

    (first,), (again,) = (farout.flows.clean_tables(config, dask=cluster) for _ in range(2))

    assert (first.status, again.status) == ("passed", "skipped")
    assert pq.read_table(tmp_path / "clean.parquet") == pq.read_table(tmp_path / "sales.parquet")
    assert not any(b"revenue" in task for task in submitted)


def test_workers_look_up_a_secret_block_for_postgresql(server, cluster, submitted, postgres, tmp_path):
    from prefect.blocks.system import Secret

    database = postgres.new_database()
    database.execute("create table sales as select n::float as revenue from generate_series(1, 30) n")
    Secret(value=database.password).save("cluster-password", overwrite=True)
    url = database.url.replace(database.password, "${secret:cluster-password}")
    keys = {"source": {"url": url, "table": "sales"}, "publish": {"url": url, "table": "clean"}}
    farout.flows.clean_tables(write_config(tmp_path, remote=keys), dask=cluster)
    assert database.rows("select count(*), sum(revenue) from clean") == [(30, 465)]
    assert not any(database.password.encode() in task for task in submitted)


def test_no_password_reaches_the_scheduler_or_leaves_a_worker(server, cluster, client, submitted, tmp_path):
    client.run(lambda: os.environ.update(WORKERS_SECRET="known-afar"))
    duckdb.connect(tmp_path / "shop.duckdb").close()
    # DuckDB's error quotes the query.
    source = {"url": str(tmp_path / "shop.duckdb"), "query": 'select "known-afar"'}
    written = "written-out"
    source["options"] = {"password": written, "token": "${WORKERS_SECRET}"}
    with pytest.raises(farout.flows.TablesNotCleaned) as raised:
        farout.flows.clean_tables(source="shop", settings={"source": source}, output=tmp_path, dask=cluster)
    assert "${WORKERS_SECRET}" in str(raised.value)
    assert "known-afar" not in str(raised.value)
    assert raised.value.exit_status == 2
    assert submitted
    assert not any(written.encode() in task for task in submitted)


def test_a_worker_with_another_folder_of_that_name_is_refused(tmp_path):
    from farout.flows.cluster import _lack

    needs = farout.__version__, ""
    assert _lack(str(tmp_path), {str(tmp_path): tmp_path.stat().st_ino}, *needs) is None
    assert "does not share" in _lack(str(tmp_path), {str(tmp_path): tmp_path.parent.stat().st_ino}, *needs)
