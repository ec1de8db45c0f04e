"""The index page of an output folder. It can be rebuilt at any time from the record and the run folders."""

from __future__ import annotations

from collections import defaultdict
from pathlib import Path
from typing import Any

from farout.reports.index import render_index
from farout.store.files import INDEX, file_lock
from farout.store.history import runs
from farout.store.loads import read_loads
from farout.store.record import Record

SHOWN_RUNS = 200


def write_index(record: Record) -> Path:
    with file_lock(record.output, ".index"):
        by_table = defaultdict[str, list[dict[str, Any]]](list)
        for run in runs(record, skipped=False):
            by_table[run["table"]].append(run)
        tables = [
            {
                "table": name,
                "total": len(of_table),
                "runs": of_table[:SHOWN_RUNS],
                "loads": read_loads(of_table),
            }
            for name, of_table in sorted(by_table.items())
        ]
        staged = record.output / f".{INDEX}"
        staged.write_text(render_index(tables), encoding="utf-8")
        if record.mirror:
            record.mirror.objects.write(INDEX, staged)
        return staged.replace(record.output / INDEX)
