"""The companion tables that tell of every run, whether it was published or not."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

import pyarrow as pa

from farout.publish.content import RUN
from farout.publish.mark import Mark
from farout.publish.target import Patch, Rows, Update
from farout.schemas.outputs import INCIDENTS
from farout.store.column_types import conform
from farout.store.folder import table_files
from farout.store.ledger import Ledger
from farout.store.partition_rows import read_batches
from farout.store.partitions import Partitioning
from farout.store.record import Entry

HISTORY = ("_runs", "_incidents")
_TEXT, _TIME, _COUNT = pa.string(), pa.timestamp("us", "UTC"), pa.int64()
_SCHEMA = pa.schema(
    {"run_id": _TEXT, "table_name": _TEXT, "started": _TIME, "trigger": _TEXT, "status": _TEXT}
    | dict.fromkeys(("source_rows", "treated_rows", "quarantined_rows", "outliers", "extremes"), _COUNT)
    | {"failed_gates": _TEXT, "published_at": _TIME, "rolled_back_at": _TIME}
)
_INCIDENTS = INCIDENTS.append(pa.field(RUN, _TEXT))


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


def incidents_update(folder: Path, ledger: Ledger) -> Update:
    """Return the incidents of each run that found a new one. Rows of runs that have been pruned stay."""
    finders = [run_id for run_id, entry in ledger.runs.items() if any(entry.get("incidents", {}).values())]
    kept = [run_id for run_id in finders if (folder / run_id).is_dir()]

    def rows(run_ids: list[str]) -> Rows:
        def read() -> Iterator[pa.Table]:
            for run_id in run_ids:
                for table in read_batches(table_files(folder / run_id, "incidents")):
                    yield conform(table.append_column(RUN, pa.repeat(run_id, len(table))), _INCIDENTS)

        return Rows(_INCIDENTS, read)

    def patch(mark: Mark | None) -> Patch | None:
        if mark is None:
            return None
        since = [run_id for run_id in kept if run_id > mark.run_id]
        return Patch(rows(since), Partitioning(RUN), since)

    return Update("_incidents", lambda: rows(kept), patch)


def _row(entry: Entry) -> dict[str, Any]:
    started = entry.get("started")
    row = {"run_id": entry["run_id"], "table_name": entry["table"], "trigger": entry.get("trigger")}
    row |= {"started": started and datetime.fromisoformat(started), "status": entry["status"]}
    row |= {f"{name}_rows": count for name, count in entry.get("rows", {}).items()}
    row |= {f"{level}s": count for level, count in entry.get("flags", {}).items()}
    return row | {"failed_gates": ", ".join(entry.get("failed_gates", ())) or None}
