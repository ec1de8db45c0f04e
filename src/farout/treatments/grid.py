"""The values that a column can hold."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal

import numpy as np
import pyarrow as pa

from farout.stats.arrays import Bools, Floats

_EXACT = 2.0**52  # beyond this every float is whole


@dataclass(frozen=True)
class Grid:
    type: pa.DataType
    decimals: int | None
    """None for unrounded measurements."""

    def nearest(self, values: Floats) -> Floats:
        return self._round(values, np.rint)

    def down(self, values: Floats) -> Floats:
        # A fence of 8.5 that was computed as 8.499999999999998 stays 8.5.
        return self._round(values, lambda steps: np.floor(steps + np.minimum(1e-12 * np.abs(steps), 1e-3)))

    def up(self, values: Floats) -> Floats:
        return 0.0 - self.down(-values)

    def holds(self, values: Floats) -> Bools:
        """Whether each value is in the range of the column's type. NaN, a blank, always is."""
        if pa.types.is_null(self.type):
            return np.isnan(values)
        if pa.types.is_integer(self.type):
            limits = np.iinfo(self.type.to_pandas_dtype())
            low, high = float(limits.min), float(limits.max + 1)
        elif pa.types.is_decimal(self.type):
            high = 10.0 ** (self.type.precision - self.type.scale)
            low = np.nextafter(-high, 0)
        else:
            high = float(np.finfo(self.type.to_pandas_dtype()).max)
            low = -high
        return ~((values < low) | (values >= high))

    def array(self, values: Floats) -> pa.Array:
        """Convert values that are on the grid to the column's type, with NULL for NaN."""
        if pa.types.is_null(self.type):
            return pa.nulls(len(values))
        if pa.types.is_decimal(self.type):
            texts = pa.array(values, from_pandas=True).cast(pa.string()).to_pylist()
            return pa.array([text and Decimal(text) for text in texts], self.type)
        return pa.array(values, from_pandas=True).cast(self.type, safe=False)

    def _round(self, values: Floats, whole: Callable[[Floats], Floats]) -> Floats:
        if self.decimals is None:
            return values
        factor = 10.0**self.decimals
        with np.errstate(over="ignore", invalid="ignore"):
            steps = values * factor
            return np.where(np.abs(steps) < _EXACT, whole(steps) / factor + 0.0, values)
