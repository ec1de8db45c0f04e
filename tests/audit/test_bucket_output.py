"""`output` in a bucket. Each command runs as on a new machine, with nothing on its disk."""

import itertools
import json
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from uuid import uuid4

import pyarrow.parquet as pq
import pytest

from farout.errors import FaroutError, InputError
from farout.store.remote import lease, mirror
from farout.store.remote.objects import Objects
from farout.store.staging import locked

JUDGED = {"group_by": "store", "columns": ["x"], "method": "iqr"}
DECIDED = ("--reviewer", "a", "--reason", "b")


def published():
    return pq.read_table("clean.parquet")["x"].to_pylist()


def test_a_table_is_cleaned_reviewed_audited_rolled_back_and_pruned(project, bucket, sales, monkeypatch):
    project.configure(key="id", group_by="store", treat="cap", baseline="first", publish="clean.parquet")
    project.write(sales)
    first, url = project.run(), bucket.bucket.url()
    assert first["url"] == f"{url}/sales/{first['run_id']}"
    assert project.run()["status"] == "skipped"
    project.text("review", "sales", "--key", 104, "--correct", 14, *DECIDED)
    second = project.run()
    assert published()[4] == 14
    assert first["run_id"] in project.json("show", "sales")["manifest"]["baseline"]["description"]
    project.text("rollback", "sales")
    assert published()[4] != 14
    third = project.run("--force")
    project.text("pin", first["run_id"])
    for _ in range(2):
        project.run("--force")
    pruned = project.json("prune", "--older-than", "0.001s")["tables"][0]["pruned"]
    assert second["run_id"] in pruned
    assert not set(pruned) & set(bucket.folders("sales"))
    assert first["run_id"].encode() in bucket.read("index.html").content
    assert not Path("farout-runs").exists()

    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    assert third["run_id"] in project.text("runs", url)
    assert project.json("verify", url, "--head", second["head"])["runs"] == len(bucket.folders("sales"))
    assert project.json("verify", first["url"])["runs"] == 1
    assert "1400" in project.text("explain", first["url"], "--key", 104).replace(",", "")
    assert "passed" in project.text("show", "sales", "--output", url)
    project.text("diff", first["run_id"], "sales", "--output", url)
    project.text("replay", "sales", "--output", url)
    project.text("restore", "sales", "source.parquet", "--output", url)
    assert pq.read_table("source.parquet").to_pydict() == sales

    Path("farout.yaml").write_text(
        json.dumps({"tables": {"t": {"source": "source.parquet", "baseline": first["url"]} | JUDGED}})
    )
    assert project.run()["flags"] == first["flags"]

    bucket.download("", bucket.files(""), Path("copy"))  # which is an output folder like any other
    project.text("verify", "copy")


def test_a_late_partition_is_cleaned_without_downloading_the_others(project, bucket, sales):
    def write(store, rows, **columns):
        project.write(
            {name: values[rows] for name, values in (sales | columns).items()}, f"in/{store}.parquet"
        )

    unjudged = {"monitor": False, "gates": {"max_flagged": 40}}  # the second store is ten times the first
    project.configure(source="in", partition_by="store", publish="clean.parquet", **unjudged)
    write("a", slice(20))
    project.run()
    write("b", slice(20, 40))
    project.run()
    assert bucket.files(".cache") == ["sales.json"]
    write("b", slice(20, 40), x=[*sales["x"][:-1], 101.5])
    second = project.run()
    assert (second["rows"]["source"], len(published()), published()[-1]) == (20, 40, 101.5)
    oldest = min(Path(second["path"]).parent.iterdir())
    assert not list(oldest.glob("treated*"))


def test_verify_reads_the_bucket_and_a_run_that_expired_is_made_again(project, bucket, sales, cli):
    project.configure()
    project.write(sales)
    run = f"sales/{project.run()['run_id']}"
    bucket.write(f"{run}/flagged.parquet", b"edited")
    bucket.write("sales/stray/manifest.json", b"{}")
    status, out, _ = cli("verify")  # on the machine that still has the true files
    assert (status, "flagged.parquet was edited" in out, "stray: was added" in out) == (1, True, True)
    bucket.delete(run)
    assert "the run folder is missing" in project.text("verify", status=1)
    assert project.run()["status"] == "passed"


def test_machines_that_append_at_once_keep_one_chain(project, bucket):
    records = [project.new_machine() for _ in range(4)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: records[n % 4].append("pin", "t", run_id=str(n), pinned=True), range(16)))
    assert sorted(int(entry["run_id"]) for entry in records[0].entries()) == list(range(16))
    assert project.json("verify", bucket.bucket.url())["entries"] == 16


def test_a_write_whose_answer_is_lost_is_made_once(project, bucket, monkeypatch):
    record, swap = project.new_machine(), Objects.swap
    answers = itertools.cycle([False, True])
    monkeypatch.setattr(
        Objects, "swap", lambda *given: ((done := swap(*given)) and next(answers) and done) or None
    )
    with locked(record.output, "t"):
        for number in range(3):
            record.append("pin", "t", run_id=str(number), pinned=True)
    assert [entry["run_id"] for entry in record.entries()] == ["0", "1", "2"]


