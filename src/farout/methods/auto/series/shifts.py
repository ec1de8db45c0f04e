"""Find runs at another level or scale: they start and end abruptly, unlike a flood or a price rise."""

from __future__ import annotations

import numpy as np

from farout.methods.auto.series.breaks import Breaks, like_a_power_of_ten
from farout.methods.auto.series.points import Points
from farout.stats.arrays import Floats, Ints, spans

_JUMP = 6
"""A jump is a step of over this many usual steps, after which the series stays at the new level."""
_FLANK = np.arange(3)
_TRIED_ENDS = 6
_LONGEST_SHARE = 0.4
_UNEQUAL = 4
"""How many times as large one of a run's two jumps may be as the other."""
_ABOVE_VARIATION, _RESCALED, _KEPT_HEIGHT = 3, 7, 0.3
_MOST_RATIO = 10
_REGIME_RUNS, _REGIME_SHARE = 4, 0.08
"""So many runs to one side, with such a share of a series, are how it behaves: nights, or promotions."""


def find_shifts(points: Points) -> Breaks:
    """Every cell of every run. A run may also begin with its series, or last until its end."""
    start, stop, entry, exit_ = _matched(points, *_candidates(points, *_jumps(points)))
    group, length = points.group(start), stop - start
    side = 2 * group + (entry > 0)
    regime = (np.bincount(side)[side] >= _REGIME_RUNS) & (
        np.bincount(side, length)[side] > _REGIME_SHARE * np.diff(points.offsets)[group]
    )
    regime &= like_a_power_of_ten(_log_ratio(points, start, stop)) < 0.5
    return _cells(points, start[~regime], stop[~regime], entry[~regime], exit_[~regime])


def _jumps(points: Points) -> tuple[Ints, Floats]:
    """The position after each jump, and the change in level across it."""
    at = np.flatnonzero(points.relative_steps > np.log(0.9 * _JUMP))
    first, end = points.extent(at)
    at = at[end - first > 2 * len(_FLANK)]
    at = at[np.abs(points.steps[at]) > _JUMP * np.exp(points.usual_step(at, 1)[0])]
    before, after = np.median(points.values[_flanks(points, at)], axis=2)
    change, step = after - before, points.steps[at]
    # Of several steps in a row that make one jump, each counts with the whole change.
    lasting = change / step > 0.5
    return at[lasting], change[lasting]


def _flanks(points: Points, jump: Ints) -> Ints:
    """The positions just before each jump, and those just after."""
    first, end = (each[:, None] for each in points.extent(jump))
    return np.array(
        [np.maximum(jump[:, None] - 1 - _FLANK, first), np.minimum(jump[:, None] + _FLANK, end - 1)]
    )


def _log_ratio(points: Points, start: Ints, stop: Ints) -> Floats:
    """The size of the logarithm of each run's level over that beside it. Infinite where one is zero."""
    jump = np.where(start > points.extent(start)[0], start, stop)
    before, after = np.abs(points.scale.inverse(np.median(points.with_trend(_flanks(points, jump)), axis=2)))
    found: Floats = np.nan_to_num(np.abs(np.log(after / before)), posinf=np.inf)
    return found


def _log_step_ratio(points: Points, start: Ints, stop: Ints) -> Floats:
    """The same for the usual step, in the column's units, of runs at one end of their series."""
    (first, end), shares = points.extent(start), (np.arange(19) + 0.5) / 19
    beside = np.where(start > first, [np.maximum(2 * start - stop, first), start], [stop, 2 * stop - start])
    low, high = np.stack([[start, stop], np.minimum(beside, end)], axis=1)[..., None]
    at = low + 1 + ((high - low - 1) * shares).astype(np.intp)
    steps = points.scale.inverse(points.with_trend(at)) - points.scale.inverse(points.with_trend(at - 1))
    inside, outside = np.median(np.abs(steps), axis=2)
    found: Floats = np.abs(np.log(inside / outside))
    return found


