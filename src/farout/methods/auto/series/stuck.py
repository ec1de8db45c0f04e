"""Find stuck readings: one value, repeated far longer than the ties around it make likely."""

from __future__ import annotations

from math import lgamma

import numpy as np

from farout.methods.auto.series.run_cells import RunCells
from farout.stats.arrays import Bools, Floats, Ints, spans
from farout.stats.series import Series

_SHORTEST, _FLANK, _FLANK_WEIGHT = 6, 24, 0.25
"""Ties come in clusters, so the steps around a run count for only a share of their number."""
_UNLIKELY, _IMPOSSIBLE = 1e-6, 1e-9
_USUAL_RUNS, _USUAL_SHARE = 5, 0.25
"""A value is a state, such as "off", if so many long runs of it lie across this share of its series."""


def find_stuck(series: Series) -> tuple[RunCells, Ints]:
    """The stuck cells, and their positions in the series."""
    values, offsets = series.values, series.offsets
    tie = np.zeros(len(values) + 1, bool)
    tie[1:-1] = values[1:] == values[:-1]
    tie[offsets] = False
    edges = np.flatnonzero(tie[1:] != tie[:-1])
    start, stop = edges[::2], edges[1::2] + 1
    start, stop = start[stop - start >= _SHORTEST], stop[stop - start >= _SHORTEST]
    group = np.searchsorted(offsets, start, "right") - 1
    first, end, length = offsets[group], offsets[group + 1], stop - start
    flanks = np.concatenate(
        [start[:, None] - 1 - np.arange(_FLANK), stop[:, None] + 1 + np.arange(_FLANK)], 1
    )
    inside = (flanks > first[:, None]) & (flanks < end[:, None])
    steps = np.where(inside, values.take(flanks, mode="clip") - values.take(flanks - 1, mode="clip"), np.nan)
    # Ties of the same value may be the same fault, after a pause.
    ties = ((steps == 0) & (values.take(flanks, mode="clip") != values[start, None])).sum(axis=1)
    chance = _chance_of_ties(length - 1, ties, (np.abs(steps) > 0).sum(axis=1))
    # A running total that sometimes stands still may do so for long.
    counter = _is_running_total(values, offsets, group)
    at = np.flatnonzero((chance < _UNLIKELY) & ~(counter & (ties > 0)))
    at = at[[not _is_usual(values, start, length, group, run, end[run] - first[run]) for run in at.tolist()]]
    start, stop, first, end, steps = start[at], stop[at], first[at], end[at], steps[at]
    sure = (chance[at] < _IMPOSSIBLE) & (values[start] != 0) & ~counter[at]

    value, largest_step = values[start], np.fmax.reduce(np.abs(steps), axis=1)
    before, after = values[np.maximum(start - 1, first)], values[np.minimum(stop, end - 1)]
    abrupt = np.abs(value - before) > largest_step
    # A series that comes to rest at its limit, step by step, is saturated: full humidity, or an empty tank.
    limit = np.array(
        [v in (values[a:b].min(), values[a:b].max()) for v, a, b in zip(value, first, end, strict=True)], bool
    )
    saturated = limit & ~abrupt & (np.abs(value - after) <= largest_step)
    start = start + (~abrupt & (start > first))  # the first of the readings is a true one
    start, stop, sure = start[~saturated], stop[~saturated], sure[~saturated]
    cells = RunCells.of(series.rows, series.times, start, stop, np.repeat(sure, stop - start))
    return cells, spans(start, stop - start)


def _is_running_total(values: Floats, offsets: Ints, group: Ints) -> Bools:
    """Whether each of these groups hardly ever falls."""
    groups, each = np.unique(group, return_inverse=True)
    steps = (np.diff(values[offsets[g] : offsets[g + 1]]) for g in groups.tolist())
    return np.array([(step < 0).sum() <= 0.1 * (step > 0).sum() for step in steps], bool)[each]


def _chance_of_ties(count: Ints, ties: Ints, moves: Ints) -> Floats:
    """The beta-geometric chance of `count` ties in a row, given the ties and moves nearby."""
    a, b, log_gamma = 0.5 + _FLANK_WEIGHT * ties, 0.5 + _FLANK_WEIGHT * moves, np.vectorize(lgamma, "d")
    chance: Floats = np.exp(log_gamma(a + count) - log_gamma(a) + log_gamma(a + b) - log_gamma(a + b + count))
    return chance


def _is_usual(values: Floats, start: Ints, length: Ints, group: Ints, run: int, size: int) -> bool:
    """Whether its series has many other runs that are about as long."""
    others = slice(*np.searchsorted(group, [group[run], group[run] + 1]))
    alike = (3 * length[others] >= length[run]) & (start[others] != start[run])
    same = start[others][alike & (values[start[others]] == values[start[run]])]
    recurs = len(same) >= _USUAL_RUNS - 1 and same[-1] - same[0] > _USUAL_SHARE * size
    return bool(recurs or length[others][alike].sum() > _USUAL_SHARE * size)
