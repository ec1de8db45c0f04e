import hashlib
import json
import shutil
from pathlib import Path

import pytest

from farout.store.record import Record


@pytest.fixture
def two_runs(project, sales):
    project.write(sales)
    project.configure(group_by="store")
    return project.run(), project.run("--force")


def test_the_chain_can_be_checked_without_farout(project, two_runs):
    previous = "0" * 64
    for line, run in zip((project.output / "record.jsonl").read_bytes().splitlines(), two_runs, strict=True):
        entry, folder = json.loads(line), Path(run["path"])
        assert entry["previous"] == previous
        previous = hashlib.sha256(line[: line.rindex(b',"hash":"')]).hexdigest()
        assert entry["hash"] == previous == run["head"]
        assert entry["manifest"] == hashlib.sha256((folder / "manifest.json").read_bytes()).hexdigest()
        files = [path for path in folder.rglob("*") if path.is_file() and path.name != "manifest.json"]
        hashes = {p.relative_to(folder).as_posix(): hashlib.sha256(p.read_bytes()).hexdigest() for p in files}
        assert project.read(run, "manifest.json")["files"] == hashes
    verified = {
        "ok": True,
        "problems": [],
        "notes": [],
        "entries": 2,
        "runs": 2,
        "targets": 0,
        "head": previous,
    }
    assert project.json("verify") == verified


def _lines(change):
    def tamper(old, new):
        path = old.parent.parent / "record.jsonl"
        path.write_text("".join(change(path.read_text().splitlines(keepends=True))))

    return tamper


def _rehash(old, new):
    (old / "profile.json").write_text("{}")
    manifest = json.loads((old / "manifest.json").read_text())
    manifest["files"]["profile.json"] = hashlib.sha256(b"{}").hexdigest()
    (old / "manifest.json").write_text(json.dumps(manifest))


def _swap(old, new):
    aside = old.rename(old.with_name("aside"))
    new.rename(old)
    aside.rename(new)


@pytest.mark.parametrize(
    ("tamper", "finding"),
    [
        (lambda old, new: (old / "treated.parquet").write_bytes(b"x"), "treated.parquet was edited"),
        (lambda old, new: (old / "inputs/model.json").unlink(), "inputs/model.json is missing"),
        (lambda old, new: (old / "inputs/.note").touch(), "inputs/.note was added"),
        (lambda old, new: (old / "manifest.json").unlink(), "manifest.json is missing"),
        (_rehash, "manifest.json was edited"),
        (_swap, "manifest.json was edited"),
        (lambda old, new: shutil.rmtree(new), "the run folder is missing"),
        (lambda old, new: shutil.rmtree(new.parent), "the run folder is missing"),
        (lambda old, new: shutil.copytree(old, old.with_name("extra")), "sales/extra: was added"),
        (lambda old, new: (old.parent.parent / "record.jsonl").unlink(), "the record does not have it"),
        (_lines(lambda lines: lines[::-1]), "line 1: breaks the chain"),
        (_lines(lambda lines: lines[1:]), "line 1: breaks the chain"),
        (_lines(lambda lines: lines[:1]), "the record does not have it"),
        (_lines(lambda lines: [lines[0].replace("manual", "robot"), lines[1]]), "line 1: was edited"),
        (_lines(lambda lines: [lines[0].replace("run_id", "run"), lines[1]]), "line 1: was edited"),
        (_lines(lambda lines: [lines[0], "nonsense\n", lines[1]]), "line 2: is not an entry"),
    ],
)
def test_verify_finds_tampering(project, two_runs, tamper, finding):
    tamper(*(Path(run["path"]) for run in two_runs))
    assert finding in project.text("verify", project.output, status=1)


def test_a_kept_head_shows_that_the_end_was_cut_off(project, two_runs):
    old, new = (Path(run["path"]) for run in two_runs)
    _lines(lambda lines: lines[:1])(old, new)
    shutil.rmtree(new)
    assert project.json("verify", "--head", two_runs[0]["head"])["ok"]
    assert "cut short" in project.text("verify", "--head", two_runs[1]["head"], status=1)


