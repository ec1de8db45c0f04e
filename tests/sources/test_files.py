"""Parquet, globs, Hive folders, and fingerprints."""

import json
import os
import subprocess
import sys
from datetime import date, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import farout
from farout.errors import InputError, TransientError
from farout.schemas.sections.source import Source
from farout.sources import parts
from farout.sources.extract import fingerprint
from farout.sources.files import local


@pytest.fixture
def save(tmp_path):
    def write(name, **columns):
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.table(columns), path)

    return write


@pytest.mark.parametrize("source", ["data", "data/", "data/*", "data/*.parquet", "**/?.parquet"])
def test_files_are_read_in_order_of_path(read, save, tmp_path, source):
    for name, x in {"b": 2, "a": 1, "_temporary/c": 9, ".d": 9, "c": 3}.items():
        save(f"data/{name}.parquet", x=[x])
    (tmp_path / "data/_SUCCESS").touch()
    (tmp_path / "data/README.txt").write_text("notes")
    found = read(source)
    assert found["x"] == [1, 2, 3]
    assert len(set(found.snapshot.digests)) == 3


@pytest.mark.parametrize("in_place", [True, False])
def test_hive_folders_become_columns(read, save, monkeypatch, in_place):
    save("t/day=2024-01-02/store=007/n=1/p.parquet", x=[1, 2])
    save("t/day=2024-01-03/store=a%2Fb/n=__HIVE_DEFAULT_PARTITION__/p.parquet", x=[3])
    if not in_place:
        monkeypatch.setattr(parts, "_MANY_FILES", 1)
    found = read("t")
    assert found.table.to_pydict() == {
        "x": [1, 2, 3],
        "day": [date(2024, 1, 2), date(2024, 1, 2), date(2024, 1, 3)],
        "store": ["007", "007", "a/b"],
        "n": [1, 1, None],
    }
    assert found.snapshot.in_place == in_place
    assert found.snapshot.read(found.snapshot.pieces[0], ["store"])["store"][1].as_py() == "007"


def test_a_run_groups_by_a_hive_column(save, tmp_path):
    save("t/shop=a/p.parquet", x=[10, 11, 12, 13, 100])
    save("t/shop=b/p.parquet", x=[98, 99, 100, 101, 102])
    result = farout.clean(tmp_path / "t", group_by="shop", method="iqr", min_group_size=1, treat="drop")
    assert result.flagged["row"].tolist() == [5]
    assert result.treated["shop"].tolist() == ["a"] * 4 + ["b"] * 5


def test_csv_files_join_by_name(read, tmp_path):
    for folder, text in {"y=2023": "a,x\np,1\n", "y=2024": "x;a;z\n2,5;q;7\n"}.items():
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "t.csv").write_text(text)
    found = read("*/*.csv")
    assert found.table.to_pydict() == {"a": ["p", "q"], "x": [1, 2.5], "z": [None, 7], "y": [2023, 2024]}
    assert found.snapshot.details["other_files"]["y=2024/t.csv"]["delimiter"] == ";"


def test_parquet_files_join_by_name_without_loss(read, save):
    save("a.parquet", x=pa.array([1], pa.int32()))
    save("b.parquet", new=["n"], x=[2**53 + 1])
    assert read("*.parquet").table.to_pydict() == {"x": [1, 2**53 + 1], "new": [None, "n"]}
    for misfit in (0.5, "text"):
        save("c.parquet", x=[misfit])
        with pytest.raises(InputError, match="one type"):
            read("*.parquet")


def test_a_glob_leaves_out_earlier_runs(cli, save):
    save("sales/a.parquet", x=[1.0, 2, 3, 4, 5, 60])
    for _ in range(2):
        status, out, _ = cli("run", "**/*.parquet", "--direct", "--json", "--force", "--method", "iqr")
        assert (status, json.loads(out)["runs"][0]["rows"]["source"]) == (0, 6)


@pytest.mark.parametrize(
    ("files", "source", "message"),
    [
        ([], "none.parquet", "no file at"),
        ([], "none/*.csv", "no file at"),
        (["t.parquet"], "t.parquet", "as Parquet"),
        (["t.dat"], "t.dat", "`format`"),
        (["d/a.csv", "d/b.parquet"], "d", "differ in format"),
        (["d/a.parquet", "d/_delta_log/0.json"], "d", "Delta"),
        ([], "https://127.0.0.1/t.csv", "cannot be a https"),
    ],
)
def test_refusals(read, tmp_path, files, source, message):
    for name in files:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("not data")
    with pytest.raises(InputError, match=message):
        read(source)


