"""Delta and Iceberg tables as sources."""

import json
import struct
import zlib
from datetime import date, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.manifest import DataFile, DataFileContent, FileFormat
from pyiceberg.table import DataScan, FileScanTask
from pyiceberg.types import DoubleType
from pyroaring import BitMap64

from farout.engine.workspace import Workspace
from farout.errors import InputError
from farout.schemas.sections.source import Source
from farout.sources.extract import extract, fingerprint

ROWS = pa.table(
    {
        "id": range(6),
        "shop": ["a b", "a/%b", None] * 2,
        "at": [datetime(9999, 12, 31)] * 3 + [datetime(2024, 1, 1)] * 3,
        "size": [{"kg": n / 2} for n in range(6)],
    }
)


def by_id(found):
    return found.table.sort_by("id").to_pylist()


def without(*ids):
    return [row for row in ROWS.to_pylist() if row["id"] not in ids]


@pytest.fixture
def catalog_options(tmp_path):
    return {"uri": f"sqlite:///{tmp_path}/catalog.db", "warehouse": f"file://{tmp_path}/warehouse"}


@pytest.fixture
def iceberg(catalog_options):
    catalog = SqlCatalog("lake", **catalog_options)
    catalog.create_namespace("raw")
    table = catalog.create_table("raw.t", ROWS.schema)
    with table.update_spec() as spec:
        spec.add_identity("shop")
    table.append(ROWS)
    return table


@pytest.mark.parametrize("configuration", [{}, {"delta.columnMapping.mode": "name"}])
def test_delta_gives_its_live_rows(read, tmp_path, configuration):
    write_deltalake(tmp_path / "t x", ROWS, partition_by="shop", configuration=configuration)
    before = fingerprint(Source(path="t x"), tmp_path)
    DeltaTable(tmp_path / "t x").delete("id = 1")
    found = read("t x")
    assert by_id(found) == without(1)
    assert found.table.column_names == ROWS.column_names
    assert before != found.snapshot.fingerprint == fingerprint(Source(path="t x"), tmp_path)
    assert found.snapshot.details["version"] == 1


def test_delta_deletion_vectors(read, tmp_path, small_pieces):
    rows = pa.table({"id": range(30)})
    write_deltalake(tmp_path / "t", rows, configuration={"delta.enableDeletionVectors": "true"})
    before, log = read("t").snapshot.digests, tmp_path / "t/_delta_log"
    [add] = [a["add"] for a in map(json.loads, (log / f"{0:020}.json").open()) if "add" in a]
    vector = struct.pack("<i", 1681511377) + BitMap64([0, 8, 20]).serialize()
    framed = b"\1" + struct.pack(">i", len(vector)) + vector + struct.pack(">I", zlib.crc32(vector))
    (path := tmp_path / "t/deleted.bin").write_bytes(framed)
    descriptor = {"storageType": "p", "pathOrInlineDv": path.as_uri(), "offset": 1}
    descriptor |= {"sizeInBytes": len(vector), "cardinality": 3}
    again = add | {"deletionVector": descriptor}
    actions = {"remove": {"path": add["path"], "dataChange": True}}, {"add": again}
    (log / f"{1:020}.json").write_text("\n".join(map(json.dumps, actions)))
    found = read("t")
    assert found["id"] == [n for n in range(30) if n not in (0, 8, 20)]
    assert found.snapshot.digests != before


def test_delta_with_an_added_column_and_a_file_that_has_no_statistics(read, tmp_path):
    write_deltalake(tmp_path / "t", pa.table({"id": [1]}))
    log = tmp_path / f"t/_delta_log/{0:020}.json"
    log.write_text(log.read_text().replace('"stats":', '"ignored":'))
    write_deltalake(tmp_path / "t", pa.table({"id": [2], "x": [0.5]}), mode="append", schema_mode="merge")
    assert by_id(read("t")) == [{"id": 1, "x": None}, {"id": 2, "x": 0.5}]


def test_an_emptied_table_keeps_its_columns(read, tmp_path, iceberg):
    write_deltalake(tmp_path / "t", ROWS, partition_by="shop")
    DeltaTable(tmp_path / "t").delete()
    iceberg.delete()
    for found in (read("t"), read(iceberg.metadata_location)):
        assert (found.table.num_rows, found.table.column_names) == (0, ROWS.column_names)


def test_iceberg_gives_its_live_rows(read, iceberg, catalog_options):
    old = iceberg.metadata_location
    iceberg.delete("id = 1")
    assert by_id(read(old, format="iceberg")) == without()
    by_file, by_name = (
        read(iceberg.metadata_location),
        read(catalog="lake", table="raw.t", options=catalog_options),
    )
    assert by_id(by_file) == by_id(by_name) == without(1)
    assert read(old).snapshot.fingerprint != by_file.snapshot.fingerprint == by_name.snapshot.fingerprint
    with pytest.raises(InputError, match="no Iceberg table"):
        read(catalog="lake", table="raw.other", options=catalog_options)


