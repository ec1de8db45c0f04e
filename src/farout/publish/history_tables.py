"""The companion tables that tell of every run, whether it was published or not."""

from __future__ import annotations

from collections.abc import Iterable
from datetime import datetime
from typing import Any

import pyarrow as pa

from farout.publish.target import Patch, Rows, Update
from farout.store.partitions import Partitioning
from farout.store.record import Entry

HISTORY = ("_runs",)
_TEXT, _TIME, _COUNT = pa.string(), pa.timestamp("us", "UTC"), pa.int64()
_SCHEMA = pa.schema(
    {"run_id": _TEXT, "table_name": _TEXT, "started": _TIME, "trigger": _TEXT, "status": _TEXT}
    | dict.fromkeys(("source_rows", "treated_rows", "quarantined_rows", "outliers", "extremes"), _COUNT)
    | {"failed_gates": _TEXT, "published_at": _TIME, "rolled_back_at": _TIME}
)


def runs_update(entries: Iterable[Entry]) -> Update:
    """Return a row for each run that was not skipped. Rows of runs that the record lacks stay."""
    rows, published, undone = [], dict[str, datetime](), dict[str, datetime]()
    for entry in entries:
        time = datetime.fromisoformat(entry["time"])
        if entry["kind"] == "publish":
            suppliers = (entry.get("changes") or entry.get("partitions") or {}).values()
            for run_id in {entry["run_id"], *filter(None, suppliers)}:
                published.setdefault(run_id, time)
        elif entry["kind"] == "rollback":
            undone = {run_id: time for run_id in published if run_id > entry["run_id"]} | undone
        elif entry["kind"] == "run" and "same_as" not in entry:
            rows.append(_row(entry))
    for row in rows:
        row |= {"published_at": published.get(row["run_id"]), "rolled_back_at": undone.get(row["run_id"])}
    table = pa.Table.from_pylist(rows, _SCHEMA)
    every = Rows(_SCHEMA, lambda: iter([table]))
    patch = Patch(every, Partitioning("run_id"), table["run_id"].to_pylist())
    return Update("_runs", lambda: every, lambda mark: patch if mark else None)


def _row(entry: Entry) -> dict[str, Any]:
    started = entry.get("started")
    row = {"run_id": entry["run_id"], "table_name": entry["table"], "trigger": entry.get("trigger")}
    row |= {"started": started and datetime.fromisoformat(started), "status": entry["status"]}
    row |= {f"{name}_rows": count for name, count in entry.get("rows", {}).items()}
    row |= {f"{level}s": count for level, count in entry.get("flags", {}).items()}
    return row | {"failed_gates": ", ".join(entry.get("failed_gates", ())) or None}
