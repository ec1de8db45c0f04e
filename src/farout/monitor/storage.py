"""Store judged loads in a run's folder, and recall those that a later run needs."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from farout.monitor.history import WINDOW
from farout.monitor.incident import Incident
from farout.monitor.judging import Judged
from farout.monitor.loads import Load, Split
from farout.monitor.summary import COMMON_VALUES, Breakdown, Stat, Summary
from farout.store.ledger import WHOLE, Ledger
from farout.store.partitions import in_order
from farout.store.remote.mirror import fetch

FILE = "inputs/summaries.parquet"
REMEMBERED = 3 * WINDOW // 2
"""The loads before a new one that are recalled: the window, with room for bad loads."""
_VERSION = 1
"""Raise it when a summary's meaning changes. The history then starts anew."""

_BREAKDOWN = pa.struct(
    {"columns": pa.list_(pa.string()), "configured": pa.bool_(), "labels": pa.list_(pa.string())}
    | {"ids": pa.list_(pa.uint64()), "rows": pa.list_(pa.int64()), "stats": pa.list_(pa.float32())}
)
_SCHEMA = pa.schema(
    {"load": pa.string(), "details": pa.string()}
    | dict.fromkeys(("times", "stats", "common"), pa.list_(pa.float64()))
    | {"above": pa.list_(pa.float32()), "breakdowns": pa.list_(_BREAKDOWN)}
)


@dataclass(frozen=True)
class Memory:
    """What earlier runs have stored."""

    loads: list[Judged] = field(default_factory=list)
    split: Split | None = None
    group_by: tuple[str, ...] = ()


def to_keep(judged: Sequence[Judged], known: Sequence[Judged], split: Split) -> list[Judged]:
    """Each load's latest version, after its last good one. A partition stays with the run that cleaned it."""
    latest = {each.label: each for each in (*known, *judged)}
    good = {each.label: each for each in (*known, *judged) if each.is_good}
    labels = {each.label for each in judged}
    if not split.partitioned:
        labels.update(in_order(latest.keys() - labels)[-REMEMBERED:])
    kept = []
    for label in in_order(labels):
        kept += [good[label]] if label in good and not latest[label].is_good else []
        kept.append(latest[label])
    return kept


def save(folder: Path, memory: Memory) -> None:
    """Write the loads, which must be in order. Of a long history, only the last loads keep their groups."""
    assert memory.split
    recent = {*list(dict.fromkeys(each.label for each in memory.loads))[-REMEMBERED:]}
    rows = [_row(each, each.label in recent or memory.split.partitioned) for each in memory.loads]
    about = {"version": _VERSION, "split": asdict(memory.split), "group_by": memory.group_by}
    table = pa.Table.from_pylist(rows, _SCHEMA.with_metadata({"farout": json.dumps(about)}))
    (folder / FILE).parent.mkdir(exist_ok=True)
    options = {"use_dictionary": False, "write_statistics": False, "compression": "zstd"}
    pq.write_table(table, folder / FILE, **options)


def recall_table(table_folder: Path, ledger: Ledger) -> Memory:
    """Return the loads of a table with no partitions. Its latest run has them all.

    Here and for partitions, what was rolled back is forgotten, and so is any approval of it.
    """
    for run_id in reversed(ledger.runs):
        if not ledger.is_undone(run_id) and (stored := _read(table_folder / run_id)):
            return replace(stored.about, loads=stored.loads(WHOLE, ledger))
    return Memory()


def recall_partitions(table_folder: Path, ledger: Ledger, due: Collection[str]) -> Memory:
    """Return the loads of the due partitions, those before each and the newest, from their runs' folders."""
    undone = {*ledger.rolled_back} - ledger.held.keys()
    latest = {label: version for label, version in ledger.latest.items() if label not in undone}
    read = cache(lambda run_id: _read(table_folder / run_id))
    by_run, wanted = defaultdict[str, list[Judged]](list), 1
    for label in reversed(in_order({*latest, *due})):
        loads = []
        if (wanted > 0 or label in due) and label in latest and (stored := read(latest[label].run_id)):
            loads = stored.loads(label, ledger)
            by_run[latest[label].run_id][:0] = loads
        wanted = REMEMBERED if label in due else wanted - max(len({each.label for each in loads}), 1)
    if not by_run:
        return Memory()
    about = {run_id: stored.about for run_id in sorted(by_run) if (stored := read(run_id))}
    newest = about[max(about)]
    return replace(
        newest, loads=[each for r in about if about[r].split == newest.split for each in by_run[r]]
    )


