"""What the methods with one pair of fences per group share: the fit over slices, and the one `score`."""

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
from farout.methods.small_groups import adopt, excuse_small, wanting_parents
from farout.stats.arrays import Bools, Floats, Ints
from farout.stats.slices import Slices

_FAR_APART = 1e3
_NARROWEST = 1e-150  # below this, squared distances vanish


class FenceMethod(OneColumn):
    @abstractmethod
    def fences(self, slices: Slices) -> Fences:
        """Each group's fences, on the scale of `slices`, which are already transformed.

        The statistics include `centre`, the expected value, and `low`, `high` and `unit`: a score is the
        distance below `low` or above `high`, in units.
        """

    def fit(self, data: FitData, columns: Sequence[str]) -> Fit:
        blocks = data.map_slices(columns, partial(self._fit_block, data.min_group_size))
        fences = {column: Fences.concat(blocks[column]) for column in columns}
        if wanting := wanting_parents(data, fences):
            coarse, parent = data.coarser()
            for column, above in self.fit(coarse, wanting).fences.items():
                fences[column] = adopt(fences[column], above, parent)
        return Fit(fences)

    def pooled(self, slices: Slices) -> Fences:
        """The fences of a whole column, taken as one group."""
        return self._fit_block(1, "", slices)

    def _fit_block(self, min_group_size: int, column: str, slices: Slices) -> Fences:
        with np.errstate(all="ignore"):
            scaled, parameters = self.scale.apply(slices)
            fences = self.fences(scaled)
            width = scaled.maximum - scaled.minimum
            hopeless = ~np.isfinite(fences.upper - fences.lower) | ((width > 0) & (width < _NARROWEST))
            fences = fences.excusing(hopeless, "the values are too large or too small to compute with")
            bounds = {name: getattr(fences, name) for name in BOUNDS}
            fences = Fences(
                fences.n,
                **self.in_units(bounds, parameters, np.arange(len(slices))),
                statistics=slices.summary() | fences.statistics | parameters,
                not_assessed=fences.not_assessed,
            )
        return excuse_small(fences, min_group_size)

    def score(self, fit: Fit, batch: Batch) -> Scored:
        scored = Scored({})
        for column, fences in fit.fences.items():
            values = self.admit(column, batch.numbers(column), scored)
            flags = outside(fences, values, batch.group, batch.epsilon(column))
            group, known = batch.group[flags.position], fences.statistics
            low, high, unit, centre = (known[name][group] for name in ("low", "high", "unit", "centre"))
            with np.errstate(all="ignore"):
                value = self.scale.forward(values[flags.position], known, group)
                score = np.maximum(low - value, value - high) / unit
                scored.flags[column] = replace(
                    flags, score=score, expected=self.scale.inverse(centre, known, group)
                )
            scored.unassessed.extend(fences.unassessed(column, batch.group, values))
        return scored


class TwoLevels(FenceMethod, Multiples):
    """A fence method whose two levels are multiples of a spread."""

    def scaled_fences(
        self, n: Ints, centre: Floats, low: Floats, high: Floats, unit: Floats, **statistics: Floats
    ) -> Fences:
        """Fences some units below `low` and above `high`."""
        scoring = {"centre": centre, "low": low, "high": high, "unit": unit}
        return Fences.of(n, self.reach(low, high, unit, unit), statistics | scoring)


def beyond(values: Floats, lower: Floats, upper: Floats, epsilon: float) -> Bools:
    """Whether values lie outside their fences by more than rounding can explain."""
    with np.errstate(over="ignore", invalid="ignore"):
        fence = np.abs(np.where(values < lower, lower, upper))
        size = np.fmax(*(np.where(np.isfinite(bound), np.abs(bound), 0) for bound in (lower, upper)))
        # A fence near zero may be a difference of large numbers, and have their rounding error. On a log
        # scale it is truly small, and positive: there the far fence must not swamp it.
        size = np.where((lower > 0) & (values > 0), np.fmin(size, _FAR_APART * fence), size)
        slack = np.fmin(1e-9 * fence, 1e-6 * (upper - lower)) + 8 * epsilon * size
        result: Bools = (values < lower - slack) | (values > upper + slack)
    return result


def outside(fences: Fences, values: Floats, groups: Ints, epsilon: float) -> Flags:
    """The values beyond their group's fences, scored by how far beyond the inner one they lie."""
    # Rounding keeps order, so single precision finds every candidate, and its fences stay in the cache.
    with np.errstate(over="ignore"):
        rough, (lower, upper) = values.astype(np.float32), fences.rough
    position = np.flatnonzero(
        (rough >= upper.take(groups, mode="wrap")) | (rough <= lower.take(groups, mode="wrap"))
    )
    group = groups[position]
    position = position[beyond(values[position], fences.lower[group], fences.upper[group], epsilon)]
    group = groups[position]
    return graded(
        position, values[position], {name: getattr(fences, name)[group] for name in BOUNDS}, epsilon
    )


def graded(position: Ints, value: Floats, bounds: dict[str, Floats], epsilon: float) -> Flags:
    """Flags for values that are beyond their inner bounds."""
    extreme = beyond(value, bounds["extreme_lower"], bounds["extreme_upper"], epsilon)
    with np.errstate(over="ignore"):
        excess = np.fmax(bounds["lower"] - value, value - bounds["upper"])
    return Flags.of(position, extreme, excess, None, **bounds)
