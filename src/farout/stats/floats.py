"""Arrow columns as NumPy floats."""

import pyarrow as pa
import pyarrow.compute as pc

from farout.stats.arrays import Floats


def as_floats(column: pa.ChunkedArray | pa.Array) -> Floats:
    """Convert a numeric column to float64, with NaN for NULL."""
    if pa.types.is_decimal(column.type):
        # Arrow's direct cast is not correctly rounded; its parser is.
        column = column.cast(pa.string())
    values: Floats = column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    return values


def as_time(column: pa.ChunkedArray, unit_seconds: float = 1.0) -> Floats:
    """Convert dates, times and durations to numbers of seconds, or of a longer unit. Keep numbers."""
    if not pa.types.is_temporal(column.type):
        return as_floats(column)
    if pa.types.is_date(column.type):
        column = column.cast(pa.timestamp("ms"))
    ticks = column.cast(pa.int32() if pa.types.is_time32(column.type) else pa.int64())
    return as_floats(ticks) / ({"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}[column.type.unit] * unit_seconds)


def nan_as_null(table: pa.Table) -> pa.Table:
    """Make NaN a missing value, as it is everywhere else in a run."""
    for index, column in enumerate(table.columns):
        if pa.types.is_floating(column.type) and pc.any(is_nan := pc.is_nan(column)).as_py():
            table = table.set_column(index, table.column_names[index], pc.if_else(is_nan, None, column))
    return table
