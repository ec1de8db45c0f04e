"""Decide what becomes of each flagged or missing cell in a piece."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from farout.cleaning.decisions import Decisions
from farout.cleaning.edits import Change, Edits
from farout.cleaning.flag import Tally, findings, without_flagged
from farout.contract.checks import Checker, Failure
from farout.contract.recheck import within_contract
from farout.engine.dataset import Dataset
from farout.engine.snapshot import Piece
from farout.methods.batch import Batch
from farout.methods.flags import Flags
from farout.pipeline.plan import Measure, Plan
from farout.stats.arrays import Bools, Floats, Ints
from farout.stats.floats import as_floats
from farout.treatments.base import Cells, Replacement, Treatment
from farout.treatments.blank import Blank
from farout.treatments.grid import Grid


@dataclass(frozen=True)
class Treater:
    data: Dataset
    plan: Plan
    checker: Checker | None
    decisions: Mapping[str, Decisions]
    prepared: dict[tuple[str, str], Any] = field(default_factory=dict)

    @classmethod
    def prepare(
        cls, data: Dataset, plan: Plan, checker: Checker | None, decisions: Mapping[str, Decisions]
    ) -> Treater:
        """Work out the replacement statistics, from the unflagged values."""
        unflagged = replace(data, conceal=partial(without_flagged, data))
        wanted = {
            (m.name, repr(t)): t for m in plan.measures.values() for t in (m.outlier, m.extreme, m.missing)
        }
        return cls(
            data, plan, checker, decisions, {key: t.prepare(unflagged, key[0]) for key, t in wanted.items()}
        )

    def decide(self, piece: Piece, batch: Batch, tally: Tally) -> tuple[Edits, list[Failure]]:
        """The edits to a piece, and its dropped rows with the reason. `batch` holds all of its columns."""
        targets = [t for measure in self.plan.measures.values() for t in self._targets(measure, piece, batch)]
        drops = [
            Failure(measure.name, f"{measure.name}: {reason}, dropped", flags.position)
            for measure, treatment, reason, flags in targets
            if treatment.drops and len(flags)
        ]
        kept = batch.valid
        if drops:
            kept = np.ones(len(batch), bool) if kept is None else kept.copy()
            kept[np.concatenate([drop.position for drop in drops])] = False
        changes: list[Change] = []
        for measure, treatment, reason, flags in targets:
            flags = flags if kept is None or not treatment.replaces else flags.take(kept[flags.position])
            if treatment.replaces and len(flags):
                changes += self._replace(measure, treatment, reason, flags, batch, tally)
        changes += self._corrections(piece, batch, kept, tally)
        changes = [change for change in changes if len(change.position)]
        if self.checker:
            changes = within_contract(self.checker, batch.table, changes, tally)
        for change in changes:
            tally[change.column, "changed", change.treatment] += len(change.position)
        return Edits(changes, kept), drops

    def _targets(
        self, measure: Measure, piece: Piece, batch: Batch
    ) -> Iterator[tuple[Measure, Treatment, str, Flags]]:
        column = measure.name
        flags = findings(self.data, piece).found[column].flags
        if column in self.decisions:
            flags = flags.take(~np.isin(flags.position, self._corrected(column, piece, batch)[0]))
        for level, chosen in (("outlier", ~flags.extreme), ("extreme", flags.extreme)):
            if (treatment := getattr(measure, level)).replaces or treatment.drops:
                yield measure, treatment, level, flags.take(chosen)
        fills = measure.missing.replaces or measure.missing.drops
        if not (fills or measure.placeholders):
            return
        exempt = list(self.data.exempt(piece, column).values())
        free = ~np.logical_or.reduce(
            [np.zeros(len(batch), bool) if batch.valid is None else ~batch.valid, *exempt]
        )
        placeholder = self.data.placeholder(batch.table, column)
        if placeholder is not None and (fills or column not in self.data.expressions.texts):
            treatment = measure.missing if fills else Blank()
            yield measure, treatment, "placeholder", _unflagged(placeholder & free)
        if fills:
            yield (
                measure,
                measure.missing,
                "missing",
                _unflagged(np.isnan(as_floats(batch.table[column])) & free),
            )

    def _replace(
        self, measure: Measure, treatment: Treatment, reason: str, flags: Flags, batch: Batch, tally: Tally
    ) -> list[Change]:
        column, position = measure.name, flags.position
        grid = self._grid(column, batch, rounded=treatment.rounded)
        treated = measure.outlier.replaces or measure.outlier.drops
        old = batch.assessable(column)[position]
        cells = Cells(old, position + batch.first_row, batch.group[position], flags, grid, treated)
        result = treatment.replace(self.prepared.get((column, repr(treatment))), cells)
        result = replace(result, values=grid.nearest(result.values))
        change, refused = _change(column, treatment.name, reason, position, result, grid, batch, tally)
        if reason == "placeholder" and refused.any():  # one that cannot be filled is still blanked
            return [
                change,
                Change(column, "blank", reason, position[refused], pa.nulls(refused.sum(), grid.type)),
            ]
        return [change]

    def _grid(self, column: str, batch: Batch, *, rounded: bool) -> Grid:
        """Values that are `rounded` already, as a person's are, lose only what the column's type forces."""
        kind = batch.table[column].type
        return Grid(kind, None if rounded and pa.types.is_floating(kind) else self.data.decimals(column))

    def _corrected(self, column: str, piece: Piece, batch: Batch) -> tuple[Ints, Floats]:
        position, wrong, correction = self.decisions[column].within(piece)
        given = wrong & ~np.isnan(correction) & ~np.isnan(batch.assessable(column)[position])
        return position[given], correction[given]

    def _corrections(self, piece: Piece, batch: Batch, kept: Bools | None, tally: Tally) -> Iterator[Change]:
        for column in self.plan.measures:
            if column in self.decisions and column not in self.data.expressions.texts:
                position, values = self._corrected(column, piece, batch)
                if kept is not None:
                    position, values = position[kept[position]], values[kept[position]]
                grid = self._grid(column, batch, rounded=True)
                result = Replacement(grid.nearest(values))
                yield _change(column, "correction", "review", position, result, grid, batch, tally)[0]


def _unflagged(cells: Bools) -> Flags:
    position = np.flatnonzero(cells)
    return Flags.of(position, np.zeros(len(position), bool), np.full(len(position), np.nan))


def _change(
    column: str,
    treatment: str,
    reason: str,
    position: Ints,
    result: Replacement,
    grid: Grid,
    batch: Batch,
    tally: Tally,
) -> tuple[Change, Bools]:
    """The replacements that can be made and that differ from the old value; and which were refused."""
    refused = np.zeros(len(position), bool)
    misfit = {f"the new value does not fit the type {grid.type}": ~grid.holds(result.values)}
    for why, cells in (result.refused | misfit).items():
        tally[column, "not_changed", why] += int(np.count_nonzero(cells & ~refused))
        refused |= cells
    old = batch.table[column].take(position)
    new = grid.array(np.where(refused, np.nan, result.values))
    same = (as_floats(new) == as_floats(old)) | (np.isnan(result.values) & old.is_null().to_numpy())
    return Change(column, treatment, reason, position, new).take(~refused & ~same), refused
