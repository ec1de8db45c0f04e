"""Replace a value by interpolating between its neighbours in `order_by`."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from farout.methods.base import FitData
from farout.methods.batch import Batch
from farout.stats.arrays import Floats, Ints
from farout.stats.floats import as_time
from farout.stats.series import Series
from farout.stats.slices import Slices
from farout.treatments.base import Cells, Replacement, Treatment


@dataclass(frozen=True)
class _Gaps:
    """The cells that are flagged or missing, in source order."""

    row: Ints
    group: Ints
    time: Floats


class Interpolate(Treatment):
    """Put in the point on the straight line, over `order_by`, between the group's unflagged neighbours."""

    name: Literal["interpolate"] = "interpolate"
    ordered = True

    def prepare(self, unflagged: FitData, column: str) -> tuple[Ints, Floats]:
        assert unflagged.order_by
        parts = unflagged.map_batches(
            [column, unflagged.order_by], partial(_find_gaps, column, unflagged.order_by)
        )
        gaps = _Gaps(*map(np.concatenate, zip(*parts, strict=True)))
        values = np.full(len(gaps.row), np.nan)
        for index, found in unflagged.map_series([column], partial(_interpolate, gaps))[column]:
            values[index] = found
        return gaps.row, values

    def replace(self, prepared: tuple[Ints, Floats], cells: Cells) -> Replacement:
        rows, filled = prepared
        values = filled[np.searchsorted(rows, cells.row)]
        return Replacement(values, {"there is no unflagged value both before and after it": np.isnan(values)})


def _find_gaps(column: str, order_by: str, batch: Batch) -> tuple[Ints, Ints, Floats]:
    position = np.flatnonzero(np.isnan(batch.numbers(column)))
    return batch.rows[position], batch.group[position], as_time(batch.table[order_by].take(position))


def _interpolate(gaps: _Gaps, column: str, series: Series) -> tuple[Ints, Floats]:
    """Return which gaps these series can fill, and their interpolated values."""
    index = np.flatnonzero(
        (gaps.group >= series.first) & (gaps.group < series.first + len(series.offsets) - 1)
    )
    group, time, row = gaps.group[index].astype(np.int64) - series.first, gaps.time[index], gaps.row[index]
    times_of_group = Slices(series.times, series.offsets[group], np.diff(series.offsets)[group])

    def precedes(rank: Ints) -> np.ndarray:
        at, rows = times_of_group.at(rank), series.rows.take(times_of_group.start + rank, mode="clip")
        return np.where(at == time, rows < row, at < time)

    earlier = times_of_group.search(precedes, times_of_group.n)
    inside = (earlier > 0) & (earlier < times_of_group.n)
    after = (times_of_group.start + earlier)[inside]
    span = series.times[after] - series.times[after - 1]
    with np.errstate(all="ignore"):
        share = np.where(span > 0, (time[inside] - series.times[after - 1]) / span, 0.5)
        return index[inside], series.values[after - 1] + share * (
            series.values[after] - series.values[after - 1]
        )
