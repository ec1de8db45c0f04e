"""A model's rows as a comparison reads them: which are usable, which flagged, and what became of them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from farout.cleaning.edits import Edits, changed, treated_columns
from farout.cleaning.flag import Findings
from farout.engine.dataset import Dataset
from farout.engine.expressions import Expressions
from farout.engine.snapshot import Piece
from farout.engine.workspace import PerPiece
from farout.formulas.columns import columns_of
from farout.formulas.design import Design
from farout.methods.batch import Batch
from farout.methods.formulas import counted_rows
from farout.regression.rows import CHANGED, EXOGENOUS, FLAGGED, NEW, UNUSABLE, ModelBatch, SpecialRows
from farout.stats.arrays import Bools, Ints

_BATCH_CELLS, _BATCH_ROWS = 4_000_000, 1 << 18


@dataclass(frozen=True)
class ModelRows:
    data: Dataset
    findings: PerPiece[Findings]
    edits: PerPiece[Edits]
    design: Design
    split: Expressions | None
    blind_columns: frozenset[str]
    """The variables whose flags owe nothing to the response."""
    blind: bool
    groups: int = 1
    numbers: PerPiece[Ints] | None = None
    """Each row's `by` group."""

    @property
    def exogenous_split(self) -> bool:
        return self.blind and self.split is not None

    def batches(self, piece: Piece, flagged_only: bool = False) -> Iterator[ModelBatch]:
        """Read a piece. With `flagged_only`, read only its flagged rows, and ignore their treatment."""
        formula, kind = self.design.formula, self._picked(piece)
        if flagged_only and not kind.any():
            return
        batch = self.data.batch(piece, formula.variables, grouped=False)
        group = self.numbers[piece.index] if self.numbers and self.groups > 1 else None
        touched = np.empty(0, np.intp) if flagged_only else self._touched(piece)
        kind[touched] |= CHANGED
        new, new_counted = self._treated(piece, batch, touched) if len(touched) else (None, np.empty(0, bool))
        if flagged_only:
            picked = np.flatnonzero(kind)
            batch, kind, group = batch.take(picked), kind[picked], None if group is None else group[picked]
        counted = counted_rows(batch)
        step = max(min(_BATCH_CELLS // (len(self.design.terms) + 1), _BATCH_ROWS), 1)
        for first in range(0, len(batch), step):
            rows = slice(first, first + step)
            columns = columns_of(formula, batch.table[rows])
            matrix, usable = self.design.matrix(columns, None if counted is None else counted[rows])
            kind[rows][~usable] = UNUSABLE
            position = absent = np.flatnonzero(kind[rows] != 0)
            if batch.valid is not None:
                position = absent[batch.valid[rows][absent]]
            lines, kinds = matrix.take(position, 1), kind[rows][position]
            for line in matrix:
                line[absent] = 0
            after = slice(*np.searchsorted(touched, [first, first + step]))
            if new is not None and new_counted[after].any():
                treated, kept = self.design.matrix(columns_of(formula, new[after]), new_counted[after])
                lines = np.hstack([lines, treated[:, kept]])
                position = np.concatenate([position, touched[after][kept] - first])
                kinds = np.concatenate([kinds, np.full(np.count_nonzero(kept), NEW, kinds.dtype)])
            groups = (
                np.zeros(len(position), np.intp) if group is None else group[rows][position].astype(np.intp)
            )
            yield ModelBatch(
                piece.first_row + first,
                matrix,
                None if group is None else group[rows],
                SpecialRows(lines, position, groups, kinds),
                absent,
                [columns[name] for name in self.design.quantities],
            )

    def _picked(self, piece: Piece) -> Ints:
        kind = np.zeros(piece.rows, np.int8)
        if self.split:
            inputs = self.data.read(piece, self.split.needs.names)
            picked = self.split.evaluate(inputs, self.data.valid(piece))[0].fill_null(False).to_numpy()
            kind[picked] = FLAGGED | EXOGENOUS if self.blind else FLAGGED
            return kind
        found = self.findings[piece.index].found
        for name in found.keys() & set(self.design.formula.variables):
            kind[found[name].flags.position] |= FLAGGED | EXOGENOUS if name in self.blind_columns else FLAGGED
        return kind

    def _touched(self, piece: Piece) -> Ints:
        """The rows that a treatment dropped, or changed in a column that the model may depend on."""
        own, variables = self.edits[piece.index], self.design.formula.variables
        read = {*variables, *(self.data.expressions.needs.names if self._derived else ())}
        touched = np.zeros(piece.rows, bool) if own.kept is None else ~own.kept
        for change in own.changes:
            if change.column in read:
                touched[change.position] = True
        return np.flatnonzero(touched)

    def _treated(self, piece: Piece, batch: Batch, touched: Ints) -> tuple[pa.Table, Bools]:
        """The touched rows after treatment, and which of them count."""
        own, variables = self.edits[piece.index], self.design.formula.variables
        if self._derived and len(touched):
            table = treated_columns(self.data, piece, variables, own).take(touched)
        else:
            changes = [replace(c, position=np.searchsorted(touched, c.position)) for c in own.changes]
            table = changed(batch.table.take(touched), changes)
        counted = np.ones(len(touched), bool) if own.kept is None else own.kept[touched]
        for name in variables:
            for exempt in self.data.exempt(piece, name).values():
                counted &= ~exempt[touched]
            if (placeholder := self.data.placeholder(table, name)) is not None:
                counted &= ~placeholder
        return table, counted

    @property
    def _derived(self) -> bool:
        return any(name in self.data.expressions.texts for name in self.design.formula.variables)