def _candidates(points: Points, jump: Ints, change: Floats) -> tuple[Ints, Ints, Floats, Floats]:
    """Runs as their first position, the one after their last, and their height at the start and the end."""
    first, end = points.extent(jump)
    opening = np.repeat(np.arange(len(jump)), _TRIED_ENDS)
    closing = opening + np.tile(np.arange(1, _TRIED_ENDS + 1), len(jump))
    opening, closing = opening[closing < len(jump)], closing[closing < len(jump)]
    ratio = -change[closing] / change[opening]
    paired = (jump[closing] < end[opening]) & (ratio > 1 / _UNEQUAL) & (ratio < _UNEQUAL)
    opening, closing = opening[paired], closing[paired]
    start = np.concatenate([jump[opening], jump, first])
    stop = np.concatenate([jump[closing], end, jump])
    entry = np.concatenate([change[opening], change, -change])
    exit_ = np.concatenate([-change[closing], change, -change])
    first, end = points.extent(start)
    kept = (stop - start > 1) & (2 * (stop - start) <= end - first)
    start, stop, entry, exit_ = start[kept], stop[kept], entry[kept], exit_[kept]
    # A jump stands out from all that the series does in as long a time.
    left, right, variation = points.surroundings(start, stop)
    kept = np.minimum(np.abs(entry), np.abs(exit_)) > _ABOVE_VARIATION * variation
    # A level that lasts is a real change, unless it is a change of scale.
    (first, end), ratio = points.extent(start), _log_ratio(points, start, stop)
    long = stop - start > _LONGEST_SHARE * (end - first)
    inside = (start > first) & (stop < end) & ~long
    rescaled = (ratio > np.log(_RESCALED)) & np.isfinite(ratio)
    # A flood that ebbs, or a total that restarts, has steps of the same size as before.
    at = np.flatnonzero(kept & rescaled & ~inside & (long | (points.trend_step(start) > 0)))
    rescaled[at] = _log_step_ratio(points, start[at], stop[at]) > ratio[at] / 2
    kept &= inside | rescaled
    start, stop, entry, exit_, left, right = (each[kept] for each in (start, stop, entry, exit_, left, right))
    # Nearly all of a run keeps away from the levels on both sides of it.
    sign, length = np.sign(entry), stop - start
    floor = np.minimum(sign * left, sign * right) + _KEPT_HEIGHT * np.minimum(sign * entry, sign * exit_)
    back = np.repeat(sign, length) * points.values[spans(start, length)] < np.repeat(floor, length)
    kept = np.diff(np.append(0, np.cumsum(back))[np.append(0, np.cumsum(length))]) <= 0.05 * length
    return start[kept], stop[kept], entry[kept], exit_[kept]


def _matched(
    points: Points, start: Ints, stop: Ints, entry: Floats, exit_: Floats
) -> tuple[Ints, Ints, Floats, Floats]:
    """Runs that share no cell and no jump. The tall and short go first, and so not the gap between two."""
    if not len(start):
        return start, stop, entry, exit_
    (first, end), (left, right, _) = points.extent(start), points.surroundings(start, stop)
    usual = points.usual_level[0][points.group(start)]
    level = (left + right) / 2
    towards_usual = np.abs(level + (entry + exit_) / 2 - usual) < np.abs(level - usual)
    low, high = np.sort(np.abs([entry, exit_]), axis=0)
    open_ended = (start == first) | (stop == end)
    order = np.lexsort((-(stop - start), -np.rint(2 * np.log(low * low / high)), towards_usual, open_ended))
    taken, chosen = np.zeros(len(points) + 1, bool), []
    for run in order[~(open_ended & towards_usual)[order]].tolist():
        if not taken[start[run] : stop[run] + (stop[run] < end[run])].any():
            taken[start[run] : stop[run] + (stop[run] < end[run])] = True
            chosen.append(run)
    chosen.sort(key=start.__getitem__)
    return start[chosen], stop[chosen], entry[chosen], exit_[chosen]


def _cells(points: Points, start: Ints, stop: Ints, entry: Floats, exit_: Floats) -> Breaks:
    (first, end), length = points.extent(start), stop - start
    left, right, variation = points.surroundings(start, stop)
    opened, closed = np.where(start > first, start, stop), np.where(stop < end, stop, start)
    (log_step, steps), (log_step_after, _) = points.usual_step(opened, 1), points.usual_step(closed, 1)
    size = np.sign(entry) * np.minimum(np.abs(entry), np.abs(exit_))
    at, run = spans(start, length), np.repeat(np.arange(len(start)), length)
    share = (at - start[run] + 0.5) / length[run]
    # A run that moves like its surroundings is the series, shifted. Any other has lost the series.
    inner = np.bincount(run, np.abs(points.steps[at]) * (at > start[run]), len(start)) / (length - 1)
    shifted = (inner < 0.1 * np.abs(size))[run]
    from_line = points.values[at] - (left[run] + (right - left)[run] * share)
    residual = np.where(shifted, entry[run] + (exit_ - entry)[run] * share, from_line)
    return Breaks(
        row=points.rows[at],
        residual=residual,
        size=size[run],
        log_step=((log_step + log_step_after) / 2)[run],
        steps=steps[run].astype(float),
        allowance=np.hypot(np.minimum(np.abs(right - left), np.abs(exit_ - entry)) / 4, variation / 4)[run],
        edge=((stop == end).astype(float) - (start == first))[run],
        first_row=points.rows[start][run],
        length=length[run].astype(float),
        ratio=np.minimum(_log_ratio(points, start, stop), _MOST_RATIO)[run],
        trend=points.trend_step(opened)[run],
        ties=points.ties(start)[run],
        start=points.times[start][run],
        end=points.times[stop - 1][run],
    ).take(residual * size[run] > 0)
