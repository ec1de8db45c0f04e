"""What a column's predictors expect of some cells."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from farout.methods.auto.column.density import Density
from farout.methods.auto.predictors.base import Predictor
from farout.methods.auto.rows import Rows
from farout.stats.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Forecast:
    """One prediction for each cell, each from one of the `predictors`."""

    predictors: Sequence[Predictor]
    which: Ints
    """-1 where all abstain."""
    centre: Floats
    spread: Floats

    @classmethod
    def of(
        cls, predictors: Sequence[Predictor], rows: Rows, allowed: Callable[[Predictor], bool] | None = None
    ) -> Forecast:
        """By the first allowed predictor that does not abstain."""
        which, (centre, spread) = np.full(len(rows), -1), np.full((2, len(rows)), np.nan)
        left = np.arange(len(rows))
        for number, predictor in enumerate(predictors):
            if len(left) and (allowed is None or allowed(predictor)):
                centres, spreads = predictor.predict(rows if len(left) == len(rows) else rows.take(left))
                known = np.isfinite(centres + spreads) & (spreads > 0)
                at, left = left[known], left[~known]
                which[at], centre[at], spread[at] = number, centres[known], spreads[known]
        return cls(predictors, which, centre, spread)

    @property
    def known(self) -> Bools:
        return self.which >= 0

    @cached_property
    def exact(self) -> Bools:
        """Which cells an identity predicts."""
        return np.array([*(predictor.exact for predictor in self.predictors), False])[self.which]

    def where(self, chosen: Bools, other: Forecast) -> Forecast:
        centre, spread = np.where(chosen, [self.centre, self.spread], [other.centre, other.spread])
        return Forecast(self.predictors, np.where(chosen, self.which, other.which), centre, spread)

    def take(self, chosen: Ints | Bools) -> Forecast:
        return Forecast(self.predictors, self.which[chosen], self.centre[chosen], self.spread[chosen])

    def parts(self) -> Iterator[tuple[Predictor, Ints | slice]]:
        """Each predictor that speaks for any cell, with those cells."""
        return iter(self._parts)

    def each(
        self, compute: Callable[[Predictor, Ints | slice], Floats | float], shape: Sequence[int] = ()
    ) -> Floats:
        """One array from what each predictor gives for its cells; NaN where all abstain."""
        result = np.full(shape or len(self.which), np.nan)
        for predictor, at in self._parts:
            result[..., at] = compute(predictor, at)
        return result

    def bounds(self, residuals: Callable[[Density], tuple[float, float]]) -> Floats:
        """The lower and the upper values that have the residuals which each predictor's density gives."""

        def values(predictor: Predictor, at: Ints | slice) -> Floats:
            offsets = np.outer(residuals(predictor.density), self.spread[at])
            return predictor.scale.inverse(self.centre[at] + offsets)

        return self.each(values, (2, len(self.which)))

    @cached_property
    def expected(self) -> Floats:
        return self.each(lambda predictor, at: predictor.scale.inverse(self.centre[at]))

    @cached_property
    def scatter(self) -> Floats:
        """The spread in the column's units."""
        return self.each(lambda p, at: self.spread[at] / p.scale.slope(self.expected[at]))

    def residual(self, values: Floats) -> Floats:
        return self.each(lambda p, at: (p.scale.forward(values[at]) - self.centre[at]) / self.spread[at])

    def is_unusual(self, values: Floats) -> Bools:
        residual = self.residual(values)
        low, high = np.array([*(each.density.limits for each in self.predictors), (0, 0)])[self.which].T
        unusual: Bools = (residual < low) | (residual > high)
        return unusual

    def density(self, values: Floats) -> Floats:
        """The density of right values. The last axis of `values` goes by cell."""

        def density(predictor: Predictor, at: Ints | slice) -> Floats:
            residual = (predictor.scale.forward(values[..., at]) - self.centre[at]) / self.spread[at]
            return predictor.density.at(residual) * predictor.scale.slope(values[..., at]) / self.spread[at]

        return self.each(density, values.shape)

    @cached_property
    def _parts(self) -> list[tuple[Predictor, Ints | slice]]:
        counts = np.bincount(self.which + 1, minlength=len(self.predictors) + 1)[1:]
        return [
            (
                self.predictors[i],
                slice(None) if counts[i] == len(self.which) else np.flatnonzero(self.which == i),
            )
            for i in np.flatnonzero(counts).tolist()
        ]
