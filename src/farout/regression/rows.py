"""A model's rows as a comparison reads them, one batch at a time."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from farout.stats.arrays import Floats, Ints

# A row's kind is a sum of these. Nearly every row is of kind 0, and in all three fits.
FLAGGED = 1
"""Flagged in one of the model's variables, or picked by `split`."""
EXOGENOUS = 2
"""Flagged or picked by a rule that does not depend on the response."""
CHANGED = 4
"""Changed or dropped by a treatment."""
NEW = 8
"""A changed row with the values that it has in the treated table."""
UNUSABLE = 9
KINDS = 10

KINDS_IN = {
    "with": range(NEW),
    "without": (0, CHANGED),
    "treated": (0, FLAGGED, FLAGGED | EXOGENOUS, NEW),
    "flagged": [kind for kind in range(NEW) if kind & FLAGGED],
}
"""The kinds of row in each least-squares fit."""
_IS_IN = {name: np.isin(np.arange(KINDS), kinds) for name, kinds in KINDS_IN.items()}
FITS = ("with", "without", "treated")


@dataclass(frozen=True)
class SpecialRows:
    """The rows of a batch that are not in every fit."""

    matrix: Floats
    position: Ints
    group: Ints
    kind: Ints

    def in_fit(self, name: str) -> SpecialRows:
        """Select the rows that belong to one of the fits in `KINDS_IN`."""
        chosen = np.flatnonzero(_IS_IN[name].take(self.kind))
        return SpecialRows(
            self.matrix.take(chosen, 1), self.position[chosen], self.group[chosen], self.kind[chosen]
        )


@dataclass(frozen=True)
class ModelBatch:
    """The design matrix of a batch, split into the rows that are in every fit and the others."""

    first_row: int
    common: Floats
    """By term and row, with the response as the last term. Rows that are special or quarantined are zero."""
    group: Ints | None
    """Each row's `by` group, or None without `by`."""
    special: SpecialRows
    absent: Ints
    """The positions of the rows that are zero in `common`."""
    predictors: Sequence[Floats]
    """The numeric predictors, untransformed."""
