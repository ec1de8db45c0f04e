"""The `order_by` column as numbers."""

import pyarrow as pa

from farout.stats.arrays import Floats
from farout.stats.floats import as_floats


def as_time(column: pa.ChunkedArray) -> Floats:
    """Convert an `order_by` column to numbers: seconds for dates and times, NaN for NULL."""
    if not pa.types.is_temporal(column.type):
        return as_floats(column)
    if pa.types.is_date(column.type):
        column = column.cast(pa.timestamp("ms"))
    ticks = column.cast(pa.int32() if pa.types.is_time32(column.type) else pa.int64())
    return as_floats(ticks) / {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}[column.type.unit]
