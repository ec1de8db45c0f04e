"""Cells of several columns that are judged together. One by one, a wide table's columns would be slow."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from farout.methods.auto.column.traits import TraitArrays
from farout.methods.auto.model import ColumnModel, Model
from farout.methods.auto.rows import Rows
from farout.stats.arrays import Bools, Floats, Ints

_CHUNK = 1 << 13


@dataclass(frozen=True)
class Cells:
    model: Model
    rows: Rows
    """Each cell's row."""
    column: Ints
    """Each cell's column, ascending."""
    given: Floats | None = None
    """Values to judge in place of the cells' own."""

    def __len__(self) -> int:
        return len(self.column)

    def take(self, chosen: Ints | Bools | slice) -> Cells:
        given = None if self.given is None else self.given[chosen]
        return Cells(self.model, self.rows.take(chosen), self.column[chosen], given)

    def having(self, values: Floats) -> Cells:
        return replace(self, given=values)

    def chunks(self) -> Iterator[tuple[slice, Cells]]:
        """Parts that are small enough to hold a density for each kind of error."""
        for start in range(0, len(self), _CHUNK):
            yield (at := slice(start, start + _CHUNK)), self.take(at)

    @cached_property
    def parts(self) -> list[tuple[ColumnModel, slice, Rows]]:
        """Each column that has any cells, with those cells and their rows."""
        parts = []
        for start, stop in pairwise(np.flatnonzero(np.diff(self.column, prepend=-1, append=-1)).tolist()):
            j, at = int(self.column[start]), slice(start, stop)
            rows = self.rows.take(at)
            parts.append(
                (self.model.columns[j], at, rows if self.given is None else rows.having(j, self.given[at]))
            )
        return parts

    def by_column(self, compute: Callable[[ColumnModel, Rows], Floats | Bools]) -> Floats:
        """What `compute` gives for each column, joined along the last axis."""
        found = [compute(column, rows) for column, _, rows in self.parts]
        return np.concatenate(found, axis=-1, dtype=float) if found else np.empty(0)

    @cached_property
    def values(self) -> Floats:
        return self.by_column(lambda column, rows: rows.value(column.group.column))

    @cached_property
    def written(self) -> Floats:
        return self.by_column(lambda column, rows: rows.written(column.group.column))

    @cached_property
    def traits(self) -> TraitArrays:
        return self.model.traits.take(self.column)

    @cached_property
    def foreign(self) -> Bools:
        return self.traits.is_foreign(self.values)
