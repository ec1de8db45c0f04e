"""Read a formula's variables from a table."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from farout.formulas.formula import Formula
from farout.stats.arrays import Bools, Floats, Ints
from farout.stats.floats import as_time

_DAY_SECONDS = 86_400

Columns = Mapping[str, Any]
"""By variable: floats with NaN for missing or, for categories, Arrow text."""
Scan = Callable[[Callable[[pa.Table, Bools | None, Ints], Any]], Sequence[Any]]
"""Calls a function on each batch of a table, with the rows that count (None for all) and the row numbers."""


def columns_of(formula: Formula, table: pa.Table) -> dict[str, Any]:
    """Extract a formula's variables."""
    columns = {}
    for name in formula.variables:
        column = table[name]
        if name in formula.labels:
            coded = pa.types.is_dictionary(column.type) and pa.types.is_string(column.type.value_type)
            columns[name] = column if coded else column.cast(pa.large_string())
        else:
            columns[name] = as_quantity(column)
    return columns


def as_quantity(column: pa.ChunkedArray) -> Floats:
    """Return a column as numbers. Booleans become 0 and 1; dates, times and durations become days."""
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    return as_time(column, _DAY_SECONDS)


def complete(columns: Columns, counted: Bools | None) -> Ints:
    """Find the counted rows in which every variable has a finite value."""
    present = [
        np.isfinite(values) if isinstance(values, np.ndarray) else np.asarray(values.is_valid())
        for values in columns.values()
    ]
    return np.flatnonzero(np.logical_and.reduce(present if counted is None else [counted, *present]))


def taken(columns: Columns, positions: Ints) -> dict[str, Any]:
    return {name: values.take(positions) for name, values in columns.items()}
