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


def nan_as_null(table: pa.Table) -> pa.Table:
    """Make NaN a missing value, as it is everywhere else in a run."""
    for index, column in enumerate(table.columns):
        if pa.types.is_floating(column.type) and pc.any(is_nan := pc.is_nan(column)).as_py():
            table = table.set_column(index, table.column_names[index], pc.if_else(is_nan, None, column))
    return table
