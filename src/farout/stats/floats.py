"""Arrow columns as NumPy floats."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from farout.stats.arrays import Floats

_EXACT_INTEGERS, _EXACT_POWERS = 2**53, range(23)
"""A float holds every integer below this, and ten to each of these powers."""


def as_floats(column: pa.ChunkedArray | pa.Array) -> Floats:
    """Convert a numeric column to float64, correctly rounded, with NaN for NULL."""
    if pa.types.is_decimal(column.type):
        chunks = [_of_decimals(chunk) for chunk in getattr(column, "chunks", [column]) if len(chunk)]
        return chunks[0] if len(chunks) == 1 else np.concatenate([np.empty(0), *chunks])
    values: Floats = column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    return values


def _of_decimals(array: pa.Array) -> Floats:
    """Divide where both terms are exact, and else parse the text. Arrow's cast is not correctly rounded."""
    kind = array.type
    word = np.dtype(np.int32 if kind.bit_width == 32 else np.int64)
    words = np.frombuffer(
        array.buffers()[1], word, (array.offset + len(array)) * kind.byte_width // word.itemsize
    )
    low, *higher = words.reshape(-1, kind.byte_width // word.itemsize)[array.offset :].T
    values: Floats = low.astype(float)
    is_long = (np.abs(values) >= _EXACT_INTEGERS) | (kind.scale not in _EXACT_POWERS)
    for high in higher:
        is_long |= high != low >> 63
    values /= 10.0**kind.scale
    if len(at := np.flatnonzero(is_long)):
        values[at] = as_floats(array.take(at).cast(pa.string()))
    if array.null_count:
        values[array.is_null().to_numpy(zero_copy_only=False)] = np.nan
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
