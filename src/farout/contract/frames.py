"""Give Pandera a column as pandas would hold it, so that a check means what it means there."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import date
from decimal import Decimal
from enum import Enum, auto
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.compute as pc

from farout.contract.dtypes import TEXT, ValueType, python_text
from farout.stats.floats import as_floats
from farout.stats.types import is_text

if TYPE_CHECKING:
    import pandas as pd

_COMPARISONS = {"equal_to", "not_equal_to", "greater_than", "greater_than_or_equal_to", "less_than"}
_COMPARISONS |= {"less_than_or_equal_to", "in_range"}
_LOOKUPS = {"isin", "notin", "str_matches", "str_contains", "str_startswith", "str_endswith"}
_EXACT_IN_A_FLOAT = 2**53


class Layout(Enum):
    """How to hold a column for its checks."""

    PLAIN = auto()
    """NumPy arrays and Python strings. Decimals are floats, and dates are timestamps."""
    OBJECTS = auto()
    """The same, but with Python's own decimals and dates."""
    CATEGORIES = auto()
    """Text as categories, for checks that need to see each distinct value only once."""
    MASKED = auto()
    """As `PLAIN`, but integers stay integers where some are missing."""


def choose_layout(checks: Sequence[Any], types: Sequence[ValueType], read_by_code: bool) -> Layout:
    """`read_by_code`: a check across columns, or a parser, may read the column too."""
    custom = read_by_code or any(
        check.name not in _COMPARISONS | _LOOKUPS | {"str_length"} for check in checks
    )
    declared = {str(each.dtype).lower().partition("(")[0] for each in types}
    if any(map(_compares_objects, checks)) or (custom and declared & {"date", "decimal"}):
        return Layout.OBJECTS
    if any(each.is_masked for each in types):
        return Layout.MASKED
    lookups = not custom and all(check.name in _LOOKUPS for check in checks)
    return Layout.CATEGORIES if lookups and all(each.kind in ("", TEXT) for each in types) else Layout.PLAIN


def _compares_objects(check: Any) -> bool:
    stated = (check.statistics or {}).values()
    values = (
        v for each in stated for v in (each if isinstance(each, list | tuple | set | frozenset) else [each])
    )
    return any(type(value) in (Decimal, date) for value in values)


def to_series(column: pa.ChunkedArray, layout: Layout) -> pd.Series:
    import pandas as pd

    if is_text(column.type) and layout is Layout.CATEGORIES:
        coded = column if pa.types.is_dictionary(column.type) else column.dictionary_encode()
        series = coded.to_pandas(use_threads=False)
        return series.cat.rename_categories(series.cat.categories.astype(python_text()))
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    kind = column.type
    if is_text(kind):
        return pd.Series(column.to_numpy(), dtype=python_text())
    if pa.types.is_decimal(kind) and layout is not Layout.OBJECTS:
        return pd.Series(as_floats(column), copy=False)
    if pa.types.is_boolean(kind) and column.null_count:
        return pd.Series(pd.BooleanDtype().__from_arrow__(column))
    if pa.types.is_integer(kind) and column.null_count and (layout is Layout.MASKED or _is_long(column)):
        masked = pd.api.types.pandas_dtype(str(kind).replace("uint", "UInt").replace("int", "Int"))
        return pd.Series(masked.__from_arrow__(column))
    if pa.types.is_null(kind):
        return pd.Series([None] * len(column), dtype=object)
    return column.to_pandas(date_as_object=layout is Layout.OBJECTS, use_threads=False)


def _is_long(integers: pa.ChunkedArray) -> bool:
    return any(abs(end or 0) > _EXACT_IN_A_FLOAT for end in pc.min_max(integers).as_py().values())