def test_iceberg_columns_go_by_id_and_not_by_name(read, iceberg):
    with iceberg.update_schema() as schema:
        schema.rename_column("at", "since").delete_column("size")
    with iceberg.update_schema() as schema:
        schema.add_column("size", DoubleType())
    found = read(iceberg.metadata_location).table.sort_by("id")
    assert (found["since"], found["size"].null_count) == (ROWS["at"], 6)


@pytest.mark.parametrize(
    ("where", "ids", "files"),
    [
        ("shop = 'a b' and id % 2 = 1", [3], 1),
        ("ID between 5 and 9", [5], 1),
        ("id > 4.5", [5], 3),
        ("\"at\" < '2020-01-01'", [], 0),
        ("shop is null or id = 0", [0, 2, 5], 3),
    ],
)
def test_where_skips_files_and_no_wanted_row(read, tmp_path, iceberg, where, ids, files):
    write_deltalake(tmp_path / "t", ROWS, partition_by="shop")
    for found in (read("t", where=where), read(iceberg.metadata_location, where=where)):
        assert (sorted(found["id"]), found.snapshot.details["files"]) == (ids, files)


def test_the_files_of_a_lake_are_not_read_as_plain_parquet(read, tmp_path, iceberg):
    write_deltalake(tmp_path / "lake/t", pa.table({"x": [1], "day": [date(2024, 1, 1)]}), partition_by="day")
    (tmp_path / "hudi/.hoodie").mkdir(parents=True)
    (tmp_path / "hudi/.hoodie/hoodie.properties").touch()
    (tmp_path / "hudi/2024").mkdir()
    pq.write_table(ROWS, tmp_path / "hudi/2024/a.parquet")
    inside = ["lake", "lake/t/day=2024-01-01", "lake/t/*/*.parquet", "*/t/*", "warehouse/raw/t/data"]
    for source in (*inside, "hudi", "hudi/2024", "hudi/2024/a.parquet"):
        with pytest.raises(InputError, match="also hold deleted rows"):
            read(source)
    for query in ("from read_parquet('lake/**/*.parquet')", "from parquet_scan('lake/t/*/*')"):
        with pytest.raises(InputError, match="also hold deleted rows"):
            extract(Source(query=query), tmp_path, (), Workspace())
    with pytest.raises(InputError, match="only its catalog knows"):
        read("warehouse/raw/t")


def test_a_lake_on_object_storage_downloads_a_file_only_for_its_rows(tmp_path, s3):
    bucket = s3.place("lakes/lazy")
    for n in (1, 2):
        write_deltalake(
            bucket.url(), pa.table({"x": [n]}), mode="append", storage_options=bucket.storage_options()
        )
    first = DeltaTable(bucket.url(), version=0, storage_options=bucket.storage_options()).file_uris()[0]
    bucket.store.delete(bucket.beside(first).key)
    source = Source(path=bucket.url(), options=s3.options)
    snapshot = extract(source, tmp_path, (), Workspace(tmp_path / "scratch"), in_place=True)
    assert (snapshot.rows, len(snapshot.digests)) == (2, 2)
    values = []
    for piece in snapshot.pieces:
        try:
            values += snapshot.read(piece)["x"].to_pylist()
        except Exception as error:
            values.append("went" in str(error))
    assert sorted(values) == [True, 2]


def test_iceberg_rows_that_a_delete_file_names_are_left_out(read, tmp_path, iceberg, monkeypatch):
    """pyiceberg cannot write a delete file, so one is written here and added to its plan."""
    [task] = iceberg.scan("shop = 'a b'").plan_files()
    pq.write_table(
        pa.table({"file_path": [task.file.file_path], "pos": [0]}), path := tmp_path / "deletes.parquet"
    )
    deletes = DataFile.from_args(
        content=DataFileContent.POSITION_DELETES, file_path=str(path), file_format=FileFormat.PARQUET
    )
    monkeypatch.setattr(DataScan, "plan_files", lambda scan: [FileScanTask(task.file, {deletes})])
    assert read(iceberg.metadata_location)["id"] == [3]


@pytest.mark.parametrize(
    ("condition", "known"),
    [
        ("x + 1 > 2 and lower(name) like 'a%' or NAME in ('b', 'c')", True),
        ("day < current_date - 3", False),
        ("day < today()", False),
        ("day < now()::date", False),
        ("age(day::timestamp) > interval 1 day", False),
        ("random() < 0.5", False),
    ],
)
def test_only_a_condition_that_never_changes_has_a_fingerprint_before_reading(tmp_path, condition, known):
    write_deltalake(
        tmp_path / "t", pa.table({"x": [1, 2], "name": ["a", "d"], "day": [date(2024, 1, 1)] * 2})
    )
    source = Source(path="t", where=condition)
    read = extract(source, tmp_path, (), Workspace())
    assert fingerprint(source, tmp_path) == (read.fingerprint if known else None)
