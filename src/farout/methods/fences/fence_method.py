"""Fitting and scoring for the methods with one pair of fences per group."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from farout.methods.base import Fit, FitData
from farout.methods.batch import Batch
from farout.methods.fences.one_column import Multiples, OneColumn
from farout.methods.flags import Flags, Scored
from farout.methods.group_fences import BOUNDS, Fences
from farout.methods.small_groups import columns_needing_parents, inherit, skip_small
from farout.stats.arrays import Bools, Floats, Ints
from farout.stats.slices import Slices
from farout.stats.ties import NEARLY_ALL_ZERO, nearly_all_zero

_FAR_APART = 1e3
_NARROWEST = 1e-150  # below this, squared distances vanish


class FenceMethod(OneColumn):
    """A method that computes each group's fences from its sorted values."""

    @abstractmethod
    def fences(self, slices: Slices) -> Fences:
        """Compute each group's fences, on the scale of `slices`, which are already transformed.

        The statistics include `centre`, the expected value, and `low`, `high` and `unit`: a score is the
        distance below `low` or above `high`, in units.
        """

    def fit(self, data: FitData, columns: Sequence[str]) -> Fit:
        blocks = data.map_slices(columns, partial(self._fit_block, data.min_group_size))
        fences = {column: Fences.concat(blocks.pop(column)) for column in columns}
        if needing := columns_needing_parents(data, fences):
            coarse, parent = data.coarser()
            for column, inherited in self.fit(coarse, needing).fences.items():
                fences[column] = inherit(fences[column], inherited, parent)
        return Fit(fences)

    def pooled(self, slices: Slices) -> Fences:
        """Compute the fences of a whole column, taken as one group."""
        return self._fit_block(1, "", slices)

    def _fit_block(self, min_group_size: int, column: str, slices: Slices) -> Fences:
        with np.errstate(all="ignore"):
            scaled, parameters = self.scale.apply(slices)
            fences = self.fences(scaled)
            width = scaled.maximum - scaled.minimum
            overflows = ~np.isfinite(fences.upper - fences.lower) | ((width > 0) & (width < _NARROWEST))
            fences = fences.skip(overflows, "the values are too large or too small to compute with")
            bounds = {name: getattr(fences, name) for name in BOUNDS}
            fences = Fences(
                fences.n,
                **self.in_units(bounds, parameters, np.arange(len(slices))),
                statistics=slices.summary() | fences.statistics | parameters,
                not_assessed=fences.not_assessed,
            )
        none_outside = (fences.lower <= slices.minimum) & (slices.maximum <= fences.upper)
        return skip_small(fences, min_group_size).skip(
            nearly_all_zero(slices) & none_outside, NEARLY_ALL_ZERO
        )

    def score(self, fit: Fit, batch: Batch) -> Scored:
        scored = Scored({})
        for column, fences in fit.fences.items():
            values = self.in_domain(column, batch.numbers(column), scored)
            flags = flags_outside(fences, values, batch.group, batch.epsilon(column))
            group, statistics = batch.group[flags.position], fences.statistics
            low, high, unit, centre = (statistics[name][group] for name in ("low", "high", "unit", "centre"))
            with np.errstate(all="ignore"):
                value = self.scale.forward(values[flags.position], statistics, group)
                score = np.maximum(low - value, value - high) / unit
                scored.flags[column] = replace(
                    flags, score=score, expected=self.scale.inverse(centre, statistics, group)
                )
            scored.unassessed.extend(fences.unassessed(column, batch.group, values))
        return scored


class TwoLevels(FenceMethod, Multiples):
    """A fence method whose two levels are multiples of a spread."""

    def scaled_fences(
        self, n: Ints, centre: Floats, low: Floats, high: Floats, unit: Floats, **statistics: Floats
    ) -> Fences:
        """Place fences some multiples of `unit` below `low` and above `high`."""
        scoring = {"centre": centre, "low": low, "high": high, "unit": unit}
        return Fences.of(n, self.bounds(low, high, unit, unit), statistics | scoring)


def beyond(values: Floats, lower: Floats, upper: Floats, epsilon: float) -> Bools:
    """Test whether values lie outside their fences by more than rounding can explain."""
    with np.errstate(over="ignore", invalid="ignore"):
        fence = np.abs(np.where(values < lower, lower, upper))
        size = np.fmax(*(np.where(np.isfinite(bound), np.abs(bound), 0) for bound in (lower, upper)))
        # A fence near zero may be a difference of large numbers, and have their rounding error. On a log
        # scale it is truly small, and positive: there the far fence must not set the slack.
        size = np.where((lower > 0) & (values > 0), np.fmin(size, _FAR_APART * fence), size)
        slack = np.fmin(1e-9 * fence, 1e-6 * (upper - lower)) + 8 * epsilon * size
        result: Bools = (values < lower - slack) | (values > upper + slack)
    return result


def flags_outside(fences: Fences, values: Floats, groups: Ints, epsilon: float) -> Flags:
    """Flag the values beyond their group's fences, scored by their distance from the inner one."""
    # Rounding keeps order, so single precision finds every candidate, and its fences stay in the cache.
    with np.errstate(over="ignore"):
        single, (lower, upper) = values.astype(np.float32), fences.single_precision
    position = np.flatnonzero(
        (single >= upper.take(groups, mode="wrap")) | (single <= lower.take(groups, mode="wrap"))
    )
    group = groups[position]
    position = position[beyond(values[position], fences.lower[group], fences.upper[group], epsilon)]
    group = groups[position]
    return flags_with_levels(
        position, values[position], {name: getattr(fences, name)[group] for name in BOUNDS}, epsilon
    )


def flags_with_levels(position: Ints, value: Floats, bounds: dict[str, Floats], epsilon: float) -> Flags:
    """Flag values known to be beyond their inner bounds, as extreme if beyond the outer ones too."""
    extreme = beyond(value, bounds["extreme_lower"], bounds["extreme_upper"], epsilon)
    with np.errstate(over="ignore"):
        excess = np.fmax(bounds["lower"] - value, value - bounds["upper"])
    return Flags.of(position, extreme, excess, None, **bounds)
