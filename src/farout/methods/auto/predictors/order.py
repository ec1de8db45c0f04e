"""Bound a cell by another of its row: a minimum under a maximum."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import permutations
from typing import ClassVar, Self

import numpy as np

from farout.methods.auto import wording
from farout.methods.auto.column.density import Density
from farout.methods.auto.column.scale import LINEAR
from farout.methods.auto.predictors.base import UNCALIBRATED, Predictor
from farout.methods.auto.predictors.sample import Sample
from farout.methods.auto.rows import Rows
from farout.methods.auto.storage import stored
from farout.stats.arrays import Floats

_MOST_COLUMNS, _FEWEST_ROWS, _MOST_BROKEN = 24, 50, 0.03
_CHECKED_ROWS = 500
_CLIFF = 10
"""How many times as many rows must lie just inside the bound as just outside. A tail thins out gradually."""


@stored("order", "column scale density other side spread")
@dataclass(frozen=True)
class Order(Predictor):
    """It abstains where the bound holds."""

    other: int
    side: float
    """1 if the other cell is an upper bound, and -1 if it is a lower one."""
    spread: float

    signal: ClassVar[str] = "order"
    cause: ClassVar[str] = "identity"
    rule: ClassVar[bool] = True

    @property
    def inputs(self) -> tuple[int, ...]:
        return (self.other,)

    def predict(self, rows: Rows) -> tuple[Floats, Floats]:
        bound = rows.input(self.other)
        return bound, np.where(self.side * (rows.value(self.column) - bound) > 0, self.spread, np.nan)

    def calibrated(self, rows: Rows) -> Self:
        known = ~np.isnan(rows.value(self.column) + rows.input(self.other))
        residuals = np.nan_to_num(self.residuals(rows)[known])
        return replace(self, density=Density.of_rule(residuals, residuals != 0))

    def describe(self, rows: Rows, value: Floats, expected: Floats) -> list[str]:
        start = f"{'above' if self.side > 0 else 'below'} this row's {rows.names[self.other]} of"
        return [f"{start} {wording.number(bound)}, as hardly any row is" for bound in expected.tolist()]


def learn(sample: Sample) -> Iterator[Predictor]:
    """Both sides of each pair of columns of which one is a hard limit to the other."""
    rows = sample.rows
    if len(rows) < _FEWEST_ROWS:
        return
    thin = slice(None, None, 1 + len(rows) // _CHECKED_ROWS)
    plain = [j for j, t in enumerate(sample.traits) if not t.refunds and t.cut is None][:_MOST_COLUMNS]
    for low, high in permutations(plain, 2):
        if (rows.value(low)[thin] > rows.value(high)[thin]).mean() > 2 * _MOST_BROKEN:
            continue
        room = rows.value(high) - rows.value(low)
        room = np.sort(room[~np.isnan(room) & ((rows.value(high) != 0) | (rows.value(low) != 0))])
        broken, equal = np.searchsorted(room, 0), np.searchsorted(room, 0, "right")
        if len(room) - equal < _FEWEST_ROWS or broken > _MOST_BROKEN * len(room):
            continue
        near = room[equal + max(len(room) - int(equal), 800) // 60]
        inside, outside = np.searchsorted(room, near, "right") - broken, broken - np.searchsorted(room, -near)
        # Rows must come right up to the bound, or it is no more than a difference in size.
        reached = near <= 0.5 * room[(len(room) + equal) // 2] and inside > _CLIFF * (outside + 1)
        if reached and near < 0.5 * np.nanmedian(np.abs(rows.value(low))):
            spread = max(sample.traits[low].grain, sample.traits[high].grain) / 4
            yield Order(low, LINEAR, UNCALIBRATED, high, 1.0, spread).calibrated(rows)
            yield Order(high, LINEAR, UNCALIBRATED, low, -1.0, spread).calibrated(rows)
