"""A batch of cells, as a reader of text hands it over."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from farout.stats.arrays import Bools


class BadRow(NamedTuple):
    """A row to quarantine whole."""

    reason: str
    text: str


@dataclass(frozen=True)
class TextBatch:
    """Consecutive rows. Columns of text will be given a type, and any others pass through."""

    cells: pa.RecordBatch
    bad_rows: dict[int, BadRow] = field(default_factory=dict)
    """By position in the batch."""

    @classmethod
    def join(cls, batches: Collection[TextBatch]) -> TextBatch:
        bad_rows, first = dict[int, BadRow](), 0
        for batch in batches:
            bad_rows |= {first + at: row for at, row in batch.bad_rows.items()}
            first += batch.cells.num_rows
        return cls(pa.concat_batches([batch.cells for batch in batches]), bad_rows)

    def good(self) -> Bools:
        good = np.ones(self.cells.num_rows, bool)
        good[list(self.bad_rows)] = False
        return good

    def row(self, position: int) -> list[str]:
        return [column[position].as_py() or "" for column in self.cells.columns]

    def filter(self, kept: Bools) -> TextBatch:
        if kept.all():
            return self
        moved = np.cumsum(kept) - 1
        bad_rows = {int(moved[old]): row for old, row in self.bad_rows.items() if kept[old]}
        return TextBatch(self.cells.filter(kept), bad_rows)
