"""What the predictors expect of some cells."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from farout.methods.auto.column.densities import Densities
from farout.methods.auto.column.scale import Scales
from farout.methods.auto.decision.cells import Cells
from farout.methods.auto.predictors.base import Predictor
from farout.methods.auto.predictors.table import PredictorTable
from farout.stats.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Forecast:
    """One prediction for each cell, each from one of the `predictors`. Numbers are NaN where all abstain."""

    predictors: PredictorTable
    which: Ints
    """-1 where all abstain."""
    centre: Floats
    spread: Floats

    @classmethod
    def of(cls, cells: Cells, allowed: Callable[[Predictor], bool] | None = None) -> Forecast:
        """By the first allowed predictor of each cell's column that does not abstain."""
        table, index = cells.model.predictors, np.arange(len(cells))
        which, (centre, spread) = np.full(len(cells), -1), np.full((2, len(cells)), np.nan)
        for column, mine, rows in cells.parts:
            left = index[mine]
            for number, predictor in enumerate(column.predictors, table.first[column.group.column]):
                if len(left) and (allowed is None or allowed(predictor)):
                    some = rows if len(left) == len(rows) else rows.take(left - mine.start)
                    centres, spreads = predictor.predict(some)
                    known = np.isfinite(centres + spreads) & (spreads > 0)
                    at, left = left[known], left[~known]
                    which[at], centre[at], spread[at] = number, centres[known], spreads[known]
        return cls(table, which, centre, spread)

    @classmethod
    def of_signal(cls, cells: Cells, signal: str) -> Forecast:
        return cls.of(cells, lambda predictor: predictor.signal == signal)

    @property
    def known(self) -> Bools:
        return self.which >= 0

    @property
    def exact(self) -> Bools:
        """Which cells an identity predicts."""
        exact: Bools = self.predictors.exact[self.which]
        return exact

    @property
    def rule(self) -> Bools:
        """Which cells a rule predicts, and not a tendency."""
        rule: Bools = self.predictors.rule[self.which]
        return rule

    @property
    def reads_row(self) -> Bools:
        """Which cells are predicted from other measures of their row."""
        reads_row: Bools = self.predictors.reads_row[self.which]
        return reads_row

    @property
    def densities(self) -> Densities:
        return self.predictors.densities

    @cached_property
    def scale(self) -> Scales:
        return Scales(self.predictors.knee[self.which])

    def where(self, chosen: Bools, other: Forecast) -> Forecast:
        centre, spread = np.where(chosen, [self.centre, self.spread], [other.centre, other.spread])
        return Forecast(self.predictors, np.where(chosen, self.which, other.which), centre, spread)

    def take(self, chosen: Ints | Bools) -> Forecast:
        return Forecast(self.predictors, self.which[chosen], self.centre[chosen], self.spread[chosen])

    def parts(self) -> Iterator[tuple[Predictor, Ints]]:
        """Each predictor that speaks for any cell, with those cells."""
        order = np.argsort(self.which, kind="stable")
        numbers, starts = np.unique(self.which[order], return_index=True)
        for number, at in zip(numbers.tolist(), np.split(order, starts[1:]), strict=False):
            if number >= 0:
                yield self.predictors.all[number], at

    def bounds(self, residuals: Floats) -> Floats:
        """The values at each predictor's lower and upper residual, such as `densities.limits`."""
        return self.scale.inverse(self.centre + residuals[:, self.which] * self.spread)

    @cached_property
    def expected(self) -> Floats:
        return self.scale.inverse(self.centre)

    @cached_property
    def scatter(self) -> Floats:
        """The spread in the column's units."""
        return self.spread / self.scale.slope(self.expected)

    def residual(self, values: Floats) -> Floats:
        return (self.scale.forward(values) - self.centre) / self.spread

    def is_beyond(self, values: Floats, residuals: Floats) -> Bools:
        """Whether each value lies outside its predictor's lower and upper residual."""
        residual, (low, high) = self.residual(values), residuals[:, self.which]
        beyond: Bools = (residual < low) | (residual > high)
        return beyond

    def is_unusual(self, values: Floats) -> Bools:
        return self.is_beyond(values, self.densities.limits)

    def tail(self, values: Floats) -> dict[str, Floats]:
        """Where each value lies in its predictor's tail, by several measures."""
        return self.densities.evidence(self.which, self.residual(values))

    def density(self, values: Floats) -> Floats:
        """The density of right values. The last axis of `values` goes by cell."""
        return self.densities.at(self.which, self.residual(values)) * self.scale.slope(values) / self.spread
