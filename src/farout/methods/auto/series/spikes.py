"""Compare a value with its neighbours in time, and with the same point of other cycles."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from farout.methods.auto.series.breaks import Breaks
from farout.methods.auto.series.points import Points
from farout.stats.arrays import Bools, Floats, Ints

SHORTEST = 5
"""A series with fewer values is not judged."""
_SIDE = 3
_CYCLES = (
    (4,),
    (5,),
    (7,),
    (12,),
    (24,),
    (30, 31, 28),
    (48,),
    (52,),
    (96,),
    (144,),
    (168,),
    (288,),
    (365, 366),
)
"""The rows in a week, month or year of common spacings, and in a day of readings."""
_RECURRING = 0.3


def find_spikes(points: Points, sampled: Ints, listed: float) -> tuple[Breaks, Breaks, Ints]:
    """The cells that are over `listed` spreads from their neighbours, and all the `sampled` ones.

    Last come the rows that would be listed but for a cycle.
    """
    into = points.relative_steps
    out = np.append(into[1:], np.float32(-np.inf))
    # Only a cell with large steps on both sides, or a very large one on either, can be so far.
    chosen = (np.minimum(into, out) > np.log(0.8 * listed)) | (np.maximum(into, out) > np.log(2 * listed))
    chosen[sampled] = True
    at = np.flatnonzero(chosen)
    first, end = points.extent(at)
    at = at[end - first >= SHORTEST]
    breaks = _compared(points, at)
    far = np.flatnonzero(np.abs(breaks.z()) > listed)
    residual = breaks.residual.copy()
    residual[far] = _without_cycles(points, at[far], residual[far])
    breaks = replace(breaks, residual=residual, size=residual)
    z = np.abs(breaks.z())
    return (
        breaks.take(z > listed),
        breaks.take(np.isin(at, sampled, kind="table")),
        breaks.row[far[z[far] <= listed]],
    )


def _compared(points: Points, at: Ints) -> Breaks:
    """Against the line between the two nearest values, each drawn in to the range of the other neighbours."""
    first, end = points.extent(at)
    low = np.maximum(np.minimum(at - _SIDE, end - 2 * _SIDE - 1), first)
    count, index = np.minimum(end - low - 1, 2 * _SIDE), np.arange(len(at))
    others = low[:, None] + np.arange(2 * _SIDE)
    others += others >= at[:, None]
    near = np.where(others < end[:, None], points.values.take(others, mode="clip"), np.nan)
    near.sort(axis=1)
    before, after = np.where(at > first, at - 1, at + 1), np.where(at + 1 < end, at + 1, at - 1)
    left, right = (np.clip(points.values[i], near[:, 1], near[index, count - 2]) for i in (before, after))
    time, times = points.times[at], points.times
    since, until = np.abs(time - times[before]), np.abs(times[after] - time)
    line = left + (right - left) * np.where(since + until > 0, since / (since + until), 0.5)
    middle = near[index, (count - 1) // 2] / 2 + near[index, count // 2] / 2
    allowance = np.maximum(np.abs(right - left) / 2, np.abs(line - middle))
    log_step, steps = points.usual_step(at, 2)
    # A value that is far in time from both of its neighbours may differ more from them.
    usual_gap = (times[low + count] - times[low] - np.maximum(since, until)) / (count - 1)
    widening = np.where(usual_gap > 0, np.maximum(np.minimum(since, until) / usual_gap, 1), 1) ** 0.75
    residual, edge = points.values[at] - line, (at + 1 == end).astype(float) - (at == first)
    trend = points.trend_step(at)
    return Breaks(
        row=points.rows[at],
        residual=residual,
        size=residual,
        log_step=log_step + np.log(widening),
        steps=steps.astype(float),
        allowance=np.maximum(allowance * widening, trend * np.abs(edge)),  # a trend may turn at the end
        edge=edge,
        first_row=points.rows[at],
        length=np.ones(len(at)),
        ratio=np.zeros(len(at)),
        trend=trend,
        ties=points.ties(at),
        start=time,
        end=time,
    )


def _without_cycles(points: Points, at: Ints, residual: Floats) -> Floats:
    """The residuals, less what recurs at their point of the cycle: a low Sunday, or each first of a month."""
    (first, end), group = points.extent(at), points.group(at)
    signs = np.zeros(len(points), np.int8)
    signs[at] = sign = np.sign(residual)

    def matches(lag: int) -> Bools:
        found: Bools = (at + lag >= first) & (at + lag < end) & (signs.take(at + lag, mode="clip") == sign)
        return found

    groups = len(points.offsets) - 1
    hits = np.array(
        [np.bincount(group, np.any(list(map(matches, lags)), axis=0), groups) for lags in _CYCLES]
    )
    chance = np.bincount(group, minlength=groups) / np.maximum(np.diff(points.offsets), 1)
    recurring = hits.max(axis=0) >= np.bincount(group, minlength=groups) * (_RECURRING + chance) + 1
    cycle, result = np.where(recurring, hits.argmax(axis=0), -1)[group], residual.copy()
    for number in np.unique(cycle[cycle >= 0]).tolist():
        chosen = np.flatnonzero(cycle == number)
        lags = np.array(_CYCLES[number])
        others = []
        for direction in (-1, 1):
            place = at[chosen]
            for _ in range(2):
                tried = place[:, None] + direction * lags
                alike = signs.take(tried, mode="clip") == sign[chosen, None]
                place = tried[np.arange(len(chosen)), alike.argmax(axis=1)]
                inside = (place >= first[chosen]) & (place < end[chosen])
                others.append(
                    np.where(inside, _compared(points, np.where(inside, place, at[chosen])).size, np.nan)
                )
        ordered = np.sort(others, axis=0)
        count, index = np.maximum((~np.isnan(ordered)).sum(axis=0), 1), np.arange(len(chosen))
        left = residual[chosen] - (ordered[(count - 1) // 2, index] + ordered[count // 2, index]) / 2
        result[chosen] = np.where(np.abs(left) < np.abs(residual[chosen]), left, residual[chosen])
    return result
