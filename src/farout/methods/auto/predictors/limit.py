"""Bound a share by 1, and a percentage by 100."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from farout.methods.auto.column.density import Density
from farout.methods.auto.column.scale import LINEAR
from farout.methods.auto.predictors.base import UNCALIBRATED, Predictor
from farout.methods.auto.predictors.sample import Sample
from farout.methods.auto.rows import Rows
from farout.methods.auto.storage import stored
from farout.stats.arrays import Floats

_LIMITS, _NEAR = (1.0, 100.0), 0.05
"""Values within this share of the limit show whether it is one."""
_CLIFF, _MOST_BROKEN = 15, 0.02
"""How many times as many values must lie just under it as just over. A tail thins out gradually."""
_FEWEST_DISTINCT, _MOST_AT_ONE = 4, 0.5
"""Of the values just under it. Prices gather at 99 or 99.99."""


@stored("limit", "column scale density limit spread")
@dataclass(frozen=True)
class Limit(Predictor):
    """It abstains where the limit holds."""

    limit: float
    spread: float

    signal: ClassVar[str] = "order"
    cause: ClassVar[str] = "identity"
    rule: ClassVar[bool] = True

    def predict(self, rows: Rows) -> tuple[Floats, Floats]:
        over = rows.value(self.column) > self.limit + self.spread
        return np.full(len(rows), self.limit), np.where(over, self.spread, np.nan)

    def calibrated(self, rows: Rows) -> Self:
        residuals = np.nan_to_num(self.residuals(rows)[~np.isnan(rows.value(self.column))])
        return replace(self, density=Density.of_rule(residuals, residuals != 0))

    def describe(self, rows: Rows, value: Floats, expected: Floats) -> list[str]:
        return [f"above {self.limit:g}, where the column's other values stop"] * len(rows)


def learn(sample: Sample) -> Iterator[Predictor]:
    """For each column whose values come right up to a limit, and hardly ever pass it."""
    for j, traits in enumerate(sample.traits[: sample.assessed]):
        values = sample.rows.value(j)
        for limit in _LIMITS:
            over = values[values > limit]
            if len(over) > _MOST_BROKEN * len(values) or traits.signed or traits.cut is not None:
                continue
            under = values[(values >= (1 - _NEAR) * limit) & (values < limit)]
            counts = np.unique(under, return_counts=True)[1]
            even = len(counts) >= _FEWEST_DISTINCT and counts.max() < _MOST_AT_ONE * len(under)
            if even and len(under) > _CLIFF * ((over <= (1 + _NEAR) * limit).sum() + 1):
                yield Limit(j, LINEAR, UNCALIBRATED, limit, traits.grain / 4).calibrated(sample.rows)
