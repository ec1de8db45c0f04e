"""How often a run decodes each column of its source."""

import json
from collections import Counter
from pathlib import Path

import pyarrow.parquet as pq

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
        "residuals": [scripts.RESPONSE, *scripts.REGRESSORS],
        "profile": scripts.MEASURES,
        "sensitivity": scripts.MEASURES,
    }
    assert decodes == Counter(column for columns in passes.values() for column in columns)
