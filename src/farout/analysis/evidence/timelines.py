"""Time plots of ordered data: for each column, its groups with the most flags."""

from __future__ import annotations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from farout.analysis.evidence.boxes import fences_of
from farout.analysis.evidence.flags import Survey
from farout.analysis.evidence.listed import group_labels
from farout.analysis.evidence.rows import fetch, rows_in
from farout.cleaning.cleaned import Cleaned
from farout.reports.content import Json
from farout.stats.arrays import Floats
from farout.stats.floats import as_floats

_POINTS = 12_000
"""For the whole report."""


def time_plots(cleaned: Cleaned, survey: Survey, columns: list[str]) -> dict[str, list[Json]]:
    data, order_by = cleaned.data, cleaned.plan.order_by
    if not (order_by and columns):
        return {}
    groups = {name: survey.busiest(data, name, 2 if len(columns) < 4 else 1) for name in columns}
    size = min(_POINTS // sum(map(len, groups.values())), 3000)
    flags = survey.thinned(cleaned, groups, size // 10)
    sample = rows_in(data, [group for own in groups.values() for group in own], size)
    batch = fetch(
        data, np.concatenate([sample, *(own["row"] for own in flags.values())]), [order_by, *columns]
    )
    times, kind = _positions(batch.table[order_by])
    order = np.argsort(times, kind="stable")
    order = order[np.isfinite(times[order])]
    plots: dict[str, list[Json]] = {name: [] for name in columns}
    for name, own in groups.items():
        values, level = batch.assessable(name), np.zeros(len(batch), np.int8)
        level[np.searchsorted(batch.rows, flags[name]["row"])] = 1 + flags[name]["extreme"]
        shown = (np.isin(batch.rows, sample) | (level > 0)) & np.isfinite(values)
        for group, label, fences in zip(
            own, group_labels(data, own), fences_of(cleaned, name, own), strict=True
        ):
            if len(at := order[(shown & (batch.group == group))[order]]):
                plots[name].append(
                    {"label": label, "x": times[at], "y": values[at], "level": level[at], "kind": kind}
                    | {"order_by": order_by, "rows": data.group_sizes[group], "fences": fences}
                    | {"sampled": len(at) < data.group_sizes[group]}
                )
    return plots


def _positions(column: pa.ChunkedArray) -> tuple[Floats, str]:
    """Dates and times as milliseconds since 1970 in UTC, and times of day and durations as seconds."""
    if not pa.types.is_temporal(column.type):
        return as_floats(column), "number"
    per_second = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}
    if pa.types.is_date(column.type):
        column = column.cast(pa.timestamp("ms"))
    ticks = as_floats(pc.cast(column, pa.int32() if pa.types.is_time32(column.type) else pa.int64()))
    seconds = ticks / per_second[column.type.unit]
    if not pa.types.is_timestamp(column.type):
        return seconds, "seconds"
    return np.round(seconds * 1000, 3), "utc" if column.type.tz else "time"
