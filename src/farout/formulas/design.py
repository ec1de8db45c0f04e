"""The matrix of a formula, with the same columns for every batch of a table."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from farout.formulas.formula import Formula
from farout.stats.arrays import Bools, Floats, Ints
from farout.stats.floats import as_floats

if TYPE_CHECKING:
    from farout.formulas.terms import Terms

MAX_TERMS = 500
INTERCEPT = "Intercept"
_TICKS_A_DAY = {"s": 86_400, "ms": 86_400e3, "us": 86_400e6, "ns": 86_400e9}

Columns = Mapping[str, Any]
"""By variable: floats with NaN for missing or, for categories, Arrow text."""
Scan = Callable[[Callable[[pa.Table, Bools | None, Ints], Any]], Sequence[Any]]
"""Calls a function on each batch of a table, with the rows that count (None for all) and the row numbers."""


@dataclass(frozen=True)
class Design:
    formula: Formula
    state: dict[str, Any] = field(default_factory=dict)
    """The category levels and the state of transforms such as `center`, as data that JSON holds."""

    @classmethod
    def learn(cls, formula: Formula, scan: Scan) -> Design:
        """Fix the levels and the transforms from a whole table. A plain formula reads nothing."""
        if formula.is_plain:
            return cls(formula)
        from farout.formulas.levels import learn

        return cls(formula, learn(formula, scan))

    @cached_property
    def terms(self) -> tuple[str, ...]:
        """The names of the coefficients, in the formula's order. Empty if the table had no complete row."""
        if self.formula.is_plain:
            return (INTERCEPT, *self.formula.predictors)
        return self._terms.names if self.state else ()

    @cached_property
    def term_variables(self) -> tuple[tuple[str, ...], ...]:
        """The variables that each term reads."""
        if self.formula.is_plain:
            return ((), *((name,) for name in self.formula.predictors))
        return self._terms.variables if self.state else ()

    @property
    def has_intercept(self) -> bool:
        return self.term_variables[:1] == ((),)

    @cached_property
    def quantities(self) -> tuple[str, ...]:
        """The predictors that are numbers, and are not used as categories."""
        coded = self.formula.labels.union(
            *map(self.formula.read_by, self._terms.levels if self.state else ())
        )
        return tuple(name for name in self.formula.predictors if name not in coded)

    def typical(self, rows: int) -> dict[str, Any]:
        """Columns that repeat one ordinary row."""
        columns = {}
        for name in self.formula.variables:
            seen = self.state["examples"][name] if self.state else [0.0]
            value = sorted(seen)[len(seen) // 2]
            columns[name] = pa.array([value] * rows) if name in self.formula.labels else np.full(rows, value)
        return columns

    def matrix(self, columns: Columns, counted: Bools | None = None) -> tuple[Floats, Bools]:
        """One line per term and a last for the response, with one entry per row; and which rows are usable.

        A row is zero and unusable if it is not `counted`, has an unknown level, or has a non-finite term.
        """
        formula = self.formula
        rows = len(columns[formula.variables[0]])
        usable = np.ones(rows, bool) if counted is None else counted.copy()
        if formula.is_plain:
            matrix = np.empty((len(formula.variables) + 1, rows))
            matrix[0] = 1
            for line, name in zip(matrix[1:], (*formula.predictors, *formula.responses), strict=True):
                line[:] = columns[name]
        elif self.state:
            matrix = self._terms.matrix(columns, complete(columns, usable))
        else:
            matrix = np.full((1, rows), np.nan)
        for line in matrix[self.has_intercept :]:
            usable &= np.isfinite(line)
        matrix[:, np.flatnonzero(~usable)] = 0
        return matrix, usable

    @cached_property
    def _terms(self) -> Terms:
        from farout.formulas.terms import Terms

        return Terms(self.formula, self.state)

    def __reduce__(self) -> tuple[type[Design], tuple[Formula, dict[str, Any]]]:
        return Design, (self.formula, self.state)


def columns_of(formula: Formula, table: pa.Table) -> dict[str, Any]:
    """A formula's variables. Truth counts as 1, and dates, times and durations are in days."""
    columns = {}
    for name in formula.variables:
        column = table[name]
        if name in formula.labels:
            coded = pa.types.is_dictionary(column.type) and pa.types.is_string(column.type.value_type)
            columns[name] = column if coded else column.cast(pa.large_string())
            continue
        if pa.types.is_dictionary(column.type):
            column = column.cast(column.type.value_type)
        if pa.types.is_date(column.type):
            column = column.cast(pa.timestamp("ms"))
        if pa.types.is_temporal(column.type):
            columns[name] = as_floats(column.cast(pa.int64())) / _TICKS_A_DAY[column.type.unit]
        else:
            columns[name] = as_floats(column)
    return columns


def complete(columns: Columns, counted: Bools | None) -> Ints:
    """The positions of the counted rows in which every variable has a finite value."""
    present = [
        np.isfinite(values) if isinstance(values, np.ndarray) else np.asarray(values.is_valid())
        for values in columns.values()
    ]
    return np.flatnonzero(np.logical_and.reduce(present if counted is None else [counted, *present]))


def taken(columns: Columns, positions: Ints) -> dict[str, Any]:
    return {name: values.take(positions) for name, values in columns.items()}
