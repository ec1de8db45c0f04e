"""Step 4: flag and treat every piece, and write the run's tables."""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from farout.analysis.profile import store_edited
from farout.cleaning import output_rows
from farout.cleaning.edits import EDITS, changed, treated_columns
from farout.cleaning.fence_table import write_fences
from farout.cleaning.flag import Tally, findings, flag_piece
from farout.cleaning.treat import Treater
from farout.engine.outputs import Outputs
from farout.engine.snapshot import Piece
from farout.methods.batch import Batch
from farout.pipeline.plan import IMPACT
from farout.pipeline.run import Run, step
from farout.pipeline.validate import FAILURES
from farout.schemas import outputs
from farout.stats.arrays import Bools
from farout.stats.floats import as_floats

PART_ROWS = 1_000_000
"""A larger table is written as a folder of parts, side by side."""

_KINDS = ("flags", "causes", "changed", "not_changed", "not_assessed", "exempt")
Totals = dict[str, list[tuple[float, float]]]


@dataclass(frozen=True)
class Applied:
    rows: dict[str, int]
    """`source`, `treated` and `quarantined`."""
    dropped: int
    """The quarantined rows that a treatment sent there."""
    columns: dict[str, dict[str, Any]]
    """Per measure, counts of cells: `flags` by level, `causes`, `changed` by treatment, and `not_changed`,
    `not_assessed` and `exempt` by reason; and its `total` `before` and `after`."""
    impact: dict[str, float] | None
    """The total of `impact`, `before` and `after`."""

    @property
    def flags(self) -> dict[str, int]:
        return {level: sum(c["flags"][level] for c in self.columns.values()) for level in outputs.LEVELS}


@step
def apply(run: Run) -> None:
    data, plan = run.data, run.plan
    flag = partial(flag_piece, data, plan, run.fitted, run.decisions)
    # A replacement from the unflagged values needs every flag first. Otherwise one pass does it all.
    early = any(t.prepares for m in plan.measures.values() for t in m.treatments)
    tallies = run.work.map(flag, data.snapshot.pieces) if early else []
    treater = Treater.prepare(data, plan, run.checker, run.decisions)
    parts = _parts(data.snapshot.pieces)
    write = partial(_write_part, None if early else flag, treater, run.outputs, parts)
    written, _ = run.work.together(
        partial(run.work.map, write, range(len(parts))), partial(write_fences, run)
    )
    if run.stage:
        run.stage.seal(("treated", "flagged", "changes", "quarantine", "fences"), run.work)
    tally = Tally()
    for each in (*tallies, *(own for own, _ in written)):
        tally.update(each)
    totals = {}
    for name in plan.totalled:
        before, after = zip(*(pair for _, own in written for pair in own[name]), strict=True)
        totals[name] = {"before": _exact_sum(before), "after": _exact_sum(after)}
    columns: dict[str, Any] = {
        name: {kind: {} for kind in _KINDS} | {"total": totals[name]} for name in plan.measures
    }
    for (column, kind, label), count in sorted(tally.items()):
        if kind in _KINDS and (count or kind == "flags"):
            columns[column][kind][label] = count
    rows = {"source": data.snapshot.rows} | {
        name: tally["", "rows", name] for name in ("treated", "quarantined")
    }
    assert rows["source"] == rows["treated"] + rows["quarantined"], "a row was lost"
    run.applied = Applied(rows, int(data.group_sizes.sum()) - rows["treated"], columns, totals.get(IMPACT))


def _parts(pieces: tuple[Piece, ...]) -> list[list[Piece]]:
    parts: dict[int, list[Piece]] = {}
    for piece in pieces:
        parts.setdefault((piece.first_row - 1) // PART_ROWS, []).append(piece)
    return list(parts.values())


def _write_part(
    flag: Callable[[Piece, Batch], Tally] | None,
    treater: Treater,
    target: Outputs,
    parts: list[list[Piece]],
    part: int,
) -> tuple[Tally, Totals]:
    data, plan, source = treater.data, treater.plan, treater.data.snapshot.schema
    structs = outputs.struct_of(data.schema, plan.key), outputs.struct_of(data.schema, plan.group_by)
    schemas = {
        "treated": pa.schema(
            [f.with_nullable(f.nullable or f.name in plan.measures) for f in source], source.metadata
        ),
        "flagged": outputs.flagged(*structs),
        "changes": outputs.CHANGES,
        "quarantine": outputs.quarantine(source),
    }
    tally, totals = Tally(), {name: list[tuple[float, float]]() for name in plan.totalled}
    with ExitStack() as stack:
        write = {n: stack.enter_context(target.writer(n, s, part, len(parts))) for n, s in schemas.items()}
        for piece in parts[part]:
            batch = data.batch(piece, data.schema.names)
            if flag:
                tally.update(flag(piece, batch))
            edits, drops = treater.decide(piece, batch, tally)
            size = piece.rows + sum(16 * len(change.new) for change in edits.changes)
            data.work.put((EDITS, piece.index), edits, size)
            original = batch.table.select(source.names)
            treated = changed(original, edits.changes)
            write["treated"](kept := treated if edits.kept is None else treated.filter(edits.kept))
            write["flagged"](output_rows.flagged_rows(schemas["flagged"], plan, batch, findings(data, piece)))
            write["changes"](output_rows.change_rows(batch, edits.changes))
            tally["", "rows", "treated"] += kept.num_rows
            if edits.kept is not None:
                rejected = data.work.get((FAILURES, piece.index))
                removed = output_rows.quarantine_rows(
                    original, piece.first_row, rejected.failures + drops, rejected.raw
                )
                write["quarantine"](removed)
                tally["", "rows", "quarantined"] += removed.num_rows
            derived, _ = treated_columns(data, piece, [n for n in plan.totalled if n not in source.names])
            for name in plan.totalled:
                after = (treated if name in source.names else derived)[name]
                real = data.placeholder(batch.table, name)
                totals[name].append(
                    (_total(batch.table[name], None if real is None else ~real), _total(after, edits.kept))
                )
                if name in plan.measures:
                    store_edited(data, piece, batch, name, after, edits)
    return tally, totals


def _total(column: pa.ChunkedArray, counted: Bools | None) -> float:
    """The sum of the finite values."""
    values = as_floats(column)
    values = values if counted is None else values[counted]
    with np.errstate(over="ignore", invalid="ignore"):
        total = float(values.sum())
        return total if math.isfinite(total) else float(values[np.isfinite(values)].sum())


def _exact_sum(values: tuple[float, ...]) -> float:
    try:
        return math.fsum(values)
    except (OverflowError, ValueError):
        return math.nan
