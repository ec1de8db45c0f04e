"""One pass over each column in time order, which lists the cells that may break their series."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from farout.methods.auto.column.scale import LARGEST, Scale
from farout.methods.auto.column.traits import TURN, Traits
from farout.methods.auto.series.breaks import Breaks
from farout.methods.auto.series.bursts import find_bursts
from farout.methods.auto.series.points import Points
from farout.methods.auto.series.run_cells import RunCells
from farout.methods.auto.series.shifts import find_shifts
from farout.methods.auto.series.spikes import SHORTEST, find_spikes
from farout.methods.auto.series.stuck import find_stuck
from farout.methods.base import FitData
from farout.stats.arrays import Ints, spans
from farout.stats.placeholders import looks_like_placeholder
from farout.stats.sampling import uniform
from farout.stats.series import Series

_SAMPLED_CELLS = 30_000
_LISTED = (2.2, 3.0)
"""A cell within so many spreads of its neighbours agrees with them: in any table, and in a large one."""


@dataclass(frozen=True)
class Found:
    """What the pass found in one column."""

    breaks: Breaks
    """Ascending by row, like the next four."""
    stuck: RunCells
    bursts: RunCells
    unjudged: Ints
    """The rows of series that are too short."""
    recurring: Ints
    """The rows that stand out as the same point of other cycles does."""
    sample: Breaks
    """Cells taken at random, and runs at the same rate."""


def search(data: FitData, columns: Mapping[str, tuple[Traits, Scale]]) -> dict[str, Found]:
    rate = _SAMPLED_CELLS / max(int(data.group_sizes.sum()), 1)
    found = {}
    for name, blocks in data.map_series(list(columns), partial(_search, columns, rate, data.seed)).items():
        breaks = Breaks.concat([block.breaks for block in blocks])
        found[name] = Found(
            breaks.take(np.argsort(breaks.row)),
            RunCells.in_row_order([block.stuck for block in blocks]),
            RunCells.in_row_order([block.bursts for block in blocks]),
            np.sort(np.concatenate([block.unjudged for block in blocks])),
            np.sort(np.concatenate([block.recurring for block in blocks])),
            Breaks.concat([block.sample for block in blocks]),
        )
    return found


@np.errstate(all="ignore")  # a worker thread has its own state
def _search(
    columns: Mapping[str, tuple[Traits, Scale]], rate: float, seed: int, name: str, series: Series
) -> Found:
    traits, scale = columns[name]
    stuck, stuck_at = find_stuck(series)
    kept = ~traits.is_set_aside(series.values)
    stuck = stuck.take(kept[stuck_at] | ~looks_like_placeholder(series.values[stuck_at]))
    kept[stuck_at] = False
    values, times, rows, offsets = series.values, series.times, series.rows, series.offsets
    if not kept.all():
        offsets = np.append(0, np.cumsum(kept))[offsets]
        values, times, rows = values[kept], times[kept], rows[kept]
    values = traits.transform(np.clip(values, -LARGEST, LARGEST))
    if traits.cut is not None:
        turns = np.rint(np.diff(values, prepend=0) / TURN) * (np.abs(np.diff(values, prepend=0)) <= TURN)
        values = values - TURN * np.cumsum(turns)
    points = Points(scale.forward(values), times, rows, offsets, traits.grain * scale.slope(values), scale)
    lengths = np.diff(offsets)
    unjudged = rows[spans(offsets[:-1], lengths * (lengths < SHORTEST))]
    bursts, points = find_bursts(points), points.without_trend()
    spikes, sample, recurring = find_spikes(points, _sampled(offsets, rate, seed, rows), _LISTED[rate < 0.1])
    shifts = find_shifts(points)
    runs = shifts.take(~np.isin(shifts.row, bursts.row))
    spikes = spikes.take(~np.isin(spikes.row, np.append(runs.row, bursts.row)))
    sample = sample.take(~np.isin(sample.row, bursts.row))
    events = runs.take((runs.row == runs.first_row) & (uniform(runs.row, seed) < rate))
    return Found(
        Breaks.concat([spikes, runs]), stuck, bursts, unjudged, recurring, Breaks.concat([sample, events])
    )


def _sampled(offsets: Ints, rate: float, seed: int, rows: Ints) -> Ints:
    """Evenly spaced positions in each series, from a start that its first row decides."""
    if rate >= 1:
        return np.arange(len(rows))
    first, length = offsets[:-1][np.diff(offsets) > 0], np.diff(offsets)[np.diff(offsets) > 0]
    start = uniform(rows[first], seed)
    count = np.ceil(length * rate - start).astype(np.int64)
    nth = spans(np.zeros(len(count), np.int64), count)
    place = ((nth + np.repeat(start, count)) / rate).astype(np.int64)
    found: Ints = np.repeat(first, count) + np.minimum(place, np.repeat(length, count) - 1)
    return found
