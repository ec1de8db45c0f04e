"""Flag and treat every piece, and write the run's tables."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa

from farout.analysis.model_rows import ModelRows
from farout.cleaning import output_rows
from farout.cleaning.cleaned import Cleaned
from farout.cleaning.edits import EditedValues, Edits, changed, edited_values, treated_columns
from farout.cleaning.fence_table import write_fences
from farout.cleaning.flag import CellTally, Findings, flag_piece
from farout.cleaning.plan import IMPACT, Plan
from farout.cleaning.treat import Treater
from farout.context import RunContext, step
from farout.engine.dataset import Dataset
from farout.engine.outputs import Outputs
from farout.engine.scans import Reader
from farout.engine.snapshot import Piece
from farout.engine.threads import finished_in_order
from farout.engine.workspace import PerPiece
from farout.methods.batch import Batch
from farout.pipeline.steps.fit import Fitted
from farout.pipeline.steps.loads import sample_piece
from farout.pipeline.steps.validate import Rejected, Validated
from farout.regression.comparison import factorise
from farout.regression.factors import Factors
from farout.schemas import outputs
from farout.schemas.manifest import MeasureCounts, RowCounts, Total
from farout.stats.arrays import Bools, Floats
from farout.stats.floats import as_floats

PART_ROWS = 1_000_000
"""A larger table is written as a folder of parts, side by side."""


@dataclass(frozen=True)
class _Summary:
    """What is counted and summed in one piece."""

    tally: CellTally
    totals: dict[str, tuple[float, float]]
    """By column, the sum before and after treatment."""


@dataclass(frozen=True)
class _Pass:
    """What a worker needs to flag, treat and write a piece, and where it keeps what later steps read."""

    treater: Treater
    flag: Callable[[Piece, Batch], CellTally] | None
    """None if the pieces are flagged already."""
    rejected: PerPiece[Rejected]
    edits: PerPiece[Edits]
    edited_values: dict[str, PerPiece[EditedValues]]
    target: Outputs
    schemas: dict[str, pa.Schema]
    readers: Sequence[Reader[None]]
    """Work for later steps that shares this pass. Each gets a piece once it is flagged and treated."""


@step
def apply(run: RunContext, validated: Validated, fitted: Fitted) -> Cleaned:
    """Flag and treat every cell. Write `treated`, `flagged`, `changes`, `quarantine` and `fences`."""
    data, plan, work, decisions = validated.data, validated.plan, run.work, fitted.reviews.decisions
    findings, edits = PerPiece[Findings](work), PerPiece[Edits](work)
    edited = {name: PerPiece[EditedValues](work) for name in plan.measures}
    flag = partial(flag_piece, data, plan, fitted.detectors, decisions, findings)
    # A replacement from the unflagged values needs every flag first. Otherwise one pass does it all.
    early = any(t.prepares for m in plan.measures.values() for t in m.treatments)
    tallies = work.map(flag, data.snapshot.pieces) if early else []
    treater = Treater.prepare(data, plan, validated.checker, decisions, findings)
    parts = _parts(data.snapshot.pieces)
    factors = tuple(PerPiece[Factors](work) for _ in validated.models)
    readers = [
        partial(factorise, ModelRows(model, data, findings, edits, frozenset(decisions)), store)
        for model, store in zip(validated.models, factors, strict=True)
        if model.keys
    ]
    if loads := validated.loads:
        readers.append(partial(sample_piece, data, loads.layout, findings, decisions, loads.samples))
    shared = _Pass(
        treater,
        None if early else flag,
        validated.rejected,
        edits,
        edited,
        run.outputs,
        _schemas(data, plan),
        readers,
    )
    written, _ = work.together(
        partial(work.map, partial(_write_part, shared, parts), range(len(parts))),
        partial(write_fences, run.outputs, data, fitted.detectors),
    )
    if run.stage:
        run.stage.seal(("treated", "flagged", "changes", "quarantine", "fences"), work)
    summaries, tally = [summary for part in written for summary in part], CellTally()
    for each in (*tallies, *(summary.tally for summary in summaries)):
        tally.update(each)
    totals: dict[str, Total] = {}
    for name in plan.totalled:
        before, after = zip(*(summary.totals[name] for summary in summaries), strict=True)
        totals[name] = {"before": _exact_sum(before), "after": _exact_sum(after)}
    rows: RowCounts = {
        "source": data.snapshot.rows,
        "treated": tally["", "rows", "treated"],
        "quarantined": tally["", "rows", "quarantined"],
    }
    assert rows["source"] == rows["treated"] + rows["quarantined"], "a row was lost"
    return Cleaned(
        data,
        plan,
        fitted.detectors,
        frozenset(decisions),
        findings,
        edits,
        edited,
        factors,
        rows,
        _cell_counts(tally, {name: totals[name] for name in plan.measures}),
        totals.get(IMPACT),
    )


def _cell_counts(tally: CellTally, totals: dict[str, Total]) -> dict[str, MeasureCounts]:
    counts = defaultdict[tuple[str, str], dict[str, int]](dict)
    for (column, kind, label), count in sorted(tally.items()):
        if count or kind == "flags":
            counts[column, kind][label] = count
    return {
        name: {
            "flags": counts[name, "flags"],
            "causes": counts[name, "causes"],
            "changed": counts[name, "changed"],
            "not_changed": counts[name, "not_changed"],
            "not_assessed": counts[name, "not_assessed"],
            "exempt": counts[name, "exempt"],
            "total": total,
        }
        for name, total in totals.items()
    }


def _parts(pieces: tuple[Piece, ...]) -> list[list[Piece]]:
    parts: dict[int, list[Piece]] = {}
    for piece in pieces:
        parts.setdefault((piece.first_row - 1) // PART_ROWS, []).append(piece)
    return list(parts.values())


def _write_part(shared: _Pass, parts: list[list[Piece]], part: int) -> list[_Summary]:
    """Write one part of each table. Threads that have no part of their own help with its pieces."""
    work = shared.treater.data.work
    threads = 1 if work.mapper else -(-work.threads // len(parts))
    with ExitStack() as stack:
        writers = {
            name: stack.enter_context(shared.target.writer(name, schema, part, len(parts)))
            for name, schema in shared.schemas.items()
        }

        def write(cleaned: tuple[dict[str, pa.Table], _Summary]) -> _Summary:
            for name, table in cleaned[0].items():
                writers[name](table)
            return cleaned[1]

        return finished_in_order(partial(_clean_piece, shared), write, parts[part], threads)


def _schemas(data: Dataset, plan: Plan) -> dict[str, pa.Schema]:
    source = data.snapshot.schema
    structs = outputs.struct_of(data.schema, plan.key), outputs.struct_of(data.schema, plan.group_by)
    schemas = {
        "treated": pa.schema(
            [f.with_nullable(f.nullable or f.name in plan.measures) for f in source], source.metadata
        ),
        "flagged": outputs.flagged(*structs),
        "changes": outputs.CHANGES,
        "quarantine": outputs.quarantine(source),
    }
    if any(t.drops for measure in plan.measures.values() for t in measure.treatments):
        schemas[outputs.DROPPED] = pa.schema({"row": pa.int64()})
    return schemas


def _clean_piece(shared: _Pass, piece: Piece) -> tuple[dict[str, pa.Table], _Summary]:
    """Flag and treat a piece. Return its rows of each output table, and its counts and totals."""
    treater, tally = shared.treater, CellTally()
    data, plan = treater.data, treater.plan
    batch = data.batch(piece, data.schema.names)
    if shared.flag:
        tally.update(shared.flag(piece, batch))
    edits, drops = treater.decide(piece, batch, tally)
    shared.edits.put(piece.index, edits, piece.rows + sum(16 * len(change.new) for change in edits.changes))
    for read in shared.readers:
        read(piece, batch)
    original = batch.table.select(data.snapshot.schema.names)
    treated, findings = changed(original, edits.changes), treater.findings[piece.index]
    totals = _compare_columns(shared, piece, batch, treated, findings, edits)
    tables = {
        "treated": treated if edits.kept is None else treated.filter(edits.kept),
        "flagged": output_rows.flagged_rows(shared.schemas["flagged"], plan, batch, findings),
        "changes": output_rows.change_rows(batch, edits.changes),
    }
    tally["", "rows", "treated"] += tables["treated"].num_rows
    if edits.kept is not None:
        rejected = shared.rejected[piece.index]
        failures = rejected.failures + drops
        tables["quarantine"] = output_rows.quarantine_rows(original, piece.first_row, failures, rejected.raw)
        tally["", "rows", "quarantined"] += tables["quarantine"].num_rows
    if drops:
        position = np.unique(np.concatenate([drop.position for drop in drops])).astype(np.int64)
        tables[outputs.DROPPED] = pa.table({"row": position + piece.first_row})
    return tables, _Summary(tally, totals)


def _compare_columns(
    shared: _Pass, piece: Piece, batch: Batch, treated: pa.Table, findings: Findings, edits: Edits
) -> dict[str, tuple[float, float]]:
    """Store the values in which each measure changes, and return the totals before and after."""
    data, plan, totals = shared.treater.data, shared.treater.plan, {}
    expressions, edited = data.expressions.texts, {change.column for change in edits.changes}
    derived = treated_columns(data, piece, [name for name in plan.totalled if name in expressions], edits)
    for name in plan.totalled:
        after = (derived if name in expressions else treated)[name]
        before = _total(batch.floats(name), data.summed(piece, batch.table, name))
        is_same = name not in expressions and name not in edited
        totals[name] = before, _total(batch.floats(name) if is_same else as_floats(after), edits.kept)
        if name in plan.measures:
            values = edited_values(
                data, piece, batch, name, findings.found[name].flags.position, after, edits
            )
            shared.edited_values[name].put(piece.index, values, sum(p.nbytes for p in values.parts))
    return totals


def _total(values: Floats, counted: Bools | None) -> float:
    """Sum the finite values."""
    values = values if counted is None else values[counted]
    with np.errstate(over="ignore", invalid="ignore"):
        total = float(values.sum())
        return total if math.isfinite(total) else float(values[np.isfinite(values)].sum())


def _exact_sum(values: tuple[float, ...]) -> float:
    try:
        return math.fsum(values)
    except (OverflowError, ValueError):
        return math.nan
