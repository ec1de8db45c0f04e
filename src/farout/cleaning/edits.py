"""The changes to one piece, and the piece with them made."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from farout.engine.dataset import Dataset
from farout.engine.snapshot import Piece
from farout.methods.batch import Batch
from farout.stats.arrays import Bools, Floats, Ints
from farout.stats.floats import as_floats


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
    refusals: list[Refusal]


@dataclass(frozen=True)
class EditedValues:
    """The few finite values in which a column differs as read, without its flags, and treated.

    With them, one sort of the column serves the profiles of all three versions.
    """

    flagged_gone: Floats
    flagged_kept: Floats
    unflagged_gone: Floats
    new: Floats
    cells: int
    """Cells that are valid and not exempt, missing ones included."""
    cells_kept: int

    @property
    def parts(self) -> tuple[Floats, Floats, Floats, Floats]:
        return self.flagged_gone, self.flagged_kept, self.unflagged_gone, self.new


def changed(table: pa.Table, changes: Sequence[Change]) -> pa.Table:
    """Make the changes to those columns that `table` has."""
    new: dict[int, pa.ChunkedArray] = {}
    for change in changes:
        if (index := table.schema.get_field_index(change.column)) >= 0 and len(change.position):
            mask = np.zeros(table.num_rows, bool)
            mask[change.position] = True
            bits = [None, pa.py_buffer(np.packbits(mask, bitorder="little"))]  # far quicker than `pa.array`
            cells = pa.Array.from_buffers(pa.bool_(), len(mask), bits)
            old, kind = new.get(index, table.column(index)), table.column(index).type
            if pa.types.is_decimal(kind) and kind.bit_width < 128:  # which Arrow cannot replace in
                wide = pa.decimal128(kind.precision, kind.scale)
                new[index] = pc.replace_with_mask(old.cast(wide), cells, change.new.cast(wide)).cast(kind)
            else:
                new[index] = pc.replace_with_mask(old, cells, change.new)
    if not new:
        return table
    fields = [field.with_nullable(field.nullable or i in new) for i, field in enumerate(table.schema)]
    columns = [new.get(i, column) for i, column in enumerate(table.columns)]
    return pa.Table.from_arrays(columns, schema=pa.schema(fields, table.schema.metadata))


def treated_columns(data: Dataset, piece: Piece, columns: Sequence[str], edits: Edits) -> pa.Table:
    """Return source and derived columns after treatment, for every row of a piece."""
    expressions = data.expressions
    table = changed(data.read(piece, columns), edits.changes)
    derived = [name for name in table.column_names if name in expressions.texts]
    if derived and any(change.column in expressions.needs.names for change in edits.changes):
        inputs = changed(data.read(piece, expressions.needs.names), edits.changes)
        fresh = expressions.evaluate(inputs, edits.kept)
        table = pa.table({name: (fresh if name in derived else table)[name] for name in table.column_names})
    return table


def edited_values(
    data: Dataset,
    piece: Piece,
    batch: Batch,
    column: str,
    flagged: Ints,
    after: pa.ChunkedArray,
    edits: Edits,
) -> EditedValues:
    """Compare a piece's column with its treated values, `after`. `flagged` are its flags' positions."""
    old = batch.numbers(column)
    moved: list[Ints]
    if column in data.expressions.texts:
        moved = [np.flatnonzero((as_floats(after) != old) & ~batch.hidden.get(column, np.False_))]
    else:
        moved = [change.position for change in edits.changes if change.column == column]
    dropped = [] if edits.kept is None else [np.flatnonzero(~edits.kept)]
    touched = np.zeros(len(batch), bool)
    touched[np.concatenate([flagged[:0], *moved, *dropped])] = True
    gone, stays = np.flatnonzero(touched), flagged[~touched[flagged]]
    new = as_floats(after.take(gone if edits.kept is None else gone[edits.kept[gone]]))
    touched[flagged] = False
    parts = [old[gone[~touched[gone]]], old[stays], old[gone[touched[gone]]], new]
    flagged_gone, flagged_kept, unflagged_gone, new = (part[np.isfinite(part)] for part in parts)
    counted = ~np.logical_or.reduce([np.zeros(len(batch), bool), *data.exempt(piece, column).values()])
    cells = [
        int(np.count_nonzero(counted if rows is None else counted & rows))
        for rows in (batch.valid, edits.kept)
    ]
    return EditedValues(flagged_gone, flagged_kept, unflagged_gone, new, *cells)
