"""The counts that gates check, for a whole run or for each of its partitions."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from farout.cleaning.cleaned import Cleaned
from farout.cleaning.edits import treated_columns
from farout.cleaning.plan import IMPACT
from farout.contract.binding import Unique
from farout.contract.duplicates import repeated_rows
from farout.engine.snapshot import TOTAL, Piece
from farout.schemas.manifest import CountKind, Total
from farout.stats.arrays import Bools, Floats, Ints
from farout.stats.floats import as_floats
from farout.stats.hashing import row_hashes
from farout.store.partitions import Partitioning

_KINDS: tuple[CountKind, ...] = ("flags", "changed", "not_changed", "not_assessed")
_Sums = dict[tuple[str, str], Floats]
"""By kind of count and column, a sum for each partition in a piece."""


@dataclass
class LoadCounts:
    measures: list[str]
    rows: int = 0
    """Without a file's totals and subtotals."""
    treated: int = 0
    cells: Counter[tuple[str, str]] = field(default_factory=Counter)
    """By kind of count and column."""
    totals: dict[str, Total] = field(default_factory=dict)
    """By measure, and for `IMPACT`."""


def count_run(cleaned: Cleaned) -> LoadCounts:
    columns = cleaned.columns
    cells = Counter[tuple[str, str]](
        {(kind, name): sum(columns[name][kind].values()) for name in columns for kind in _KINDS}
    )
    cells.update(
        {("corrected", name): each["changed"].get("correction", 0) for name, each in columns.items()}
    )
    totals = {name: each["total"] for name, each in columns.items()}
    totals |= {IMPACT: cleaned.impact} if cleaned.impact else {}
    rows = cleaned.rows["source"]
    if (rejects := cleaned.data.snapshot.rejects) is not None:
        rows -= rejects.filter(pc.field("reason") == TOTAL).num_rows
    return LoadCounts(list(columns), rows, cleaned.rows["treated"], cells, totals)


def count_partitions(cleaned: Cleaned, by: Partitioning, *, totals: bool) -> dict[str, LoadCounts]:
    """Count the rows and cells of each partition. `totals` adds the columns' sums, in another pass."""
    found, data = defaultdict[str, LoadCounts](lambda: LoadCounts(list(cleaned.columns))), cleaned.data
    for labels, sums in data.work.map(partial(_count_piece, cleaned, by, totals), data.snapshot.pieces):
        for (kind, column), values in sums.items():
            for label, value in zip(labels, values.tolist(), strict=True):
                counts = found[label]
                if kind in ("before", "after"):
                    total = counts.totals.setdefault(column, {"before": 0.0, "after": 0.0})
                    total["before" if kind == "before" else "after"] += value
                else:
                    counts.cells[kind, column] += int(value)
    for counts in found.values():
        counts.rows, counts.treated = counts.cells.pop(("rows", "")), counts.cells.pop(("treated", ""))
    return dict(found)


def repeated_keys(cleaned: Cleaned, by: Partitioning) -> list[list[str]]:
    """Return, for each key that several treated rows have, the partition of each of those rows."""
    data, key = cleaned.data, cleaned.plan.key
    if not key or not set(key) <= set(data.snapshot.schema.names):
        return []
    rows, labels = repeated_rows(data.snapshot, Unique(key), data.work), defaultdict[int, list[str]](list)
    for piece in data.snapshot.pieces:
        first, last = np.searchsorted(rows, [piece.first_row, piece.first_row + piece.rows])
        if first < last:
            position = _kept(rows[first:last] - piece.first_row, cleaned.edits[piece.index].kept)
            table = data.read(piece, [*key, *by.columns]).take(position)
            for name, label in zip(row_hashes(table.select(key)), by.labels(table).to_pylist(), strict=True):
                labels[name].append(label)
    return [each for each in labels.values() if len(each) > 1]


def _count_piece(cleaned: Cleaned, by: Partitioning, totals: bool, piece: Piece) -> tuple[list[str], _Sums]:
    data, findings, edits = cleaned.data, cleaned.findings[piece.index], cleaned.edits[piece.index]
    coded = by.labels(data.read(piece, by.columns))
    codes, size = coded.indices.to_numpy(), len(coded.dictionary)
    sums: _Sums = defaultdict(lambda: np.zeros(size))
    data_rows = data.snapshot.data_rows(piece)
    cells: list[tuple[str, str, Ints | Bools | slice]] = [
        ("rows", "", slice(None) if data_rows is None else data_rows),
        ("treated", "", slice(None) if edits.kept is None else edits.kept),
        *(("flags", column, found.flags.position) for column, found in findings.found.items()),
        *(("not_assessed", each.column, each.position) for each in findings.unassessed),
        *(("changed", each.column, each.position) for each in edits.changes),
        *(
            ("corrected", each.column, each.position)
            for each in edits.changes
            if each.treatment == "correction"
        ),
        *(("not_changed", each.column, _kept(each.position, edits.kept)) for each in edits.refusals),
    ]
    for kind, column, chosen in cells:
        sums[kind, column] += np.bincount(codes[chosen], minlength=size)
    for name in cleaned.plan.totalled if totals else ():
        before = data.read(piece, [name])
        sums["before", name] = _sums(before[name], data.summed(piece, before, name), codes, size)
        sums["after", name] = _sums(
            treated_columns(data, piece, [name], edits)[name], edits.kept, codes, size
        )
    return coded.dictionary.to_pylist(), dict(sums)


def _kept(position: Ints, kept: Bools | None) -> Ints:
    return position if kept is None else position[kept[position]]


def _sums(column: pa.ChunkedArray, counted: Bools | None, codes: Ints, size: int) -> Floats:
    values = as_floats(column)
    usable = np.isfinite(values) if counted is None else np.isfinite(values) & counted
    return np.bincount(codes[usable], values[usable], size).astype(float)
