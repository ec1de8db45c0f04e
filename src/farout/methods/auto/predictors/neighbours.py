"""Predict a cell from its neighbours in time.

A batch does not hold those. So the fit lists the cells that break their series by row, and any other cell
agrees with its neighbours.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from farout.methods.auto import wording
from farout.methods.auto.column.density import Density
from farout.methods.auto.column.scale import Scale
from farout.methods.auto.predictors.base import Predictor
from farout.methods.auto.rows import Rows
from farout.methods.auto.series.breaks import Breaks, like_a_power_of_ten
from farout.methods.auto.series.search import Found
from farout.methods.auto.storage import stored
from farout.stats.arrays import Bools, Floats, Ints
from farout.stats.floats import as_time

_FEWEST = 8
_EDGE_NOTES = {-1: "; it has no earlier value", 0: "", 1: "; it has no later value yet"}


@stored("neighbours", "column scale density order_by dated log_step spread breaks unjudged recurring")
@dataclass(frozen=True)
class Neighbours(Predictor):
    order_by: str
    dated: bool
    log_step: float
    """The logarithm of the column's usual step."""
    spread: float
    """The usual spread, which stands for that of a cell that is not listed."""
    breaks: Breaks
    unjudged: Ints
    recurring: Ints

    signal: ClassVar[str] = "series"
    in_time: ClassVar[bool] = True
    agreement: ClassVar[str] = "in line with its neighbours in time"

    @classmethod
    def of(cls, j: int, scale: Scale, found: Found, order_by: str, dated: bool) -> Neighbours | None:
        sample = found.sample
        if len(sample.row) < _FEWEST:
            return None
        log_step = float(np.median(sample.log_step))
        spread = float(np.median(np.hypot(1.3 * np.exp(sample.log_step), sample.allowance)))
        density = Density.of(sample.z(log_step))
        model = cls(
            j,
            scale,
            density,
            order_by,
            dated,
            log_step,
            spread,
            found.breaks,
            found.unjudged,
            found.recurring,
        )
        return model.with_breaks(found)

    def with_breaks(self, found: Found) -> Neighbours:
        """This predictor for the rows in which `found` was found."""
        z, (low, high) = found.breaks.z(self.log_step), self.density.limits
        breaks = found.breaks.take((z < low) | (z > high))
        return replace(self, breaks=breaks, unjudged=found.unjudged, recurring=found.recurring)

    @property
    def categories(self) -> tuple[str, ...]:
        return (self.order_by,)

    def predict(self, rows: Rows) -> tuple[Floats, Floats]:
        centre, spread = rows.value(self.column, self.scale).copy(), np.full(len(rows), self.spread)
        at, entry = rows.among(self.breaks.row)
        centre[at] -= self.breaks.residual[entry]
        spread[at] = self.breaks.residual[entry] / self._z[entry]
        spread[rows.among(self.unjudged)[0]] = np.nan
        spread[np.isnan(as_time(rows.batch.table[self.order_by].take(rows.position)))] = np.nan
        return centre, spread

    def screen(self, rows: Rows) -> tuple[Bools, Bools]:
        return rows.isin(self.breaks.row), np.zeros(len(rows), bool)

    def vouches(self, rows: Rows) -> Bools:
        return rows.isin(self.recurring)

    def calibrated(self, rows: Rows) -> Self:
        return self

    def details(self, rows: Rows) -> dict[str, Floats]:
        at, entry = rows.among(self.breaks.row)
        breaks, found = self.breaks.take(entry), {}
        size = np.abs(breaks.size)
        for name, detail in {
            "run_length": breaks.length,
            "run_ratio": breaks.ratio,
            "run_power_of_ten": 6 * like_a_power_of_ten(breaks.ratio),
            "at_edge": np.abs(breaks.edge),
            "steps_nearby": breaks.steps,
            "series_trend_steps": np.where(breaks.trend > 0, np.minimum(size / breaks.trend, 1000), 0),
            "series_ties": 6 * breaks.ties,
            "series_step_ratio": np.minimum(size / np.exp(breaks.log_step), 1000),
            "series_return": size / np.maximum(breaks.allowance, size / 100),
        }.items():
            found[name] = np.bincount(at, detail, len(rows)).astype(float)
        return found

    def causes(self, rows: Rows) -> list[str]:
        return ["shift" if length > 1 else "spike" for length in self._of(rows).length.tolist()]

    def findings(self, rows: Rows) -> Ints:
        breaks = self._of(rows)
        return np.where(breaks.length > 1, breaks.first_row, 0)

    def describe(self, rows: Rows, value: Floats, expected: Floats) -> list[str]:
        breaks, texts = self._of(rows), []
        for i, pair in enumerate(zip(value.tolist(), expected.tolist(), strict=True)):
            if breaks.length[i] > 1:
                text = wording.against(*pair, "the {} that the series suggests")
                text += f", in a run of {breaks.length[i]:,.0f} values "
                text += wording.period(breaks.start[i], breaks.end[i], self.dated)
            else:
                text = wording.against(*pair, "the {} that its neighbours in time suggest")
            texts.append(text + _EDGE_NOTES[int(breaks.edge[i])])
        return texts

    @cached_property
    def _z(self) -> Floats:
        return self.breaks.z(self.log_step)

    def _of(self, rows: Rows) -> Breaks:
        """The entries of rows that are all listed."""
        return self.breaks.take(np.searchsorted(self.breaks.row, rows.number))
