"""A run of stuck or erratic readings, as one error."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from farout.methods.auto import wording
from farout.methods.auto.rows import Rows
from farout.methods.auto.series.run_cells import RunCells
from farout.methods.auto.shared.base import SharedError
from farout.methods.auto.storage import stored
from farout.stats.arrays import Bools, Ints


@dataclass(frozen=True)
class Run(SharedError):
    cells: RunCells
    dated: bool

    opening: ClassVar[str]
    """How the evidence begins, with a place for the run's first value."""

    def covers(self, rows: Rows) -> Bools:
        return rows.isin(self.cells.row)

    def describe(self, rows: Rows) -> list[str]:
        cells, values = self._of(rows), rows.written(self.column)
        _, first, run = np.unique(cells.first_row, return_index=True, return_inverse=True)
        texts = [
            f"{self.opening.format(wording.number(values[i]))} for {cells.length[i]:,} values, "
            f"{wording.period(cells.start[i], cells.end[i], self.dated)}"
            for i in first.tolist()
        ]
        return [texts[i] for i in run.tolist()]

    def is_sure(self, rows: Rows) -> Bools:
        return self._of(rows).sure

    def findings(self, rows: Rows) -> Ints:
        return self._of(rows).first_row

    def _of(self, rows: Rows) -> RunCells:
        return self.cells.take(np.searchsorted(self.cells.row, rows.number))


@stored("stuck", "column cells dated")
@dataclass(frozen=True)
class Stuck(Run):
    opening: ClassVar[str] = "stuck at {}"

    @property
    def cause(self) -> str:
        return "stuck"


@stored("burst", "column cells dated")
@dataclass(frozen=True)
class Burst(Run):
    opening: ClassVar[str] = "the series keeps jumping away and back"

    @property
    def cause(self) -> str:
        return "spike"
