"""Valid but unusual inputs are cleaned, and broken ones get an error that names the cause."""

import io
import os
import sys
from datetime import timedelta
from decimal import Decimal

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import farout
from farout.errors import InputError
from farout.secrets import mask

X = [10.0 + n % 7 for n in range(200)]


@pytest.mark.parametrize("encoding", ["DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"])
def test_parquet_with_delta_encoded_text(read, tmp_path, encoding):
    table = pa.table({"shop": [f"s{n % 5}" for n in range(2000)]})
    pq.write_table(table, tmp_path / "t.parquet", use_dictionary=False, column_encoding=encoding)
    assert read("t.parquet").table.equals(table)


def test_a_damaged_page_names_its_file(read, tmp_path):
    path = tmp_path / "t.parquet"
    pq.write_table(
        pa.table({"x": X}), path, use_dictionary=False, compression="none", write_page_checksum=True
    )
    path.write_bytes(path.read_bytes()[:500] + b"\xff" * 8 + path.read_bytes()[508:])
    with pytest.raises(InputError, match=r"t\.parquet is damaged"):
        read("t.parquet")


def test_parquet_files_may_spell_a_name_differently(read, tmp_path):
    for name, column in (("a", "Revenue"), ("b", "revenue")):
        pq.write_table(pa.table({column: [1]}), tmp_path / f"{name}.parquet")
    found = read("*.parquet")
    assert found.table.to_pydict() == {"Revenue": [1, 1]}
    assert "'revenue' as 'Revenue'" in found.told


@pytest.mark.parametrize("source", ["d", "d/b.csv"])
def test_a_named_pipe_is_refused(read, tmp_path, source):
    (tmp_path / "d").mkdir()
    os.mkfifo(tmp_path / "d/b.csv")
    with pytest.raises(InputError, match="is a pipe"):
        read(source)


@pytest.mark.parametrize("kind", [pa.decimal32(8, 2), pa.decimal64(12, 2)], ids=str)
def test_narrow_decimals_are_treated(kind):
    table = pa.table({"x": pa.array(map(Decimal, [1, 2, 3, 4, 90]), kind)})
    treated = farout.clean(table, columns="x", method="iqr", treat="cap").arrow("treated")
    assert (treated["x"].type, treated["x"][-1].as_py()) == (kind, 7)


def test_types_convert_the_text_of_a_database(read, tmp_path):
    with duckdb.connect(tmp_path / "w.duckdb") as database:
        database.sql(
            "create table t as from (values ('1.5', '007', 1), ('n/a', '1', 2), ('oops', '2', 3)) t(x, y, z)"
        )
    found = read(url="w.duckdb", table="t", types={"X": "number", "z": "text"})
    assert found.table.to_pydict() == {"x": [1.5, None, None], "y": ["007", "1", "2"], "z": ["1", "2", "3"]}
    assert found.rejects == [(3, "x is not a number", "oops")]


@pytest.mark.parametrize(
    "write", [lambda took: took, lambda took: str(took).replace(",", "")], ids=["duration", "text"]
)
def test_durations_are_listed_with_advice_that_works(write):
    table = pa.table({"took": [write(timedelta(seconds=x)) for x in (*X[1:], 9 * 86400)], "x": X})
    advice = farout.clean(table, method="iqr").manifest["left_out"]["took"]
    result = farout.clean(table, method="iqr", derived={"seconds": advice.split("`")[1]})
    assert result.flagged[["column", "value"]].values.tolist() == [["seconds", 9 * 86400]]


@pytest.mark.parametrize("method", ["iqr", "mad", "hampel", "adjusted_boxplot"])
def test_one_value_among_zeros_does_not_pass_as_assessed(method):
    table = pa.table({"t": range(2000), "v": [1e6 * (n == 1500) for n in range(2000)]})
    result = farout.clean(table, columns="v", order_by="t", method=method)
    assert list(result.manifest["columns"]["v"]["not_assessed"].values()) == [2000]


@pytest.mark.parametrize(
    ("rule", "quarantined"),
    [("v < 1000", []), ("v > 0", []), ("n / n < 5", []), ("v is not null", [2]), ("not isnan(v)", [2])],
)
def test_nan_is_missing_in_rules(rule, quarantined):
    table = pa.table({"v": [1, float("nan"), 2], "n": [1, 0, 2]})
    result = farout.clean(table, columns="v", method="iqr", contract={"rules": [rule]})
    assert result.quarantine["_row"].tolist() == quarantined


def test_groups_that_differ_in_spelling_are_pointed_out_and_can_be_joined():
    table = pa.table({"Sales region": ["north", "North ", *["North"] * 198], "x": [900, *X[1:]]})
    [notice] = farout.clean(table, group_by="Sales region", method="iqr").manifest["notices"]
    assert "'North', 'North ', 'north' are separate groups" in notice
    result = farout.clean(table, group_by=notice.split("`")[1], method="iqr")
    assert (result.flagged["row"].tolist(), result.manifest["notices"]) == ([1], [])
    assert result.arrow("treated").equals(table)


def test_accents_that_are_stored_in_two_ways_can_be_joined():
    table = pa.table({"g": ["Zoe\u0308", *["Zoë"] * 199], "x": X})
    [notice] = farout.clean(table, group_by="g", method="iqr").manifest["notices"]
    assert len(farout.clean(table, group_by=notice.split("`")[1], method="iqr").fences) == 1


def test_a_terminal_that_cannot_encode_a_name(cli, tmp_path, monkeypatch):
    pq.write_table(pa.table({"Umsatz €": X}), tmp_path / "t.parquet")
    monkeypatch.setattr(
        sys, "stdout", terminal := io.TextIOWrapper(io.BytesIO(), "ascii", write_through=True)
    )
    assert cli("run", "t.parquet", "--direct", "--method", "iqr")[0] == 0
    assert b"Umsatz \\u20ac" in terminal.buffer.getvalue()


def test_a_long_setting_is_masked_in_one_pass():
    """This took minutes when each :// began a new search for an @."""
    assert mask(["://a:" * 200_000 + " db://me:secret@host"]) == ["://a:" * 200_000 + " db://me:***@host"]
