"""The rows that a method sees at one time."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pyarrow as pa

from farout.stats.arrays import Bools, Floats, Ints
from farout.stats.floats import as_floats
from farout.stats.views import unviewed


@dataclass(frozen=True)
class Batch:
    """Some rows of a table, in source order. Treat its arrays as read-only."""

    table: pa.Table
    """The requested source and derived columns. Text may be dictionary-coded."""
    extent: Ints | range
    """The rows' 1-based positions in the source: read them as `rows`."""
    group: Ints
    """Each row's group number. It means nothing for a row that is not `valid`."""
    valid: Bools | None = None
    """False for quarantined rows; None when there are none."""
    hidden: Mapping[str, Bools] = field(default_factory=dict)
    """Per column, the cells that enter no statistic: placeholders and exempt cells."""
    _floats: dict[str, Floats] = field(default_factory=dict, init=False, repr=False)
    _cache: dict[str, tuple[Floats, Floats, Ints]] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def concat(cls, batches: Sequence[Batch]) -> Batch:
        """Join batches of valid rows whose columns have the same types."""
        table = unviewed(pa.concat_tables([batch.table for batch in batches]))
        return cls(
            table.combine_chunks(),
            np.concatenate([batch.rows for batch in batches]),
            np.concatenate([batch.group for batch in batches]),
            hidden={
                name: np.concatenate([batch.hidden[name] for batch in batches]) for name in batches[0].hidden
            },
        )

    def __len__(self) -> int:
        return len(self.extent)

    def has(self, column: str) -> bool:
        """Tell whether a column was read, without listing the names of a wide table."""
        return bool(self.table.schema.get_field_index(column) >= 0)

    @cached_property
    def rows(self) -> Ints:
        extent = self.extent
        return np.arange(extent.start, extent.stop) if isinstance(extent, range) else extent

    @property
    def first_row(self) -> int:
        return int(self.extent[0]) if len(self) else 1

    def floats(self, column: str) -> Floats:
        """Get every value of a numeric column, with NaN for NULL."""
        if column not in self._floats:
            self._floats[column] = as_floats(self.table[column])
        return self._floats[column]

    def numbers(self, column: str) -> Floats:
        """Get the values to assess, with NaN for missing, infinite, hidden and quarantined ones."""
        return self._values(column)[0]

    def assessable(self, column: str) -> Floats:
        """Like `numbers`, but with the infinite values left in."""
        return self._values(column)[1]

    def infinite(self, column: str) -> Ints:
        """Get the positions of the infinite values."""
        return self._values(column)[2]

    def _values(self, column: str) -> tuple[Floats, Floats, Ints]:
        if column not in self._cache:
            values = self.floats(column)
            if self.valid is not None:
                values = np.where(self.valid, values, np.nan)
            if column in self.hidden:
                values = np.where(self.hidden[column], np.nan, values)
            is_float = pa.types.is_floating(self.table[column].type)
            infinite = np.flatnonzero(np.isinf(values) if is_float else ())
            finite = np.where(np.isinf(values), np.nan, values) if len(infinite) else values
            self._cache[column] = finite, values, infinite
        return self._cache[column]

    def epsilon(self, column: str) -> float:
        """Give the relative rounding error of the column's type."""
        single = pa.types.is_float32(self.table.schema.field(column).type)
        return float(np.finfo(np.float32 if single else np.float64).eps)

    def select(self, columns: Sequence[str]) -> Batch:
        hidden = {column: cells for column, cells in self.hidden.items() if column in columns}
        return Batch(self.table.select(columns), self.extent, self.group, self.valid, hidden)

    def window(self, rows: slice) -> Batch:
        """Select consecutive rows, without copying."""
        hidden = {column: cells[rows] for column, cells in self.hidden.items()}
        valid = None if self.valid is None else self.valid[rows]
        return Batch(self.table[rows], self.extent[rows], self.group[rows], valid, hidden)

    def take(self, positions: Ints) -> Batch:
        return Batch(
            self.table.take(positions),
            positions + self.extent.start if isinstance(self.extent, range) else self.extent[positions],
            self.group[positions],
            None if self.valid is None else self.valid[positions],
            {column: cells[positions] for column, cells in self.hidden.items()},
        )
