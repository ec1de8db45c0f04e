"""Find the flagged rows that the predictors alone set apart, on which Chow's test is valid."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from farout.regression.factors import Factors
from farout.regression.qr import Triangles, triangle
from farout.regression.rows import EXOGENOUS, ModelBatch
from farout.regression.solution import Solution
from farout.stats.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class FlaggedRows:
    """A batch's flagged rows."""

    matrix: Floats
    group: Ints
    tested: Bools
    """The exogenous rows or, in a group that has none, the rows beyond the unflagged rows' range."""

    @classmethod
    def concat(cls, parts: Sequence[FlaggedRows]) -> FlaggedRows:
        return cls(
            np.hstack([part.matrix for part in parts]),
            np.concatenate([part.group for part in parts]),
            np.concatenate([part.tested for part in parts]),
        )

    @property
    def nbytes(self) -> int:
        return self.matrix.nbytes + self.group.nbytes + self.tested.nbytes


@dataclass(frozen=True)
class Ends:
    """The flagged rows at the ends of the predictors' ranges."""

    beyond: Ints
    """By predictor, side and group: the number of flagged rows that lie past all unflagged ones."""
    limits: Floats
    """By predictor, side and group: the least and the greatest value among all rows."""
    tested: Ints
    """By group, the number of tested rows."""
    triangles: Triangles
    """The flagged rows of group g: in cell 2 g + 1 if they are tested, and else in cell 2 g."""

    @classmethod
    def of(cls, factors: Factors, batch: ModelBatch) -> tuple[Ends, FlaggedRows]:
        """Summarise a batch's flagged rows, and return those too."""
        flagged = batch.special.in_fit("flagged")
        limits, groups = np.stack([factors.low, factors.high], 1), len(factors.counts)
        beyond, outside = np.zeros(limits.shape, np.int64), np.zeros(len(flagged.group), bool)
        for i, predictor in enumerate(batch.predictors):
            values = predictor[flagged.position]
            for side, (is_past, extreme) in enumerate(((np.less, np.fmin), (np.greater, np.fmax))):
                past = np.flatnonzero(is_past(values, limits[i, side].take(flagged.group)))
                outside[past] = True
                beyond[i, side] = np.bincount(flagged.group[past], minlength=groups)
                extreme.at(limits[i, side], flagged.group[past], values[past])
        tested = np.where(factors.has_exogenous[flagged.group], (flagged.kind & EXOGENOUS) > 0, outside)
        triangles = Triangles.of(flagged.matrix, 2 * flagged.group + tested)
        ends = cls(beyond, limits, np.bincount(flagged.group[tested], minlength=groups), triangles)
        return ends, FlaggedRows(flagged.matrix, flagged.group.astype(np.min_scalar_type(groups)), tested)

    @classmethod
    def merged(cls, found: Sequence[Ends]) -> Ends:
        limits = np.array([ends.limits for ends in found])
        return cls(
            np.add.reduce([ends.beyond for ends in found]),
            np.stack([np.fmin.reduce(limits[:, :, 0]), np.fmax.reduce(limits[:, :, 1])], 1),
            np.add.reduce([ends.tested for ends in found]),
            Triangles.merged([ends.triangles for ends in found]),
        )

    def solve(self, unflagged: Solution, n: Ints) -> tuple[Solution, Solution]:
        """Fit the rows that are not tested, out of `n` in all, and the rows that are."""
        r = self.triangles.dense(2 * len(n))
        others = triangle(np.hstack([unflagged.r, r[::2]]))
        return Solution.of(others, n - self.tested), Solution.of(r[1::2], self.tested)

    def multiplicity(self) -> Floats:
        """Count the tests that choosing the rows beyond the range amounts to, for a Bonferroni bound.

        Those rows are the first few from each end of each predictor's order. The predictors alone fix every
        set of that kind, so a bound over all such sets covers the one that the flags chose.
        """
        from scipy.special import binom

        ends, j = 2 * len(self.beyond), self.beyond.sum((0, 1)).astype(float)
        tests: Floats = binom(j + ends - 1, j) * j * (j + 1)
        return tests
