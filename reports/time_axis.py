"""Dates, times and numbers as positions on a chart's time axis."""

from __future__ import annotations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from farout.stats.arrays import Floats
from farout.stats.floats import as_floats


def time_positions(column: pa.ChunkedArray) -> tuple[Floats, str]:
    """The positions, and the kind of axis.

    Dates and times become milliseconds since 1970 in UTC. Times of day and durations become seconds.
    """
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
