"""A column's values in time order, with the usual size of a step around each."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from farout.methods.auto.column.scale import Scale
from farout.methods.auto.series.trend import trend_of
from farout.stats.arrays import Bools, Floats, Ints

WINDOW = 8
"""How many steps on each side give the usual size of a step."""
_FIXED_POINT = 256
"""Logarithms are summed as whole numbers, so that a sum does not depend on the groups before."""


@dataclass(frozen=True)
class Points:
    """Group i holds positions `offsets[i]` to `offsets[i + 1]`. Step i leads from position i - 1 to i."""

    values: Floats
    times: Floats
    rows: Ints
    offsets: Ints
    rounding: Floats
    """The column's precision at each value, on the scale of `values`."""
    scale: Scale
    trend: Floats | None = None
    """What has been taken off the values."""

    def without_trend(self) -> Points:
        trend = trend_of(self.values, self.times, self.offsets)
        return self if trend is None else replace(self, values=self.values - trend, trend=trend)

    def with_trend(self, at: Ints) -> Floats:
        """The values at these positions, as they were before the trend was taken off."""
        return self.values[at] if self.trend is None else self.values[at] + self.trend[at]

    def trend_step(self, at: Ints) -> Floats:
        """How far the trend moves in one step, near each position."""
        if self.trend is None:
            return np.zeros(len(at))
        at = np.maximum(at, self.extent(at)[0] + 1)
        return np.abs(self.trend[at] - self.trend[at - 1])

    def __len__(self) -> int:
        return len(self.values)

    def group(self, at: Ints) -> Ints:
        return np.searchsorted(self.offsets, at, "right") - 1

    def extent(self, at: Ints) -> tuple[Ints, Ints]:
        """The first position of each position's group, and the one after its last."""
        group = self.group(at)
        return self.offsets[group], self.offsets[group + 1]

    @cached_property
    def starts(self) -> Bools:
        starts = np.zeros(len(self) + 1, bool)
        starts[self.offsets] = True
        return starts[:-1]

    @cached_property
    def steps(self) -> Floats:
        """Zero at the start of a group."""
        steps: Floats = np.diff(self.values, prepend=0)
        steps[self.starts] = 0
        return steps

    def usual_step(self, at: Ints, skipped: int) -> tuple[Floats, Ints]:
        """The mean logarithm of the steps near each position, less the next `skipped`, and their count."""
        first, end = self.extent(at)
        low = np.maximum(np.minimum(at - WINDOW, end - 2 * WINDOW - skipped), first + 1)
        high = np.minimum(low + 2 * WINDOW + skipped, end)
        start, stop = np.clip(at, low, high), np.clip(at + skipped, low, high)
        sums, count = self._log_sums, high - low - (stop - start)
        return (sums[high] - sums[low] - sums[stop] + sums[start]) / (_FIXED_POINT * count), count

    @cached_property
    def relative_steps(self) -> NDArray[np.float32]:
        """The logarithm of each step over the usual one nearby, roughly. Infinite near its ends."""
        relative, width = np.full(len(self), np.inf, np.float32), 2 * WINDOW + 1
        if len(self) > width:
            inner, sums = slice(WINDOW, len(self) - WINDOW), self._log_sums
            relative[inner] = self._logs[inner] - (sums[width:] - sums[:-width])
            relative[inner] *= np.float32(1 / (2 * WINDOW))
            relative[inner] += self._plain_logs[inner]
            relative *= np.float32(1 / _FIXED_POINT)
            relative[np.clip(self.offsets[:, None] + np.arange(-WINDOW, WINDOW + 1), 0, len(self) - 1)] = (
                np.inf
            )
        return relative

    def spread_out(self, per_group: NDArray[Any]) -> NDArray[Any]:
        return np.repeat(per_group, np.diff(self.offsets))

    def ties(self, at: Ints) -> Floats:
        """The share of steps that are zero, in each position's group."""
        share: Floats = 1 - self._moves[0] / np.maximum(np.diff(self.offsets) - 1, 1)
        return share[self.group(at)]

    @cached_property
    def series_log_step(self) -> Floats:
        """Per group, the mean logarithm of its steps other than ties. NaN where those are too few to tell."""
        counts, sums = self._moves
        return np.where(counts > 4, sums / (_FIXED_POINT * counts), np.nan)

    @cached_property
    def _moves(self) -> tuple[Floats, Floats]:
        """Per group, the count of its steps other than ties, and the sum of their logarithms."""
        moved, filled = self.steps != 0, np.diff(self.offsets) > 0
        counts, sums = np.zeros((2, len(filled)))
        for total, values in ((counts, moved), (sums, self._plain_logs * moved)):
            total[filled] = np.add.reduceat(values, self.offsets[:-1][filled], dtype=np.int64)
        return counts, sums

    @cached_property
    def usual_level(self) -> tuple[Floats, Floats]:
        """Per group, the median and the spread of evenly spaced values."""
        return _level(self._evenly(self.offsets[:-1], self.offsets[1:], 99))

    def surroundings(self, start: Ints, stop: Ints) -> tuple[Floats, Floats, Floats]:
        """For each run: the level just before it, just after it, and how much the series varies over as long.

        Where one side is missing, the other stands in.
        """
        (first, end), length = self.extent(start), stop - start
        left = np.median(self.values[np.maximum(start[:, None] - 1 - np.arange(3), first[:, None])], axis=1)
        right = np.median(self.values[np.minimum(stop[:, None] + np.arange(3), end[:, None] - 1)], axis=1)
        reach = np.maximum(length, 3)
        before = _level(self._evenly(np.maximum(start - reach, first), start, 19))[1]
        after = _level(self._evenly(stop, np.minimum(stop + reach, end), 19))[1]
        # One side may hold another fault, so the steadier one weighs more.
        low, high = np.fmin(before, after), np.fmax(before, after)
        return (
            np.where(start > first, left, right),
            np.where(stop < end, right, left),
            np.minimum(high, 2 * low),
        )

    def _evenly(self, start: Ints, stop: Ints, count: int) -> Floats:
        """So many values from each range of positions; NaN for an empty one."""
        at = start[:, None] + (stop - start)[:, None] * (2 * np.arange(count) + 1) // (2 * count)
        values = self.values if len(self) else np.full(1, np.nan)
        return np.where((stop > start)[:, None], values.take(at, mode="clip"), np.nan)

    @cached_property
    def _plain_logs(self) -> Ints:
        return _fixed_log(np.maximum(np.abs(self.steps), self.rounding / 2))

    @cached_property
    def _logs(self) -> Ints:
        """Each step's size, which is at least a share of its group's usual step: many series mostly tie."""
        floor = np.nan_to_num((self.series_log_step - 2) * _FIXED_POINT, nan=-1e6).astype(np.int32)
        found: Ints = np.maximum(self._plain_logs, self.spread_out(floor))
        return found

    @cached_property
    def _log_sums(self) -> Ints:
        sums = np.zeros(len(self) + 1, np.int64)
        np.cumsum(self._logs, out=sums[1:])
        return sums


def _level(values: Floats) -> tuple[Floats, Floats]:
    """The median of each row, and half the range of its middle four fifths."""
    values.sort(axis=1)
    count = values.shape[1]
    return values[:, count // 2], (values[:, -1 - count // 10] - values[:, count // 10]) / 2


def _fixed_log(sizes: Floats) -> Ints:
    return (np.log(np.clip(sizes, 1e-37, 1e37).astype(np.float32)) * _FIXED_POINT).astype(np.int32)
