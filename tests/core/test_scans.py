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


def test_a_run_shares_its_passes(cli, monkeypatch):
    scripts.make(Path(), 120_000, 20)  # large enough for the sensitivity analysis to sample it
    decodes, read = Counter(), pq.ParquetFile.read_row_groups

    def counting(reader, row_groups, columns=None, **keys):
        if "latency" in reader.schema_arrow.names:
            decodes.update(columns)
        return read(reader, row_groups, columns, **keys)

    monkeypatch.setattr(pq.ParquetFile, "read_row_groups", counting)
    status, out, _ = cli("run", "--direct", "--json")
    assert (status, json.loads(out)["runs"][0]["status"]) == (0, "passed")
    passes = {
        "validate": ["os", "store", "revenue", "minutes", "latency"],
        "fit": scripts.MEASURES,
        "apply": ["id", "ts", *scripts.KEYS, *scripts.MEASURES],
        "residuals and the sensitivity sample": scripts.MEASURES,
        "profile": scripts.MEASURES,
        "report, for the few pieces with the worst flags": ["id", "ts", *scripts.MEASURES],
    }
    assert decodes == Counter(column for columns in passes.values() for column in columns)


@pytest.mark.parametrize("method", ["iqr", "hampel"])
def test_a_wide_table_is_not_opened_once_for_each_column(method, tmp_path, monkeypatch):
    random = np.random.default_rng(0)
    table = pa.table({"t": np.arange(60)} | {f"x{i}": random.standard_t(2, 60) for i in range(160)})
    pq.write_table(table, tmp_path / "t.parquet")
    reads, read = [], pq.ParquetFile.read_row_groups
    monkeypatch.setattr(pq.ParquetFile, "read_row_groups", lambda *a, **k: reads.append(1) or read(*a, **k))
    keys = {"method": method, "order_by": "t"}
    flagged = farout.clean(tmp_path / "t.parquet", columns=table.column_names[1:], **keys).flagged
    assert 0 < len(reads) < 50
    alone = farout.clean(table.select(["t", "x159"]), columns=["x159"], **keys).flagged
    assert flagged[flagged["column"] == "x159"]["row"].tolist() == alone["row"].tolist() != []
