"""The design matrix of a formula, with the same columns for every batch of a table."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from farout.formulas.columns import Columns, Scan, complete
from farout.formulas.formula import Formula
from farout.stats.arrays import Bools, Floats

if TYPE_CHECKING:
    from farout.formulas.terms import Terms

MAX_TERMS = 500
INTERCEPT = "Intercept"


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

        return cls(formula, learn(formula, scan, MAX_TERMS))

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
        """Build columns that repeat one typical row."""
        columns = {}
        for name in self.formula.variables:
            seen = self.state["examples"][name] if self.state else [0.0]
            value = sorted(seen)[len(seen) // 2]
            columns[name] = pa.array([value] * rows) if name in self.formula.labels else np.full(rows, value)
        return columns

    def matrix(self, columns: Columns, counted: Bools | None = None) -> tuple[Floats, Bools]:
        """Build the design matrix, and say which rows are usable.

        The matrix is transposed: it is by term and row, with the response as the last term.
        A row is zero and unusable if it is not `counted`, has an unknown level, or has a non-finite term.
        """
        formula = self.formula
        rows = len(columns[formula.variables[0]])
        usable = np.ones(rows, bool) if counted is None else counted.copy()
        if formula.is_plain:
            matrix = np.empty((len(formula.variables) + 1, rows))
            matrix[0] = 1
            for term, name in zip(matrix[1:], (*formula.predictors, *formula.responses), strict=True):
                term[:] = columns[name]
        elif self.state:
            matrix = self._terms.matrix(columns, complete(columns, usable))
        else:
            matrix = np.full((1, rows), np.nan)
        for term in matrix[self.has_intercept :]:
            usable &= np.isfinite(term)
        matrix[:, np.flatnonzero(~usable)] = 0
        return matrix, usable

    @cached_property
    def _terms(self) -> Terms:
        from farout.formulas.terms import Terms

        return Terms(self.formula, self.state)

    def __reduce__(self) -> tuple[type[Design], tuple[Formula, dict[str, Any]]]:
        return Design, (self.formula, self.state)
