"""The local trend of a smooth series, such as a running total or a population.

Such a series moves far more than it wavers, so its values are judged once the trend is taken off.
"""

from __future__ import annotations

import numpy as np

from farout.stats.arrays import Floats, Ints, spans

_SIDE, _SHORTEST = 3, 8
_STEADY = 0.75
"""A series is smooth if this share of its steps go the same way as the one before."""
_GAP = 3
"""A step of so many times the usual duration spans a gap, across which the trend may have ended."""


def trend_of(values: Floats, times: Floats, offsets: Ints) -> Floats | None:
    """The sum of the steps that the neighbouring steps suggest. Zero for other series; None if all are."""
    groups = _smooth_groups(values, offsets)
    if not len(groups):
        return None
    first, length = offsets[groups], np.diff(offsets)[groups]
    at = spans(first + 1, length - 1)
    steps, durations = values[at] - values[at - 1], times[at] - times[at - 1]
    ends, count = np.repeat(np.cumsum(length - 1), length - 1), np.repeat(length - 1, length - 1)
    index = np.arange(len(at))
    others = np.clip(index - _SIDE, ends - count, ends - 2 * _SIDE - 1)[:, None] + np.arange(2 * _SIDE)
    others += others >= index[:, None]
    slopes = np.sort(np.where(durations > 0, steps / durations, 0)[others], axis=1)
    expected = (slopes[:, _SIDE - 1] + slopes[:, _SIDE]) / 2 * durations
    gap = durations > _GAP * durations[others].mean(axis=1)
    trend = np.zeros(len(values))
    trend[at] = np.where(gap, np.clip(expected, np.minimum(steps, 0), np.maximum(steps, 0)), expected)
    for start, stop in zip(first.tolist(), (first + length).tolist(), strict=True):
        np.cumsum(trend[start:stop], out=trend[start:stop])
    return trend


def _smooth_groups(values: Floats, offsets: Ints) -> Ints:
    groups = np.flatnonzero(np.diff(offsets) >= _SHORTEST)
    rises, falls = values[1:] > values[:-1], values[1:] < values[:-1]
    steady = np.append((rises[1:] & rises[:-1]) | (falls[1:] & falls[:-1]), False)
    ranges = np.stack([offsets[groups], offsets[groups + 1] - 2], axis=1).ravel()
    counts = np.add.reduceat(steady, ranges, dtype=np.int64)[::2] if len(groups) else np.empty(0)
    smooth: Ints = groups[counts >= _STEADY * (np.diff(offsets)[groups] - 2)]
    return smooth
