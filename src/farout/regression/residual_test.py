"""A test of the flagged rows' residuals that holds however the rows were chosen.

Rows flagged by their response have large residuals even when every row follows one relationship, and Chow's
test takes that for a break. This test asks instead whether they have more and larger residuals than the worst
rows of a whole table of this size would have.

Row i gets a weight w, from the predictors alone, and the weights of all rows add up to 1. With t the chance
of a residual as large as row i's, its weighted p-value is u = t / w. The expected number of rows in the table
with a value below u is then at most u, whichever of them are flagged, and the chance that j have one is
bounded by a Poisson tail. The test takes the best j, and allows for that choice by Bonferroni's inequality.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from farout.regression.noise import NoiseModel
from farout.regression.solution import Solution
from farout.regression.stacks import Stack, WhitenedRows
from farout.stats.arrays import Floats, Ints

TAIL_DF = 5
"""Ordinary noise may have tails as heavy as Student's t with this many degrees of freedom."""
SD_PER_SCALE = (TAIL_DF / (TAIL_DF - 2)) ** 0.5
_ORDINARY = 2.5
"""A residual within this many scales is no evidence: so near the centre, noise may have any shape."""


@dataclass(frozen=True)
class ResidualTest:
    """The weighted p-values of the flagged rows whose residuals are large."""

    group: Ints
    u: Floats

    @classmethod
    def of(
        cls,
        every: Solution,
        rows: WhitenedRows,
        noise: NoiseModel,
        relative: Floats,
        scale: Floats,
        stack: Stack,
    ) -> ResidualTest:
        """Test flagged rows, whose noise has the `relative` size.

        `rows` are their residuals from a fit that no rule on the response has truncated.
        """
        from scipy.special import stdtr

        unflagged, group, response = noise.unflagged, stack.group, stack.values[:, -1]
        ratio = np.where(noise.all_positive[group, None], response / (response - rows.residual), np.nan)
        # A positive response can fall at most 100% short, which may be only a few standard deviations even
        # where a predictor is a hundred times too large. So a shortfall is measured on a log scale.
        shrink = np.where((ratio > 0) & (ratio < 1), (ratio - 1) / np.log(ratio), 1)
        # Far rows share the error of the line extended to them, so that error is counted twice over.
        variance = np.fmax(shrink**2 * (relative**2 + 2 * rows.leverage), 1)
        size = np.abs(rows.residual) / np.sqrt(variance) / scale[group, None]
        if not unflagged.estimable[group].all():
            size[~unflagged.predicts(group, stack.values[:, :-1])] = 0
        large = np.nonzero(size > _ORDINARY)
        leverage, group = WhitenedRows.of(every, stack).leverage[large], group[large[0]]
        weight = (1 / every.n[group] + leverage / every.rank[group]) / 2
        return cls(group, 2 * stdtr(TAIL_DF, -size[large]) / weight)

    @classmethod
    def merged(cls, tests: Sequence[ResidualTest]) -> ResidualTest:
        tests = [cls(np.empty(0, np.intp), np.empty(0)), *tests]
        return cls(np.concatenate([test.group for test in tests]), np.concatenate([test.u for test in tests]))

    def p(self, groups: int) -> Floats:
        from scipy.special import gammainc

        if groups == 1:
            group, u = self.group, np.sort(self.u)
        else:
            order = np.lexsort((self.u, self.group))
            group, u = self.group[order], self.u[order]
        sizes = np.bincount(group, minlength=groups)
        j = np.arange(1, len(u) + 1) - (np.cumsum(sizes) - sizes)[group]
        # Past the first thousand, neighbouring counts give nearly the same p-value.
        tried = (u < j) & ((j <= 1000) | (j % 100 == 0))
        group, u, j = group[tried], u[tried], j[tried].astype(float)
        p = np.ones(groups)
        np.fmin.at(p, group, gammainc(j, u) * j * (j + 1))  # the shares 1 / (j (j + 1)) add up to 1
        return p


def noise_scale(every: Solution, unflagged: Solution) -> Floats:
    """Estimate the noise's scale from above, as if the flags had taken exactly the largest residuals."""
    from scipy.special import betainc, betaincinv, chdtri

    kept = unflagged.n / every.n
    edge = betaincinv(0.5, TAIL_DF / 2, kept)
    trimmed_variance = SD_PER_SCALE**2 * betainc(1.5, TAIL_DF / 2 - 1, edge) / kept
    norm = np.maximum(unflagged.residual_norm, unflagged.rounding)
    scale: Floats = norm / np.sqrt(chdtri(unflagged.df, 0.9) * trimmed_variance)
    return scale
