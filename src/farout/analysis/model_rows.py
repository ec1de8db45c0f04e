"""A model's rows as a comparison reads them: which are usable, which flagged, and what became of them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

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
from farout.formulas.formula import Formula
from farout.methods.batch import Batch
from farout.methods.formulas import counted_rows
from farout.regression.rows import CHANGED, EXOGENOUS, FLAGGED, NEW, UNUSABLE, ModelBatch, SpecialRows
from farout.schemas.sections.model import Model
from farout.stats.arrays import Bools, Ints
from farout.stats.types import is_numeric

_BATCH_CELLS = 4_000_000


@dataclass(frozen=True)
class BoundModel:
    """A model, matched to the table's columns."""

    model: Model
    formula: Formula
    by: tuple[str, ...]
    split: Expressions | None


@dataclass(frozen=True)
class PreparedModel:
    """A model with its terms and groups, which depend on the table's rows but not on the flags."""

    bound: BoundModel
    design: Design
    exogenous_columns: frozenset[str]
    """The variables whose methods do not look at the response."""
    exogenous_split: bool
    """Whether it has a `split` that does not depend on the response."""
    keys: Sequence[dict[str, Any] | None]
    """Each `by` group's values: one None without `by`, and nothing if the model has no usable row."""
    numbers: PerPiece[Ints] | None = None
    """Each row's `by` group."""


@dataclass(frozen=True)
class ModelRows:
    """Implements `ModelSource`."""

    model: PreparedModel
    data: Dataset
    findings: PerPiece[Findings]
    edits: PerPiece[Edits]
    reviewed: frozenset[str]
    """The columns with reviews. A reviewer may have looked at the response."""

    @property
    def design(self) -> Design:
        return self.model.design

    @property
    def groups(self) -> int:
        return len(self.model.keys)

    @property
    def exogenous_split(self) -> bool:
        return self.model.exogenous_split

    def batches(self, piece: Piece, batch: Batch) -> Iterator[ModelBatch]:
        formula, numbers = self.design.formula, self.model.numbers
        table, counted = batch.table.select(formula.variables), counted_rows(batch, formula.variables)
        group = numbers[piece.index] if numbers and self.groups > 1 else None
        kind, touched = self._picked(piece), self._touched(piece)
        kind[touched] |= CHANGED
        new, new_counted = self._treated(piece, table, touched)
        # Other readers of the batch need these as floats too, so each is converted once.
        numeric = {f.name for f in table.schema if is_numeric(f.type)} - formula.labels
        table = pa.table({n: batch.floats(n) if n in numeric else table[n] for n in formula.variables})
        step = max(_BATCH_CELLS // (len(self.design.terms) + 1), 1)
        for first in range(0, piece.rows, step):
            rows = slice(first, first + step)
            columns = columns_of(formula, table[rows])
            matrix, usable = self.design.matrix(columns, None if counted is None else counted[rows])
            kind[rows][~usable] = UNUSABLE
            position = absent = np.flatnonzero(kind[rows] != 0)
            if batch.valid is not None:
                position = absent[batch.valid[rows][absent]]
            special, kinds = matrix.take(position, 1), kind[rows][position]
            for term in matrix:
                term[absent] = 0
            after = slice(*np.searchsorted(touched, [first, first + step]))
            if new_counted[after].any():
                treated, kept = self.design.matrix(columns_of(formula, new[after]), new_counted[after])
                special = np.hstack([special, treated[:, kept]])
                position = np.concatenate([position, touched[after][kept] - first])
                kinds = np.concatenate([kinds, np.full(np.count_nonzero(kept), NEW, kinds.dtype)])
            groups = (
                np.zeros(len(position), np.intp) if group is None else group[rows][position].astype(np.intp)
            )
            yield ModelBatch(
                piece.first_row + first,
                matrix,
                None if group is None else group[rows],
                SpecialRows(special, position, groups, kinds),
                absent,
                [columns[name] for name in self.design.quantities],
            )

    def _picked(self, piece: Piece) -> Ints:
        """Give each row's kind, as far as the flags or the split decide it."""
        kind = np.zeros(piece.rows, np.int8)
        if split := self.model.bound.split:
            inputs = self.data.read(piece, split.needs.names)
            picked = split.evaluate(inputs, self.data.valid(piece))[0].fill_null(False).to_numpy()
            kind[picked] = FLAGGED | EXOGENOUS if self.exogenous_split else FLAGGED
            return kind
        found, exogenous = self.findings[piece.index].found, self.model.exogenous_columns - self.reviewed
        for name in found.keys() & set(self.design.formula.variables):
            kind[found[name].flags.position] |= FLAGGED | EXOGENOUS if name in exogenous else FLAGGED
        return kind

    def _touched(self, piece: Piece) -> Ints:
        """Find the rows that a treatment dropped, or changed in a column that the model may depend on."""
        edits, variables = self.edits[piece.index], self.design.formula.variables
        read = {*variables, *(self.data.expressions.needs.names if self._derived else ())}
        touched = np.zeros(piece.rows, bool) if edits.kept is None else ~edits.kept
        for change in edits.changes:
            if change.column in read:
                touched[change.position] = True
        return np.flatnonzero(touched)

    def _treated(self, piece: Piece, read: pa.Table, touched: Ints) -> tuple[pa.Table, Bools]:
        """Give the touched rows after treatment, and which of them count."""
        edits, variables = self.edits[piece.index], self.design.formula.variables
        if not len(touched):
            return read[:0], np.empty(0, bool)
        if self._derived:
            table = treated_columns(self.data, piece, variables, edits).take(touched)
        else:
            changes = [replace(c, position=np.searchsorted(touched, c.position)) for c in edits.changes]
            table = changed(read.take(touched), changes)
        counted = np.ones(len(touched), bool) if edits.kept is None else edits.kept[touched]
        for name in variables:
            for exempt in self.data.exempt(piece, name).values():
                counted &= ~exempt[touched]
            if (placeholder := self.data.placeholder(table, name)) is not None:
                counted &= ~placeholder
        return table, counted

    @property
    def _derived(self) -> bool:
        return any(name in self.data.expressions.texts for name in self.design.formula.variables)
