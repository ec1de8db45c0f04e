"""SQL over files, and `where`."""

from datetime import date

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake

from farout.errors import InputError
from farout.schemas.sections.source import Source
from farout.sources.extract import files_state


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    """Two small tables, while the working folder holds a decoy of one."""
    pq.write_table(pa.table({"id": [3, 1, 2], "shop": ["b", "a", "a"]}), tmp_path / "orders.parquet")
    (tmp_path / "shöps.csv").write_text("shop;rent\na;1,5\nb;2,25\n")
    (tmp_path / "elsewhere").mkdir()
    pq.write_table(pa.table({"id": [99], "shop": ["a"]}), tmp_path / "elsewhere/orders.parquet")
    monkeypatch.chdir(tmp_path / "elsewhere")


@pytest.mark.parametrize(
    "query",
    [
        "select id, rent from 'shöps.csv' s join 'orders.parquet' on orders.shop = s.shop;",
        "select id, rent from 'shöps.csv' join read_parquet(['ord*.parquet']) using (shop)",
        "select id, rent from read_parquet('orders.parquet') natural join \"shöps.csv\" -- why",
        "with o as (from orders.parquet) select id, rent from o a natural join o natural join 'shöps.csv'",
    ],
)
def test_a_query_joins_files_beside_the_config(read, query):
    assert read(query=query, key=["id"]).table.to_pydict() == {"id": [1, 2, 3], "rent": [1.5, 1.5, 2.25]}
    assert read(query=query, where="rent > 2")["id"] == [3]


def test_a_query_reads_a_lake_and_a_bucket(read, tmp_path, s3):
    write_deltalake(tmp_path / "lake", pa.table({"shop": ["a", "b"]}))
    DeltaTable(tmp_path / "lake").delete("shop = 'a'")
    bucket = s3.place("query/orders.parquet")
    bucket.store.put(bucket.key, tmp_path / "orders.parquet")
    query = f"select id from lake join '{bucket.url()}' using (shop)"
    assert read(query=query, options=s3.options)["id"] == [3]


def test_a_querys_files_can_be_watched(tmp_path):
    source = Source(query="from 'shöps.csv' join read_parquet('orders.parquet') using (shop)")
    before = files_state(source, tmp_path)
    pq.write_table(pa.table({"id": [1], "shop": ["a"]}), tmp_path / "orders.parquet")
    assert files_state(source, tmp_path) != before


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("copy (select 1) to 'made.csv'", "one SELECT"),
        ("select 1; select 2", "one SELECT"),
        ("selec 1 from", "Cannot parse"),
        ("select nothing from 'orders.parquet'", "nothing"),
        ("from 'none.csv'", "no file at"),
        ("from delta_scan('t')", "Write: from 't'"),
        ("from read_parquet('s3://b/t.parquet')", "from 's3://b/t.parquet'"),
        ("from 'stray.csv'", "row 21 of stray.csv"),
    ],
)
def test_query_refusals(read, tmp_path, query, message):
    (tmp_path / "stray.csv").write_text("id,x\n" + "1,2.5\n" * 20 + "1,2,3,4\n")
    with pytest.raises(InputError, match=message):
        read(query=query)


def test_where_keeps_the_order_and_the_rows_that_did_not_parse(read_text, small_pieces):
    lines = [f"{n},{'lost' if n == 15 else n / 2}" for n in range(30, 0, -1)]
    found = read_text("\n".join(["n,x", *lines]), where="X > 13 or x < 1")
    assert found["n"] == [30, 29, 28, 27, 15, 1]
    assert [row for row, *_ in found.rejects] == [5]


def test_where_does_not_open_the_partitions_that_it_rules_out(read, tmp_path):
    for day in ("2024-01-01", "2024-01-02"):
        (tmp_path / f"t/day={day}").mkdir(parents=True)
    (tmp_path / "t/day=2024-01-01/p.parquet").write_text("broken")
    pq.write_table(pa.table({"x": [1, 2]}), tmp_path / "t/day=2024-01-02/p.parquet")
    found = read("t", where="day > '2024-01-01' and x > 1")
    assert found.table.to_pydict() == {"x": [2], "day": [date(2024, 1, 2)]}


def test_the_fingerprint_follows_the_rows_that_where_picks(read):
    assert len({read("orders.parquet", where=f"id > {n}").snapshot.fingerprint for n in (0, 1, 2)}) == 3


@pytest.mark.parametrize("where", ["weight > 1", "id >", "id > avg(id) over ()"])
def test_a_wrong_where_is_refused(read, where):
    with pytest.raises(InputError, match="Cannot evaluate"):
        read("orders.parquet", where=where)
