"""Decide what becomes of each flagged or missing cell in a piece."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa

from farout.cleaning.decisions import Decisions
from farout.cleaning.edits import Change, Edits, Refusal, changed
from farout.cleaning.flag import CellTally, Findings, without_flagged
from farout.cleaning.plan import Measure, Plan
from farout.cleaning.recheck import within_contract
from farout.contract.checks import Checker, Failure
from farout.engine.dataset import Dataset
from farout.engine.snapshot import Piece
from farout.engine.workspace import PerPiece
from farout.methods.batch import Batch
from farout.methods.flags import Flags
from farout.stats.arrays import Bools, Floats, Ints
from farout.stats.floats import as_floats
from farout.treatments.base import Cells, Replacement, Treatment
from farout.treatments.blank import Blank
from farout.treatments.grid import Grid


@dataclass(frozen=True)
class _Pending:
    """Cells of one column that wait for a treatment."""

    measure: Measure
    treatments: tuple[Treatment, ...]
    """Those that are still to be tried, in order."""
    reason: str
    flags: Flags


@dataclass(frozen=True)
class Treater:
    data: Dataset
    plan: Plan
    checker: Checker | None
    decisions: Mapping[str, Decisions]
    findings: PerPiece[Findings]
    prepared: dict[tuple[str, str], Any] = field(default_factory=dict)

    @classmethod
    def prepare(
        cls,
        data: Dataset,
        plan: Plan,
        checker: Checker | None,
        decisions: Mapping[str, Decisions],
        findings: PerPiece[Findings],
    ) -> Treater:
        """Work out the replacement statistics, from the unflagged values."""
        unflagged = without_flagged(data, findings)
        wanted = {(m.name, repr(t)): t for m in plan.measures.values() for t in m.treatments}
        return cls(
            data,
            plan,
            checker,
            decisions,
            findings,
            {key: t.prepare(unflagged, key[0]) for key, t in wanted.items()},
        )

    def decide(self, piece: Piece, batch: Batch, tally: CellTally) -> tuple[Edits, list[Failure]]:
        """Return the edits to a piece, and its dropped rows with the reason. `batch` holds all its columns.

        Each round tries one treatment per cell. A cell that it cannot change, or whose change would break
        the contract, goes on to the next treatment of its list.
        """
        found = self.findings[piece.index].found
        pending = [
            cells
            for name, measure in self.plan.measures.items()
            for cells in self._pending(measure, found[name].flags, piece, batch)
        ]
        changes, refusals = self._corrections(piece, batch)
        accepted: list[Change] = []
        drops: list[Failure] = []
        kept = batch.valid
        while pending or changes:
            drops += [
                Failure(p.measure.name, f"{p.measure.name}: {p.reason}, dropped", p.flags.position)
                for p in pending
                if p.treatments[0].drops and len(p.flags)
            ]
            kept = _without_dropped(batch, drops)
            pending = [p for p in pending if p.treatments[0].replaces and len(p.flags)]
            for cells in pending:
                change, refused = self._replace(cells, batch)
                changes.append(change)
                refusals += refused
            changes = _in_rows(changes, kept)
            if self.checker and changes:
                changes, refused = within_contract(self.checker, changed(batch.table, accepted), changes)
                refusals += refused
            accepted, changes = accepted + changes, []
            pending, refusals = _pass_on(pending, refusals, kept)
        accepted = _in_rows(accepted, kept)
        for change in accepted:
            tally[change.column, "changed", change.treatment] += len(change.position)
        for refusal in refusals:
            count = len(refusal.position) if kept is None else int(kept[refusal.position].sum())
            tally[refusal.column, "not_changed", refusal.why] += count
        return Edits(accepted, kept, refusals), drops

    def _pending(self, measure: Measure, flags: Flags, piece: Piece, batch: Batch) -> Iterator[_Pending]:
        column = measure.name
        if column in self.decisions:
            flags = flags.take(~np.isin(flags.position, self._corrected(column, piece, batch)[0]))
        if measure.outlier[0].acts:
            yield _Pending(measure, measure.outlier, "outlier", flags.take(~flags.extreme))
        if measure.extreme[0].acts:
            yield _Pending(measure, measure.extreme, "extreme", flags.take(np.flatnonzero(flags.extreme)))
        fills = tuple(treatment for treatment in measure.missing if treatment.acts)
        if not (fills or measure.placeholders):
            return
        exempt = list(self.data.exempt(piece, column).values())
        free = ~np.logical_or.reduce(
            [np.zeros(len(batch), bool) if batch.valid is None else ~batch.valid, *exempt]
        )
        placeholder = self.data.placeholder(batch.table, column)
        if placeholder is not None and (fills or column not in self.data.expressions.texts):
            yield _Pending(measure, (*fills, Blank()), "placeholder", _unflagged(placeholder & free))
        if fills:
            missing = np.isnan(as_floats(batch.table[column])) & free
            yield _Pending(measure, measure.missing, "missing", _unflagged(missing))

    def _replace(self, pending: _Pending, batch: Batch) -> tuple[Change, list[Refusal]]:
        measure, treatment, flags = pending.measure, pending.treatments[0], pending.flags
        column, position = measure.name, flags.position
        grid = self._grid(column, batch, rounded=treatment.rounded)
        old = batch.assessable(column)[position]
        rows, groups = position + batch.first_row, batch.group[position]
        cells = Cells(old, rows, groups, flags, grid, measure.outlier[0].acts)
        result = treatment.replace(self.prepared.get((column, repr(treatment))), cells)
        return _change(column, treatment.name, pending.reason, position, result, grid, batch)

    def _grid(self, column: str, batch: Batch, *, rounded: bool) -> Grid:
        """Return the values that new ones are rounded to. `rounded` ones are bound by the type alone."""
        kind = batch.table[column].type
        return Grid(kind, None if rounded and pa.types.is_floating(kind) else self.data.decimals(column))

    def _corrected(self, column: str, piece: Piece, batch: Batch) -> tuple[Ints, Floats]:
        position, wrong, correction = self.decisions[column].within(piece)
        given = wrong & ~np.isnan(correction) & ~np.isnan(batch.assessable(column)[position])
        return position[given], correction[given]

    def _corrections(self, piece: Piece, batch: Batch) -> tuple[list[Change], list[Refusal]]:
        """Return the changes that reviewers asked for."""
        changes, refusals = [], []
        for column in self.plan.measures:
            if column in self.decisions and column not in self.data.expressions.texts:
                position, values = self._corrected(column, piece, batch)
                grid = self._grid(column, batch, rounded=True)
                result = Replacement(values)
                change, refused = _change(column, "correction", "review", position, result, grid, batch)
                changes.append(change)
                refusals += refused
        return changes, refusals


def _unflagged(cells: Bools) -> Flags:
    position = np.flatnonzero(cells)
    return Flags.of(position, np.zeros(len(position), bool), np.full(len(position), np.nan))


def _without_dropped(batch: Batch, drops: list[Failure]) -> Bools | None:
    """Return which rows reach the treated table, or None for all."""
    if not drops:
        return batch.valid
    kept = np.ones(len(batch), bool) if batch.valid is None else batch.valid.copy()
    kept[np.concatenate([drop.position for drop in drops])] = False
    return kept


def _in_rows(changes: list[Change], kept: Bools | None) -> list[Change]:
    """Narrow the changes to the kept rows, and leave out the empty ones. Corrections go last."""
    if kept is not None:
        changes = [change.take(kept[change.position]) for change in changes]
    return sorted((c for c in changes if len(c.position)), key=lambda change: change.reason == "review")


def _pass_on(
    tried: list[_Pending], refusals: list[Refusal], kept: Bools | None
) -> tuple[list[_Pending], list[Refusal]]:
    """Hand refused cells to their next treatment. Return those, and the refusals that are final."""
    pending = []
    for cells in tried:
        if rest := cells.treatments[1:]:
            target = cells.measure.name, cells.reason
            refused = [r.position for r in refusals if (r.column, r.reason) == target]
            refusals = [r for r in refusals if (r.column, r.reason) != target]
            position = cells.flags.position
            again = np.isin(position, np.concatenate([position[:0], *refused]))
            again = again if kept is None else again & kept[position]
            pending.append(replace(cells, treatments=rest, flags=cells.flags.take(again)))
    return pending, refusals


def _change(
    column: str, treatment: str, reason: str, position: Ints, result: Replacement, grid: Grid, batch: Batch
) -> tuple[Change, list[Refusal]]:
    """Return the replacements that can be made and differ from the old value, and those that cannot."""
    values = grid.nearest(result.values)
    refused, refusals = np.zeros(len(position), bool), []
    misfit = {f"the new value does not fit the type {grid.type}": ~grid.holds(values)}
    for why, cells in (result.refused | misfit).items():
        refusals.append(Refusal(column, reason, why, position[cells & ~refused]))
        refused |= cells
    old = batch.table[column].take(position)
    new = grid.array(np.where(refused, np.nan, values))
    same = (as_floats(new) == as_floats(old)) | (np.isnan(values) & old.is_null().to_numpy())
    return Change(column, treatment, reason, position, new).take(~refused & ~same), refusals
