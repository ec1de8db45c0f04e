"""The cells of runs that are judged as one."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from farout.methods.auto.storage import stored
from farout.stats.arrays import Bools, Floats, Ints, spans


@stored("run_cells", "row first_row length start end sure")
@dataclass(frozen=True)
class RunCells:
    """Parallel arrays. Each cell has the first row, the length and the times of its run."""

    row: Ints
    first_row: Ints
    length: Ints
    start: Floats
    end: Floats
    sure: Bools

    @classmethod
    def of(cls, rows: Ints, times: Floats, start: Ints, stop: Ints, sure: Bools) -> RunCells:
        """For runs between positions of a series with these `rows` and `times`. `sure` goes by cell."""
        run = np.repeat(np.arange(len(start)), stop - start)
        first, length = start[run], (stop - start)[run]
        cells = rows[spans(start, stop - start)]
        return cls(cells, rows[first], length, times[first], times[first + length - 1], sure)

    @classmethod
    def in_row_order(cls, parts: Sequence[RunCells]) -> RunCells:
        joined = cls(*(np.concatenate([getattr(part, f.name) for part in parts]) for f in fields(cls)))
        return joined.take(np.argsort(joined.row))

    def take(self, chosen: Ints | Bools) -> RunCells:
        return RunCells(*(getattr(self, f.name)[chosen] for f in fields(self)))