def test_the_fingerprint_follows_content_and_is_computed_once(read, tmp_path, monkeypatch):
    monkeypatch.setattr(local, "_CHUNK_BYTES", 16)
    monkeypatch.setattr(local, "_READ_BYTES", 8)
    path, source, text = tmp_path / "t.csv", Source(path="t.csv"), "x\n" + "1\n" * 40
    path.write_text(text)
    hashed = local._content_digest.cache_info().misses
    first = fingerprint(source, tmp_path)
    assert read("t.csv").snapshot.fingerprint == first
    assert local._content_digest.cache_info().misses == hashed + 1
    for content, same, modified in ((text, True, 1), (text[:-2] + "2\n", False, 2)):
        path.write_text(content)
        os.utime(path, (modified, modified))
        assert (fingerprint(source, tmp_path) == first) == same


def test_a_file_that_grows_while_it_is_read_is_retried(read, tmp_path, monkeypatch):
    path, digest = tmp_path / "t.csv", local._content_digest
    path.write_text("x\n1\n")
    monkeypatch.setattr(
        local, "_content_digest", lambda *key: (digest(*key), path.write_text("x\n1\n2\n"))[0]
    )
    with pytest.raises(TransientError, match="changed while"):
        read("t.csv")


def test_parquet_needs_no_duckdb(save, tmp_path):
    save("t.parquet", x=[1])
    script = (
        "import sys; from farout.sources.extract import *; import farout.sources.measures;"
        "extract(Source(path='t.parquet'), Path(), (), Workspace()); assert 'duckdb' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


@pytest.mark.parametrize("neighbour", ["a.parquet", "000002_0"])
def test_files_with_no_suffix_are_data(read, save, tmp_path, neighbour):
    for x, name in enumerate(("000000_0", "000001_0_copy_1", neighbour)):
        save(f"t/{name}", x=[x])
    (tmp_path / "t/000003_0").touch()
    (tmp_path / "t/README").write_text("notes")
    save("t/000004_0.lzo", x=[9])
    found = read("t")
    assert (found["x"], found.snapshot.details["skipped_files"]) == ([0, 1, 2], ["000004_0.lzo", "README"])
    assert found.snapshot.notices[0].endswith(": 000004_0.lzo.")


def test_text_with_no_suffix_is_read_as_its_neighbours_are(read, tmp_path):
    (tmp_path / "t").mkdir()
    (tmp_path / "t/000000_0").write_text("x\n1\n")
    with pytest.raises(InputError, match="Set `format`"):
        read("t")
    (tmp_path / "t/a.csv").write_text("x\n2\n")
    assert read("t")["x"] == read("t", format="csv")["x"] == [1, 2]


@pytest.mark.parametrize(
    "times",
    [
        pa.array([datetime(9999, 12, 31, 23, 59, 59, 999_999), datetime(1, 1, 1), None]),
        pa.array([1_700_000_000_123_456_789], pa.timestamp("ns")),
    ],
)
def test_int96_timestamps_keep_their_values(read, tmp_path, times):
    options = {"use_deprecated_int96_timestamps": True, "store_schema": False}
    pq.write_table(pa.table({"at": times}), tmp_path / "t.parquet", **options)
    assert read("t.parquet").table["at"].combine_chunks() == times


def test_sparks_schema_is_not_copied(read, tmp_path):
    key = b"org.apache.spark.sql.parquet.row.metadata"
    footer = {key: json.dumps({"type": "struct", "fields": [{"name": "x", "type": "long"}]}), b"owner": b"me"}
    (tmp_path / "t/day=1").mkdir(parents=True)
    pq.write_table(pa.table({"x": [1]}, metadata=footer), tmp_path / "t/day=1/p.parquet")
    assert read("t").snapshot.schema.metadata == {b"owner": b"me"}


def test_the_record_is_no_part_of_a_folder_of_json_lines(cli, tmp_path):
    (tmp_path / "events.jsonl").write_text("".join(f'{{"x": {n / 2}}}\n' for n in range(20)))
    for wanted in ("Read 20 rows", "skipped"):
        status, out, err = cli("run", ".", "--direct", "--method", "iqr")
        assert (status, wanted in out) == (0, True), out + err