@pytest.mark.parametrize("tail", [b'\n{"kind":"run","tab', b""])
def test_a_half_written_line_is_dropped_and_a_whole_one_kept(project, two_runs, tail):
    record = Record(project.output)
    record.path.write_bytes(record.path.read_bytes().rstrip() + tail)
    assert project.json("verify")["entries"] == 2
    record.append("notification", "sales", text="x" * 100_000)
    record.append("notification", "sales")
    assert project.json("verify")["entries"] == 4


def test_a_failed_run_is_recorded_and_leaves_no_folder(project, sales):
    project.write(sales)
    project.configure(columns=["y"])
    run = project.run(status=2)
    shown = project.json("show", run["run_id"])
    assert (shown["status"], shown["error"], shown["hash"]) == ("failed", run["error"], run["head"])
    assert list(shown["config"]["columns"]) == ["y"]
    assert {path.name for path in project.output.iterdir()} == {".locks", "record.jsonl", "index.html"}
    assert "has no folder" in project.refusal("replay", "sales")
    project.configure()
    passed = project.run()
    Path("sales.parquet").unlink()
    project.run(status=2)
    assert project.json("show", "sales")["status"] == "failed"
    assert project.json("explain", "sales", "--row", 1)["run_id"] == passed["run_id"]
    assert project.json("verify")["ok"]


def test_no_password_is_recorded(project):
    project.configure(source={"url": "nosuch://me:hunter2secret@127.0.0.1/db", "table": "t"})
    project.run(status=2)
    assert not any(b"hunter2" in path.read_bytes() for path in project.output.rglob("*") if path.is_file())


def test_runs_are_named_by_id_start_table_or_folder(project, two_runs, tmp_path, monkeypatch):
    old, new = two_runs
    assert [run["run_id"] for run in project.json("runs")["runs"]] == [new["run_id"], old["run_id"]]
    for name in (new["run_id"], new["run_id"][:-1], "sales", new["path"]):
        assert project.json("show", name)["manifest"]["run_id"] == new["run_id"]
    assert "2 runs start with" in project.refusal("show", "2")
    assert "Did you mean 'sales'" in project.refusal("runs", "--table", "sale")
    copy = shutil.copytree(old["path"], tmp_path / "mail" / "from" / "copy")
    monkeypatch.chdir(copy.parent)
    assert old["run_id"] in project.text("show", "copy")
    assert "No record" in project.text("verify", "copy")
    assert "--output" in project.refusal("runs")
    assert old["run_id"] in project.text("runs", project.output)


def test_the_list_and_the_index_can_be_rebuilt_from_the_folders(project, two_runs):
    page = (project.output / "index.html").read_text()
    assert all(f"sales/{run['run_id']}/report.html" in page for run in two_runs)
    for name in ("record.jsonl", "index.html"):
        (project.output / name).unlink()
    assert project.json("runs")["total"] == 2
    assert Path(project.json("index")["path"]).read_text() == page


def test_prune_keeps_what_is_needed_and_the_record_still_verifies(project, sales):
    project.write(sales)
    project.configure(publish={"path": "clean.parquet"})
    runs = [project.run("--force")["run_id"] for _ in range(5)]
    project.configure(baseline=runs[1], retention="1 day")
    runs += [project.run("--force")["run_id"] for _ in range(2)]
    project.text("pin", runs[0], "--reason", "year end")
    assert project.json("prune")["tables"][0]["pruned"] == []
    planned = project.json("prune", "--older-than", "0s", "--dry-run")["tables"]
    assert len(list((project.output / "sales").iterdir())) == 7
    assert project.json("prune", "--older-than", "0s")["tables"] == planned
    assert planned[0]["pruned"] == [runs[2], runs[5]]
    assert len(list((project.output / "sales").iterdir())) == project.json("verify")["runs"] == 5
    assert project.json("show", runs[2])["pruned"]
    assert "pruned" in project.refusal("explain", runs[2], "--row", 1)
    project.text("pin", runs[0], "--remove")
    assert project.json("prune", "--older-than", "0s")["tables"][0]["pruned"] == [runs[0]]
