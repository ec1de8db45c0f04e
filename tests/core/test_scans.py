"""How often a run decodes each column of its source."""

import json
from collections import Counter
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import farout
from benchmarks.speed import scripts


def decodes_of_a_run(cli, monkeypatch, row_groups):
    """Count how often each column of the first row group is decoded."""
    scripts.make(Path(), 120_000, 20)  # large enough for the sensitivity analysis to sample it
    pq.write_table(pq.read_table("sales.parquet"), "sales.parquet", row_group_size=120_000 // row_groups)
    monkeypatch.setattr("farout.engine.snapshot.PIECE_ROWS", 60_000)
    decodes, read = Counter(), pq.ParquetFile.read_row_groups

    def counting(reader, row_groups, columns=None, **keys):
        if "latency" in reader.schema_arrow.names and 0 in row_groups:
            decodes.update(columns)
        return read(reader, row_groups, columns, **keys)

    monkeypatch.setattr(pq.ParquetFile, "read_row_groups", counting)
    status, out, _ = cli("run", "--direct", "--json")
    assert (status, json.loads(out)["runs"][0]["status"]) == (0, "passed")
    return decodes


def test_a_table_of_one_piece_is_decoded_once(cli, monkeypatch):
    assert decodes_of_a_run(cli, monkeypatch, 1) == Counter(["id", "ts", *scripts.KEYS, *scripts.MEASURES])


def test_a_run_shares_its_passes(cli, monkeypatch):
    decodes = decodes_of_a_run(cli, monkeypatch, 2)
    passes = {
        "validate": ["os", "store", "revenue", "minutes", "latency"],
        "fit": scripts.MEASURES,
        "apply": ["id", "ts", *scripts.KEYS, *scripts.MEASURES],
        "profile": scripts.MEASURES,
        "residuals and the sensitivity sample": scripts.MEASURES,
        "report, for the few pieces with the worst flags": ["id", "ts", *scripts.MEASURES],
    }
    assert decodes == Counter(column for columns in passes.values() for column in columns)


@pytest.mark.parametrize("method", ["iqr", "hampel"])
def test_a_wide_table_is_not_opened_once_for_each_column(method, tmp_path, monkeypatch):
    random = np.random.default_rng(0)
    table = pa.table({"t": np.arange(60)} | {f"x{i}": random.standard_t(2, 60) for i in range(160)})
    pq.write_table(table, tmp_path / "t.parquet", row_group_size=30)
    monkeypatch.setattr("farout.engine.snapshot.PIECE_ROWS", 30)
    reads, read = [], pq.ParquetFile.read_row_groups
    monkeypatch.setattr(pq.ParquetFile, "read_row_groups", lambda *a, **k: reads.append(1) or read(*a, **k))
    keys = {"method": method, "order_by": "t"}
    flagged = farout.clean(tmp_path / "t.parquet", columns=table.column_names[1:], **keys).flagged
    assert 0 < len(reads) < 2 * 50
    alone = farout.clean(table.select(["t", "x159"]), columns=["x159"], **keys).flagged
    assert flagged[flagged["column"] == "x159"]["row"].tolist() == alone["row"].tolist() != []