@dataclass(frozen=True)
class _Stored:
    """One run's file, of which only the loads that are asked for are decoded."""

    about: Memory
    table: pa.Table
    rows: Mapping[str, list[int]]
    """By partition."""

    def loads(self, partition: str, ledger: Ledger) -> list[Judged]:
        columns = dict(zip(self.table.column_names, self.table.columns, strict=True))
        rows = self.rows.get(partition, ())
        loads = (_judged({name: column[row] for name, column in columns.items()}) for row in rows)
        return [
            e.with_approval() if e.held and (e.run_id, partition) in ledger.approvals else e for e in loads
        ]


def _read(folder: Path) -> _Stored | None:
    if not (path := fetch(folder, FILE) / FILE).exists():
        return None
    with pq.ParquetFile(path) as file:
        about = json.loads(file.schema_arrow.metadata[b"farout"])
        if about["version"] != _VERSION:
            return None
        table = file.read()
    split, rows = Split(**about["split"]), defaultdict[str, list[int]](list)
    for row, label in enumerate(table["load"].to_pylist()):
        rows[split.partition_of(label)].append(row)
    return _Stored(Memory([], split, tuple(about["group_by"])), table, rows)


def _row(judged: Judged, with_groups: bool) -> dict[str, Any]:
    summary = judged.summary
    details = {name: getattr(judged, name) for name in ("digest", "run_id", "approved", "held", "ranges")}
    details |= {name: [vars(each) for each in getattr(judged, name)] for name in ("incidents", "accepted")}
    details["load"] = asdict(summary.load)
    details["summary"] = {
        n: getattr(summary, n) for n in ("rows", "sampled", "nulls", "unread", "repeats", "extreme")
    }
    breakdowns = [
        vars(each) | {"labels": each.labels.to_pylist(), "stats": each.stats.ravel()}
        for each in summary.breakdowns.values()
        if with_groups
    ]
    return {
        "load": judged.label,
        "details": json.dumps(details | {"measures": summary.measures}, default=datetime.isoformat),
        "times": summary.times,
        **{name: getattr(summary, name).ravel() for name in ("stats", "common", "above")},
        "breakdowns": breakdowns,
    }


def _judged(row: dict[str, Any]) -> Judged:
    details = json.loads(row["details"].as_py())
    load, measures = details["load"], tuple(details["measures"])
    load |= {end: load[end] and datetime.fromisoformat(load[end]) for end in ("start", "end")}
    breakdowns = [
        Breakdown(
            np.asarray(each["ids"].values),
            each["labels"].values,
            np.asarray(each["rows"].values),
            np.asarray(each["stats"].values).reshape(-1, len(measures), Stat.MIN),
            each["configured"].as_py(),
            tuple(each["columns"].as_py()),
        )
        for each in row["breakdowns"].values
    ]
    summary = Summary(
        Load(**load),
        **details["summary"] | {"repeats": tuple(details["summary"]["repeats"])},
        times=np.asarray(row["times"].values) if row["times"].is_valid else None,
        measures=measures,
        stats=np.asarray(row["stats"].values).reshape(-1, len(Stat)),
        common=np.asarray(row["common"].values).reshape(-1, COMMON_VALUES),
        above=np.asarray(row["above"].values).reshape(-1, len(measures)),
        breakdowns={", ".join(each.columns): each for each in breakdowns},
    )
    incidents, accepted = (tuple(Incident(**each) for each in details[n]) for n in ("incidents", "accepted"))
    state = {name: details[name] for name in ("approved", "held", "ranges")}
    return Judged(summary, details["digest"], details["run_id"], incidents, accepted, **state)
