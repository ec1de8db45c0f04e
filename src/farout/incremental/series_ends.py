"""Find out whether a run has treated the last values of a series, before their later neighbours have come.

A real step looks like a spike until the next values arrive. So that partition is cleaned once more, with
the next one.
"""

from __future__ import annotations

from functools import partial

import numpy as np
import pyarrow as pa

from farout.cleaning.cleaned import Cleaned
from farout.engine.snapshot import Piece
from farout.incremental.scope import Scope
from farout.methods.ordered.base import OrderedMethod
from farout.stats.arrays import Bools, Floats, Ints
from farout.stats.floats import as_time
from farout.stats.types import is_numeric
from farout.store.partitions import NULL, Partitioning, in_order


def unsettled_partition(scope: Scope, cleaned: Cleaned) -> str | None:
    """Return the table's newest partition, if the run has treated the end of a series in it."""
    data, needed = cleaned.data, _later_values_needed(cleaned)
    treats = cleaned.dropped or any(cleaned.columns[name]["changed"] for name in needed)
    if not (scope.partitions and scope.by.column and data.order_by and needed and treats):
        return None
    kind, labels = data.schema.field(data.order_by).type, {*scope.partitions.accepted, *scope.due} - {NULL}
    if not (labels and _is_ordinal(kind)) or (newest := in_order(labels)[-1]) not in scope.contents:
        return None
    pieces = data.work.map(partial(_series_rows, scope.by, cleaned, newest, needed), data.snapshot.pieces)
    group, time, needs = map(np.concatenate, zip(*pieces, strict=True))
    if not len(group):
        return None
    order = np.lexsort((-time, group))
    group, time = group[order], time[order]
    # Rows of one time, such as each store's for a day, are no later than one another.
    distinct = np.cumsum(np.append(True, (np.diff(group) != 0) | (np.diff(time) != 0)))
    later_times = distinct - distinct[np.searchsorted(group, group)]
    return newest if (later_times < needs[order]).any() else None


def _later_values_needed(cleaned: Cleaned) -> dict[str, int]:
    """By measure. A window needs its later half; a method that allows for the end needs only one."""
    needed: dict[str, int] = {}
    for name, measure in cleaned.plan.measures.items():
        counts = [m.reach() // 2 if isinstance(m, OrderedMethod) else 1 for m in measure.methods if m.reach()]
        needed |= {name: max(counts)} if counts else {}
    return needed


def _is_ordinal(kind: pa.DataType) -> bool:
    return bool(pa.types.is_timestamp(kind) or pa.types.is_date(kind) or is_numeric(kind))


def _series_rows(
    by: Partitioning, cleaned: Cleaned, label: str, needed: dict[str, int], piece: Piece
) -> tuple[Ints, Floats, Ints]:
    """Return the group and time of a partition's rows, and the later values that treated ones need."""
    data, edits = cleaned.data, cleaned.edits[piece.index]
    assert data.order_by
    batch = data.batch(piece, list(dict.fromkeys([data.order_by, *by.columns])))
    needs = np.zeros(len(batch), np.int64)
    for name, count in needed.items():
        flagged = cleaned.findings[piece.index].found[name].flags.position
        treated = [e.position for e in edits.changes if e.column == name and e.treatment != "correction"]
        for position in (*treated, flagged[:0] if edits.kept is None else flagged[~edits.kept[flagged]]):
            needs[position] = np.maximum(needs[position], count)
    time = as_time(batch.table[data.order_by])
    rows: Bools = by.within(batch.table, {label}) & np.isfinite(time)
    rows &= True if batch.valid is None else batch.valid
    return batch.group[rows], time[rows], needs[rows]
