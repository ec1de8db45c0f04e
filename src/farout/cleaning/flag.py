"""Score every piece with the fitted methods, and store its flags."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from farout.cleaning.decisions import Decisions
from farout.cleaning.detectors import FittedDetector
from farout.cleaning.plan import Plan
from farout.cleaning.voting import REVIEW, ColumnFlags, vote
from farout.engine.dataset import Dataset
from farout.engine.snapshot import Piece
from farout.engine.workspace import PerPiece
from farout.methods.batch import Batch
from farout.methods.causes import explain
from farout.methods.flags import CAUSES, Flags, Scored, Unassessed
from farout.stats.arrays import Bools, Floats

NO_SUCH_GROUP = "the baseline has no such group"
CellTally = Counter[tuple[str, str, str]]
"""Cells, by column, kind of finding, and level, cause or reason."""


@dataclass(frozen=True)
class Findings:
    """The flagged and the unassessed cells of one piece."""

    found: dict[str, ColumnFlags]
    """Has every measure."""
    values: dict[str, Floats]
    """The flagged values."""
    unassessed: list[Unassessed]


def without_flagged(data: Dataset, findings: PerPiece[Findings]) -> Dataset:
    """Return a view of `data` in which flagged cells count as missing."""
    return replace(data, conceal=partial(_hide_flagged, findings))


def _hide_flagged(findings: PerPiece[Findings], piece: Piece, batch: Batch) -> Batch:
    hidden, found = dict(batch.hidden), findings[piece.index].found
    for column in found.keys() & batch.table.column_names:
        hidden[column] = hidden[column].copy() if column in hidden else np.zeros(len(batch), bool)
        hidden[column][found[column].flags.position] = True
    return replace(batch, hidden=hidden)


def columns_read(plan: Plan, fitted: Sequence[FittedDetector], available: Sequence[str]) -> list[str]:
    """List the columns that `flag_batch` needs."""
    read = (name for d in plan.detectors for name in d.method.reads(d.columns, available))
    useful = (name for each in fitted for name in each.detector.method.also_reads(each.fit))
    return list(dict.fromkeys([*plan.measures, *read, *(name for name in useful if name in available)]))


def flag_batch(
    plan: Plan, fitted: Sequence[FittedDetector], batch: Batch
) -> tuple[dict[str, ColumnFlags], list[Unassessed]]:
    """Score a batch. Return each measure's flags after the vote, and the cells that were not assessed."""
    ballots, extras = defaultdict[str, list[ColumnFlags]](list), defaultdict[str, list[ColumnFlags]](list)
    unassessed = []
    for number, each in enumerate(fitted):
        scored, method = _score(each, batch), each.detector.method
        for column in each.detector.columns:
            ballot = ColumnFlags.by(number, scored.flags.get(column) or Flags.none())
            (extras if each.detector.joint else ballots)[column].append(ballot)
        for cells in scored.unassessed:
            alone = plan.measures[cells.column].methods == (method,)
            unassessed.append(cells if alone else replace(cells, reason=f"{method.name}: {cells.reason}"))
    found = {}
    for column, measure in plan.measures.items():
        first = next((i for i, each in enumerate(fitted) if column in each.detector.columns), 0)
        infinite = ColumnFlags.by(first, _infinite(fitted[first], column, batch) if fitted else Flags.none())
        found[column] = vote([vote(ballots[column], measure.combine), infinite, *extras[column]])
    return found, unassessed


