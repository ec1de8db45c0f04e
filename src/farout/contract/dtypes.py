"""What a contract's `dtype` asks of each value.

Pandera judges a column's type as a whole, and its coercion rounds. Here each value is judged, and only by
what it is: 3.0 is an integer, and how wide the source's column is does not matter.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from farout.errors import InputError
from farout.stats.arrays import Bools
from farout.stats.types import is_numeric, is_text

if TYPE_CHECKING:
    import pandas as pd

INTEGER, NUMBER, TIME, DURATION = "an integer", "a number", "a date or time", "a duration"
BOOLEAN, TEXT, CATEGORY = "true or false", "text", "a category"

_KINDS = {
    INTEGER: r"u?int\d*\b",
    NUMBER: "float|double|decimal|halffloat",
    TIME: "date|timestamp",
    DURATION: "timedelta|duration",
    BOOLEAN: "bool",
    TEXT: "(large_)?str",
    CATEGORY: "category|dictionary",
    "": "object$|none$",
}


@dataclass(frozen=True)
class ValueType:
    """A Pandera dtype, as a condition on values."""

    column: str
    dtype: Any
    kind: str
    coerce: bool

    @classmethod
    def of(cls, column: str, dtype: Any, coerce: bool) -> ValueType:
        for kind, pattern in _KINDS.items():
            if re.match(pattern, str(dtype).lower()):
                return cls(column, dtype, kind, coerce)
        raise InputError(
            f"The contract gives {column!r} the dtype {dtype}, which farout cannot check value by value. "
            "Remove that `dtype`, or state it as a check."
        )

    @property
    def is_masked(self) -> bool:
        """Whether pandas marks a missing value of this dtype with NA, as in `Int64`, and not with NaN."""
        return self.kind == INTEGER and not isinstance(self.dtype.type, np.dtype)

    def check_source(self, stored: pa.DataType) -> None:
        """Refuse a column in which no value could be of this type."""
        stored = stored.value_type if pa.types.is_dictionary(stored) else stored
        text, plain = is_text(stored), not pa.types.is_nested(stored)
        possible = {
            INTEGER: is_numeric(stored) or text,
            NUMBER: is_numeric(stored) or text,
            TIME: (pa.types.is_temporal(stored) and not pa.types.is_duration(stored)) or text,
            DURATION: pa.types.is_duration(stored) or text,
            BOOLEAN: pa.types.is_boolean(stored) or (self.coerce and is_numeric(stored)),
            TEXT: text or isinstance(stored, pa.BaseExtensionType) or (self.coerce and plain),
        }
        if not (possible.get(self.kind, True) or pa.types.is_null(stored)):
            raise InputError(
                f"The contract says that {self.column!r} is {self.kind}, but it holds {stored}. "
                "Change its `dtype`, or the source."
            )

    def convert(self, series: pd.Series, stored: pa.DataType) -> pd.Series:
        """Return the values as the checks should see them. One that does not convert becomes missing."""
        import pandas as pd

        if is_text(stored) and self.kind in (INTEGER, NUMBER):
            return pd.to_numeric(series.astype(object), errors="coerce").astype(float)
        if is_text(stored) and self.kind == DURATION:
            return pd.to_timedelta(series.astype(object), errors="coerce")
        if is_text(stored) and self.kind == TIME:
            options = getattr(self.dtype, "to_datetime_kwargs", None) or {"format": "ISO8601"}
            series = pd.to_datetime(series.astype(object), **options | {"errors": "coerce", "utc": True})
            series = series.dt.tz_localize(None) if self._zone is None else series
        if self.kind == TIME and self._zone is not None and series.dtype.kind == "M":
            if series.dt.tz is None:
                return series.dt.tz_localize(self._zone, ambiguous="NaT", nonexistent="NaT")
            return series.dt.tz_convert(self._zone)
        if self.kind == CATEGORY and getattr(self.dtype, "categories", None) is not None:
            return series.astype(object).where(series.isin(self.dtype.categories)).astype(self.dtype.type)
        if self.kind == BOOLEAN and is_numeric(stored):
            return series.where(series.isin([0, 1])).astype("boolean")
        if self.kind == TEXT and self.coerce and not is_text(stored):
            return series.astype(python_text())
        return series

    def violations(self, before: pd.Series, after: pd.Series) -> Iterator[tuple[str, Bools]]:
        """Yield what is wrong with some values, and with which. `after` is what `convert` gave."""
        if after is not before:
            what = "one of its categories" if self.kind == CATEGORY else self.kind
            yield f"not {what}", (after.isna() & before.notna()).to_numpy()
        if self.kind == INTEGER:
            if after.dtype.kind not in "iu":
                values = after.to_numpy(float, na_value=np.nan)
                yield f"not {INTEGER}", np.isinf(values) | (np.floor(values) < values)
                after = after.where(np.isfinite(values))
            limits = np.iinfo(str(self.dtype).lower().partition("[")[0])
            if after.dtype != limits.dtype:
                outside = (after < limits.min) | (after > limits.max)
                yield f"outside the range of {limits.dtype}", outside.to_numpy(bool, na_value=False)
        elif self.kind == NUMBER and str(self.dtype).lower().startswith("decimal"):
            values = after.to_numpy(float, na_value=np.nan)
            unfit = np.abs(values) >= 10.0 ** (self.dtype.precision - self.dtype.scale)
            if not self.coerce:  # coercion would round to the scale
                unfit |= np.abs(np.round(values, self.dtype.scale) - values) > 1e-14 * np.abs(values)
            yield f"does not fit {self.dtype}", unfit

    @property
    def _zone(self) -> Any:
        return getattr(self.dtype, "tz", None)


def python_text() -> Any:
    """Return pandas' text dtype on Python strings. On Arrow's, `\\w` is ASCII and there is no lookahead."""
    import pandas as pd

    return pd.StringDtype("python", na_value=np.nan)
