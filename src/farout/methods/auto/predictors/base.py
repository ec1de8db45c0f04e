"""The interface of a predictor: a centre and a spread for each cell, or NaN where it abstains."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from farout.methods.auto.column.density import Density
from farout.methods.auto.column.scale import Scale
from farout.methods.auto.rows import Rows
from farout.methods.base import FitData
from farout.stats.arrays import Bools, Floats, Ints

UNCALIBRATED = Density.of(np.empty(0))


@dataclass(frozen=True)
class Predictor(ABC):
    column: int
    scale: Scale
    density: Density
    """Of the residuals of right values, in spreads."""

    signal: ClassVar[str]
    """Of a column's predictors with one signal, the first that does not abstain speaks for a cell."""
    cause: ClassVar[str] = "inconsistent"
    """The cause of a flag for which no kind of error stands out."""
    agreement: ClassVar[str] = "in line with the rest of its row"
    """What it says of a value that is far out for its group, but as it expects."""
    in_time: ClassVar[bool] = False
    """Whether it compares a cell with other rows of its series."""
    rule: ClassVar[bool] = False
    """Whether it states a rule, and not a tendency."""
    exact: ClassVar[bool] = False
    """Whether that rule gives the value itself."""

    @property
    def inputs(self) -> tuple[int, ...]:
        """The measures of the same row that it reads."""
        return ()

    @property
    def categories(self) -> tuple[str, ...]:
        """The other columns that it reads."""
        return ()

    @property
    def needs_digits(self) -> bool:
        """Whether its flags are extreme only where a slipped point or sign explains them."""
        return False

    @abstractmethod
    def predict(self, rows: Rows) -> tuple[Floats, Floats]:
        """The centre and the spread on `scale`."""

    @abstractmethod
    def describe(self, rows: Rows, value: Floats, expected: Floats) -> list[str]:
        """Each cell's evidence, in words that a reviewer can check."""

    def details(self, rows: Rows) -> dict[str, Floats]:
        """More features for the classifier, by name."""
        return {}

    def vouches(self, rows: Rows) -> Bools:
        """For which cells it has evidence that they are right, and not just the lack of a doubt."""
        return ~np.logical_or(*self.screen(rows)) if self.exact else np.zeros(len(rows), bool)

    def causes(self, rows: Rows) -> list[str]:
        return [self.cause] * len(rows)

    def findings(self, rows: Rows) -> Ints:
        """The source row of the first cell of each cell's run, or 0."""
        return np.zeros(len(rows), np.int64)

    def residuals(self, rows: Rows) -> Floats:
        centre, spread = self.predict(rows)
        return (rows.value(self.column, self.scale) - centre) / spread

    def screen(self, rows: Rows) -> tuple[Bools, Bools]:
        """Which cells need a closer look, and for which it abstains."""
        residuals, (low, high) = self.residuals(rows), self.density.limits
        return (residuals < low) | (residuals > high), np.isnan(residuals)

    def listing(self, data: FitData) -> Self:
        """This predictor for another table's rows, if it lists cells by row."""
        return self

    def calibrated(self, rows: Rows) -> Self:
        """This predictor with the density of its residuals in `rows`."""
        return replace(self, density=Density.of(self.residuals(rows)))
