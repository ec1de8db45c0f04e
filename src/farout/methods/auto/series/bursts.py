"""Find bursts: stretches in which a steady series keeps jumping away and back, as with a failing sensor."""

from __future__ import annotations

import numpy as np

from farout.methods.auto.series.points import Points
from farout.methods.auto.series.run_cells import RunCells
from farout.stats.arrays import Floats, Ints, spans
from farout.stats.slices import Slices

_LARGE_STEP, _FAR = 15, 6
"""In the usual steps of the whole series, and in its spreads."""
_LONGEST_PAUSE = 48
_FEWEST_JUMPS, _JUMP_SHARE = 6, 0.7
"""A jump covers this share of the burst's height in one step. A flood has no more than a few."""
_AWAY_SHARE, _RETURN_SHARE = 0.2, 0.4
_AWAY, _SURELY_AWAY = 5, 20
"""In units of what the series does around the burst."""


def find_bursts(points: Points) -> RunCells:
    """Every cell of every burst, since none of its readings can be trusted. Those far away are `sure`."""
    start, stop = _unsettled(points)
    length = stop - start
    left, right, variation = points.surroundings(start, stop)
    # Its surroundings may hold another burst, so they count only as far as they are usual for the series.
    median, spread = (each[points.group(start)] for each in points.usual_level)
    left, right = (np.clip(level, median - 2 * spread, median + 2 * spread) for level in (left, right))
    variation = np.minimum(variation, spread)
    at, burst = spans(start, length), np.repeat(np.arange(len(start)), length)
    residual = (
        points.values[at] - left[burst] - (right - left)[burst] * (at - start[burst] + 0.5) / length[burst]
    )
    log_step = points.series_log_step[points.group(start)]
    allowance = np.maximum(variation, np.abs(right - left) / 2)
    distance = np.abs(residual) / np.hypot(np.exp(log_step), allowance)[burst]
    away = distance > _AWAY
    height = Slices.of(np.abs(residual[away]), burst[away], len(start)).quantile(0.75)
    step = points.steps[at]
    ups, downs = (np.bincount(burst, s * step > _JUMP_SHARE * height[burst], len(start)) for s in (1, -1))
    erratic = (ups + downs >= _FEWEST_JUMPS) & (np.minimum(ups, downs) > 1)
    # A flood ebbs, so its last value before each return is close to the usual level.
    last = away & ~np.append(away[1:] & (burst[1:] == burst[:-1]), False)
    erratic &= Slices.of(np.abs(residual[last]), burst[last], len(start)).median > _RETURN_SHARE * height
    # Scattered spikes are judged one by one.
    erratic &= np.bincount(burst, away, len(start)) > np.maximum(_AWAY_SHARE * length, _FEWEST_JUMPS)
    sure = (distance > _SURELY_AWAY)[erratic[burst]]
    return RunCells.of(points.rows, points.times, start[erratic], stop[erratic], sure)


def _unsettled(points: Points) -> tuple[Ints, Ints]:
    """The starts and stops of the stretches of large steps and far values, with short pauses."""
    usual = points.spread_out(_LARGE_STEP * np.exp(points.series_log_step))
    large = np.abs(points.steps) > np.maximum(usual, 10 * points.rounding)
    if large.sum() < _FEWEST_JUMPS:
        return np.empty(0, np.intp), np.empty(0, np.intp)
    median, spread = points.usual_level
    distance: Floats = np.abs(points.values - points.spread_out(median))
    at = np.flatnonzero(large | (distance > np.maximum(points.spread_out(_FAR * spread), usual)))
    opens = np.flatnonzero(
        (np.diff(at, prepend=-np.inf) > _LONGEST_PAUSE) | (np.diff(points.group(at), prepend=-1) > 0)
    )
    start, stop = at[opens], at[np.append(opens[1:], len(at)) - 1] + 1
    first, end = points.extent(start)
    kept = (np.add.reduceat(large[at], opens, dtype=np.int64) >= _FEWEST_JUMPS) & (
        stop - start < 0.4 * (end - first)
    )
    return start[kept], stop[kept]