def flag_piece(
    data: Dataset,
    plan: Plan,
    fitted: Sequence[FittedDetector],
    decisions: Mapping[str, Decisions],
    findings: PerPiece[Findings],
    piece: Piece,
    batch: Batch | None = None,
) -> CellTally:
    """Flag a piece, and store it in `findings`. `batch` is the piece, where it has been read already."""
    batch = data.batch(piece, columns_read(plan, fitted, data.schema.names)) if batch is None else batch
    found, unassessed = flag_batch(plan, fitted, batch)
    tally, values = CellTally(), {}
    silent = np.array([*(not each.detector.method.explains for each in fitted), False])  # REVIEW is last
    for column, measure in plan.measures.items():
        flagged = found[column]
        if column in decisions:
            flagged = _reviewed(flagged, decisions[column], piece, batch, column)
        values[column] = batch.assessable(column)[flagged.flags.position]
        if len(flagged.flags):
            flagged = replace(
                flagged,
                flags=explain(flagged.flags, values[column], data.decimals(column), silent[flagged.detector]),
            )
        found[column] = flagged
        extreme = int(np.count_nonzero(flagged.flags.extreme))
        tally[column, "flags", "extreme"], tally[column, "flags", "outlier"] = (
            extreme,
            len(flagged.flags) - extreme,
        )
        for cause, count in zip(CAUSES, np.bincount(flagged.flags.cause).tolist(), strict=False):
            tally[column, "causes", cause] = count
        uncounted: Bools | bool = True if batch.valid is None else batch.valid
        for name, cells in data.exempt(piece, column).items():
            tally[column, "exempt", measure.exemptions[name]] += int(np.count_nonzero(cells & uncounted))
            uncounted = uncounted & ~cells
    unassessed = _once_each(unassessed, found)
    for each in unassessed:
        tally[each.column, "not_assessed", each.reason] += len(each.position)
    size = sum(88 * len(v) for v in values.values()) + sum(u.position.nbytes for u in unassessed)
    findings.put(piece.index, Findings(found, values, unassessed), size)
    return tally


def _score(fitted: FittedDetector, batch: Batch) -> Scored:
    if fitted.renumber is None:
        return fitted.detector.method.score(fitted.fit, batch)
    group = fitted.renumber.take(batch.group)
    seen = group >= 0 if batch.valid is None else batch.valid & (group >= 0)
    scored = fitted.detector.method.score(fitted.fit, replace(batch, group=np.maximum(group, 0), valid=seen))
    for column in fitted.detector.columns:
        position = np.flatnonzero((group < 0) & ~np.isnan(batch.numbers(column)))
        scored.unassessed.append(Unassessed(column, NO_SUCH_GROUP, position))
    return scored


def _infinite(fitted: FittedDetector, column: str, batch: Batch) -> Flags:
    """Flag infinite values as extreme. They enter no statistic, so no method sees them."""
    position = batch.infinite(column)
    group = batch.group[position]
    known = {}
    if len(position) and (fences := fitted.fit.fences.get(column)):
        group = group if fitted.renumber is None else fitted.renumber[group]
        bounds = {
            name: getattr(fences, name) for name in ("lower", "upper", "extreme_lower", "extreme_upper")
        }
        bounds |= {"expected": fences.statistics["median"]} if "median" in fences.statistics else {}
        known = {name: np.where(group >= 0, values[group], np.nan) for name, values in bounds.items()}
    return Flags.of(position, np.ones(len(position), bool), np.full(len(position), np.inf), None, **known)


def _reviewed(
    found: ColumnFlags, decisions: Decisions, piece: Piece, batch: Batch, column: str
) -> ColumnFlags:
    position, wrong, correction = decisions.within(piece)
    wrong = wrong & ~np.isnan(batch.assessable(column)[position])
    reviews = Flags.of(position, np.ones(len(position), bool), np.full(len(position), np.nan)).take(wrong)
    reviewed = np.isin(found.flags.position, position)
    # A confirmed flag keeps its bounds, so that it can still be capped.
    confirmed = found.flags.take(np.isin(found.flags.position, position[wrong]))
    confirmed.extreme[:] = True
    merged = vote([ColumnFlags.by(REVIEW, confirmed), ColumnFlags.by(REVIEW, reviews)])
    if len(merged.flags):
        corrected = ~np.isnan(correction[wrong])
        merged.flags.suggestion[corrected] = correction[wrong][corrected]
    return vote([found.take(~reviewed), merged])


def _once_each(unassessed: list[Unassessed], found: dict[str, ColumnFlags]) -> list[Unassessed]:
    """Keep each unassessed cell under its first reason only, and not at all if another method flagged it."""
    result: list[Unassessed] = []
    for cells in unassessed:
        if len(cells.position):
            earlier = [other.position for other in result if other.column == cells.column]
            taken = np.concatenate([found[cells.column].flags.position, *earlier])
            result.append(
                replace(cells, position=cells.position[~np.isin(cells.position, taken, kind="table")])
            )
    return result
