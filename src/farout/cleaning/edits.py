"""The changes to one piece, and the piece with them made."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from farout.engine.dataset import Dataset
from farout.engine.snapshot import Piece
from farout.stats.arrays import Bools, Ints

EDITS = "edits"


@dataclass(frozen=True)
class Change:
    """Cells of one column that one treatment changes, for one reason."""

    column: str
    treatment: str
    reason: str
    position: Ints
    new: pa.Array

    def take(self, chosen: Bools) -> Change:
        return replace(self, position=self.position[chosen], new=self.new.filter(chosen))


@dataclass(frozen=True)
class Refusal:
    """Cells of one column that a treatment could not change."""

    column: str
    reason: str
    """Why the cells were to be treated, as in `Change`."""
    why: str
    """Why they were not changed."""
    position: Ints


@dataclass(frozen=True)
class Edits:
    changes: list[Change]
    kept: Bools | None
    """The rows that reach the treated table; None for all."""


def edits(data: Dataset, piece: Piece) -> Edits:
    stored: Edits = data.work.get((EDITS, piece.index))
    return stored


def changed(table: pa.Table, changes: Sequence[Change]) -> pa.Table:
    """`table` with the changes to those columns that it has."""
    for change in changes:
        if (index := table.schema.get_field_index(change.column)) >= 0 and len(change.position):
            mask = np.zeros(table.num_rows, bool)
            mask[change.position] = True
            bits = [None, pa.py_buffer(np.packbits(mask, bitorder="little"))]  # far quicker than `pa.array`
            cells = pa.Array.from_buffers(pa.bool_(), len(mask), bits)
            values = pc.replace_with_mask(table.column(index), cells, change.new)
            table = table.set_column(index, table.field(index).with_nullable(True), values)
    return table


def treated_columns(data: Dataset, piece: Piece, columns: Sequence[str]) -> tuple[pa.Table, Bools | None]:
    """Source and derived columns after treatment, for every row of a piece; and which rows are kept."""
    own, expressions = edits(data, piece), data.expressions
    table = changed(data.read(piece, columns), own.changes)
    derived = [name for name in table.column_names if name in expressions.texts]
    if derived and any(change.column in expressions.needs.names for change in own.changes):
        inputs = changed(data.read(piece, expressions.needs.names), own.changes)
        fresh = expressions.evaluate(inputs, own.kept)
        table = pa.table({name: (fresh if name in derived else table)[name] for name in table.column_names})
    return table, own.kept