def test_a_server_that_ignores_conditions_is_refused(project, bucket, monkeypatch):
    monkeypatch.setattr(
        Objects, "swap", lambda self, name, content, _: self.write(name, content) or {"e_tag": ""}
    )
    with pytest.raises(InputError, match="ignores conditional"), locked(project.new_machine().output, "t"):
        pass


@pytest.fixture
def short_leases(monkeypatch):
    monkeypatch.setattr(lease, "LEASE_SECONDS", 1.5)
    monkeypatch.setattr(lease, "_POLL_SECONDS", 0.1)


def test_a_live_holder_keeps_its_table_and_a_stalled_one_records_nothing(
    project, bucket, short_leases, monkeypatch
):
    slow, other, taken = project.new_machine(), project.new_machine(), threading.Event()

    def take():
        with locked(other.output, "t"):
            taken.set()

    with ThreadPoolExecutor(1) as pool, locked(slow.output, "t"):
        waiting = pool.submit(take)
        assert not taken.wait(3.5)
        with slow.mirror._leases["t"]._writing:  # as when the process is suspended
            waiting.result(60)
        with pytest.raises(FaroutError, match="another took over"):
            slow.append("pin", "t", run_id="1", pinned=True)
    assert not other.entries()


KILLED_AFTER_UPLOAD = """
import os, signal
from farout.cli.main import main
from farout.store.record import Record
Record.append = lambda *_, **__: os.kill(os.getpid(), signal.SIGKILL)
main(["run", "--direct"])
"""


@pytest.mark.slow
def test_two_runs_wait_out_a_killed_one_and_then_take_turns(project, bucket, sales):
    project.configure(publish="clean.parquet")
    project.write(sales)
    project.new_machine()
    assert subprocess.run([sys.executable, "-c", KILLED_AFTER_UPLOAD]).returncode == -signal.SIGKILL
    [killed] = bucket.folders("sales")
    assert "no folder of runs at s3://" in project.refusal("runs")
    run = (
        "from farout.store.remote import lease; from farout.cli.main import main; "
        "lease.LEASE_SECONDS, lease._POLL_SECONDS = 4, 0.2; raise SystemExit(main(['run', '--direct']))"
    )
    workers = [
        subprocess.Popen([sys.executable, "-c", run], env=os.environ | {"FAROUT_HOME": f"worker-{number}"})
        for number in range(2)
    ]
    assert [worker.wait() for worker in workers] == [0, 0]
    runs = project.json("runs", "--all")["runs"]
    assert [run["status"] for run in runs] == ["skipped", "passed", "failed"]
    assert (runs[2]["run_id"], bucket.folders("sales")) == (killed, [runs[1]["run_id"]])
    assert not bucket.files(".staging-sales")
    project.text("verify")


def test_options_reach_the_bucket_and_hold_no_secret(project, s3, sales, monkeypatch, tmp_path):
    monkeypatch.setenv("FAROUT_HOME", str(tmp_path / "home"))
    project.write(sales)
    config = {"output": f"s3://{s3.bucket}/{uuid4().hex}", "tables": {"sales": {"source": "sales.parquet"}}}
    Path("farout.yaml").write_text(json.dumps(config | {"output_options": s3.options}))
    assert "${VAR}" in project.refusal("run", "--direct")
    monkeypatch.setenv("KEY", s3.secret_key)
    Path("farout.yaml").write_text(
        json.dumps(config | {"output_options": s3.options | {"secret_key": "${KEY}"}})
    )
    assert project.run()["run_id"] in project.text("runs")
    files = [path for path in Path("home").rglob("*") if path.is_file()]
    assert not any(s3.secret_key.encode() in path.read_bytes() for path in files)


def test_a_long_record_moves_into_parts_that_are_uploaded_once(project, bucket, monkeypatch, cli):
    monkeypatch.setattr(mirror, "PART_BYTES", 1000)
    records, url = [project.new_machine() for _ in range(3)], bucket.bucket.url()
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda n: records[n % 3].append("pin", "t", run_id=str(n), pinned=True), range(15)))
    parts = sorted(f"record.parts/{name}" for name in bucket.files("record.parts"))
    stored = [bucket.read(name).content for name in (*parts, "record.jsonl")]
    assert (len(parts), max(map(len, stored)) < 1400) == (3, True)
    for record in (*records, project.new_machine()):
        assert list(record.lines()) == b"".join(stored).splitlines()
        assert record.size() == sum(map(len, stored))
    bucket.download("", bucket.files(""), Path("copy"))
    assert [json.loads(cli("verify", place, "--json")[1])["entries"] for place in (url, "copy")] == [15, 15]
    bucket.write(parts[1], stored[1].replace(b"true", b"null", 1))
    assert "was edited" in cli("verify", url)[1]  # on a machine that has the true part
    bucket.delete("record.parts", [parts[0].partition("/")[2]])
    with pytest.raises(FaroutError, match="lost its earlier entries"):
        project.new_machine().entries()
