"""The Hampel identifier: scaled MADs from the median of a value's neighbours in time."""

from __future__ import annotations

from dataclasses import replace
from typing import Literal

import numpy as np
from pydantic import Field

from farout.methods.batch import Batch
from farout.methods.fences.fence_method import beyond, flags_with_levels
from farout.methods.fences.one_column import Multiples, OneColumn
from farout.methods.flags import Flags, Scored
from farout.methods.group_fences import Fences
from farout.methods.ordered.base import OrderedMethod
from farout.methods.ordered.rolling import rolling_median
from farout.stats.arrays import Floats, Ints, spans
from farout.stats.series import Series
from farout.stats.slices import Slices
from farout.stats.ties import NEARLY_ALL_ZERO, fallback_spread, nearly_all_zero

_EPSILON = float(np.finfo(float).eps)


class Hampel(OrderedMethod, OneColumn, Multiples):
    name: Literal["hampel"] = "hampel"
    label = "Hampel filter"
    half_window: int = Field(default=10, ge=1, le=5000, description="Neighbours on each side of a value.")
    outlier: float = Field(default=3, gt=0, description="Scaled MADs from the rolling median to an outlier.")
    extreme: float = Field(default=5, gt=0, description="Scaled MADs from the rolling median to an extreme.")

    def reach(self) -> int:
        return 2 * self.half_window  # a window at the end of a series lies wholly on one side

    def values(self, column: str, batch: Batch, scored: Scored) -> Floats:
        return self.in_domain(column, batch.numbers(column), scored)

    def find(self, series: Series, slices: Slices) -> tuple[Fences, Flags]:
        raw, rows, slices = series.values, series.rows, self.scale.domain(slices)
        if slices.n.sum() < len(raw):
            usable = ~self.scale.outside_domain(raw)
            raw, rows = raw[usable], rows[usable]
        groups, offsets = np.arange(len(slices)), np.concatenate([[0], np.cumsum(slices.n)])
        parameters = self.scale.learn(slices)
        values = self.scale.forward(raw, parameters, np.repeat(groups, slices.n))
        median, position, unit = rolling_median(values, offsets, self.half_window, self.outlier)
        distance = np.abs(values[position] - median[position])
        far = distance > self.outlier * unit
        position, unit, distance = position[far], unit[far], distance[far]
        group = np.searchsorted(offsets, position, "right") - 1
        if (tied := unit == 0).any():
            doubling = self.scale.step_length(slices.median, slices.median, parameters, groups)
            unit[tied] = _tied_window_spread(values, median, offsets, group[tied], doubling)
        centre = median[position]
        bounds = self.in_units(self.bounds(centre, centre, unit, unit), parameters, group)
        flags = replace(
            flags_with_levels(rows[position], raw[position], bounds, _EPSILON),
            score=distance / unit,
            expected=self.scale.inverse(centre, parameters, group),
        )
        fences = Fences.unbounded(slices.n, parameters)
        fences = fences.skip(slices.n < 3, "fewer than 3 values: the median would rest on the outlier")
        outside = beyond(raw[position], flags.lower, flags.upper, _EPSILON)
        fences = fences.skip(nearly_all_zero(slices) & ~np.isin(groups, group[outside]), NEARLY_ALL_ZERO)
        return fences, flags.take(outside)


def _tied_window_spread(values: Floats, median: Floats, offsets: Ints, group: Ints, size: Floats) -> Floats:
    """Estimate a spread for windows of zero MAD, from their whole series' distances to its medians."""
    distinct, index = np.unique(group, return_inverse=True)
    n = np.diff(offsets)[distinct]
    members = spans(offsets[distinct], n)
    residuals = Slices.sort(values[members] - median[members], np.concatenate([[0], np.cumsum(n)]))
    spread: Floats = fallback_spread(residuals, np.zeros(len(n)), size[distinct])[index]
    return spread
