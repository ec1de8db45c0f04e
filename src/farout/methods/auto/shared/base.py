"""The interface of an error that many cells share."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from farout.methods.auto.rows import Rows
from farout.stats.arrays import Bools, Ints


@dataclass(frozen=True)
class SharedError(ABC):
    """Its cells are all flagged, and nothing is predicted from them."""

    column: int

    @property
    @abstractmethod
    def cause(self) -> str: ...

    @property
    def multiplied_by(self) -> float:
        """The factor that it puts on the right values, where that is known."""
        return np.nan

    @abstractmethod
    def covers(self, rows: Rows) -> Bools: ...

    @abstractmethod
    def describe(self, rows: Rows) -> list[str]:
        """The evidence of rows that it covers, in words that a reviewer can check."""

    def is_sure(self, rows: Rows) -> Bools:
        """Which of the rows that it covers are `extreme`."""
        return np.zeros(len(rows), bool)

    def findings(self, rows: Rows) -> Ints:
        """The source row of the first cell of each cell's run, or 0."""
        return np.zeros(len(rows), np.int64)
