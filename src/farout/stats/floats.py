"""Arrow columns as NumPy floats."""

import pyarrow as pa

from farout.stats.arrays import Floats


def as_floats(column: pa.ChunkedArray | pa.Array) -> Floats:
    """Convert a numeric column to float64, with NaN for NULL."""
    if pa.types.is_decimal(column.type):
        # Arrow's direct cast is not correctly rounded; its parser is.
        column = column.cast(pa.string())
    values: Floats = column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    return values
