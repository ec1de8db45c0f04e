"""Carry the values of columns that a user added to a lake or warehouse table over to its new rows."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from farout.engine.snapshot import Snapshot, decoded
from farout.stats.arrays import Ints
from farout.stats.hashing import Hashes, identities


@dataclass(frozen=True)
class AddedValues:
    values: pa.Table
    """The added columns of the rows that are being replaced."""
    key: Sequence[str]
    """Empty if rows cannot be followed, so that every row counts as new."""
    hashes: Hashes
    """Of the old rows' keys, sorted."""
    order: Ints
    """The row in `values` of each hash."""

    @classmethod
    def read(cls, old: Snapshot, names: Sequence[str], key: pa.Schema) -> AddedValues:
        """Read the old rows. `key` has the types of the new ones."""
        tables = [decoded(old.read(piece, [*key.names, *names]), old.schema) for piece in old.pieces]
        rows = pa.concat_tables(tables)
        keys = rows.select(key.names)
        with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):  # they are then compared as text
            keys = keys.cast(key)
        hashes = identities(keys) if key.names else np.empty(0, np.uint64)
        order = np.argsort(hashes, kind="stable")
        return cls(rows.select(names).combine_chunks(), key.names, hashes[order], order)

    def old_rows(self, table: pa.Table) -> pa.Array:
        """Return each row's place in `values`, or NULL if it is new."""
        if not len(self.hashes):
            return pa.nulls(table.num_rows, pa.int64())
        wanted = identities(table.select(self.key))
        places = np.searchsorted(self.hashes, wanted).clip(max=len(self.hashes) - 1)
        return pa.array(self.order[places], mask=self.hashes[places] != wanted)

    def beside(self, table: pa.Table) -> pa.Table:
        """Return new rows with the added columns at their end."""
        own = self.values.take(self.old_rows(table))
        return pa.table([*table.columns, *own.columns], [*table.column_names, *own.column_names])
