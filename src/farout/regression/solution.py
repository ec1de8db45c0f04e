"""Ordinary least squares from triangles, for many groups at once."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from farout.stats.arrays import Bools, Floats, Ints

RANK_TOLERANCE = 1e-12
"""Between the rounding left in exactly collinear terms (1e-15) and NIST's Filip polynomial (1e-10)."""
_ROUNDING = 1e-13


@dataclass(frozen=True)
class Solution:
    """A least-squares fit. Each array has one entry per group."""

    r: Floats
    n: Ints
    rank: Ints
    beta: Floats
    """One of the best-fitting coefficient vectors. Only its `estimable` entries mean anything."""
    whiten: Floats
    """W, such that X W has orthonormal or zero columns; so W W' is the inverse of X'X."""
    null: Floats
    """Columns that span the combinations of terms which the rows say nothing about."""
    estimable: Bools
    residual_norm: Floats
    """The root of the residual sum of squares, which overflows later than the sum itself."""
    scale: Floats
    """The size of each term."""

    @classmethod
    def of(cls, r: Floats, n: Ints) -> Solution:
        """Solve from `r`, the triangle of the terms and, in its last column, the response."""
        r = np.where(np.isfinite(r).all((1, 2), keepdims=True), r, 0)
        x, y = r[:, :-1, :-1], r[:, :-1, -1:]
        terms = x.shape[1]
        scale = np.abs(x).max(1)
        scale[scale < np.finfo(float).tiny] = 1
        scaled = x / scale[:, None]
        singular = np.linalg.svd(scaled, compute_uv=False)
        kept = (singular > RANK_TOLERANCE * singular[:, :1]) & (np.arange(terms) < n[:, None])
        full = kept.all(1)
        whiten, null, beta = np.zeros_like(x), np.zeros_like(x), np.zeros_like(y)
        residual_norm = np.abs(r[:, -1, -1])
        # Back-substitution keeps more digits than the singular value decomposition does.
        whiten[full], beta[full] = np.linalg.inv(scaled[full]), np.linalg.solve(scaled[full], y[full])
        if not full.all():
            u, s, vt = np.linalg.svd(scaled[~full])
            known, v, along = kept[~full, None], vt.swapaxes(1, 2), u.swapaxes(1, 2) @ y[~full]
            whiten[~full], null[~full] = v / np.where(known, s[:, None], np.inf), v * ~known
            beta[~full] = whiten[~full] @ along
            residual_norm[~full] = np.hypot(
                residual_norm[~full], np.hypot.reduce(along[..., 0] * ~kept[~full], 1)
            )
        estimable = np.abs(null).max(2) < 1e-7
        unit = scale[..., None]
        return cls(
            r,
            n,
            kept.sum(1),
            beta[..., 0] / scale,
            whiten / unit,
            null / unit,
            estimable,
            residual_norm,
            scale,
        )

    @cached_property
    def estimate(self) -> Floats:
        return np.where(self.estimable, self.beta, np.nan)

    @cached_property
    def df(self) -> Ints:
        return self.n - self.rank

    @cached_property
    def sd(self) -> Floats:
        return self.residual_norm / np.sqrt(np.where(self.df > 0, self.df, np.nan))

    @cached_property
    def se(self) -> Floats:
        return np.where(self.estimable, self.sd[:, None] * np.hypot.reduce(self.whiten, 2), np.nan)

    @cached_property
    def t_quantile(self) -> Floats:
        """The multiple of a standard error that gives a 95% interval, as a column."""
        from scipy.special import stdtrit

        quantile: Floats = stdtrit(np.where(self.df > 0, self.df, np.nan), 0.975)[:, None]
        return quantile

    @property
    def margin(self) -> Floats:
        """Half the width of each coefficient's classical 95% interval."""
        return self.t_quantile * self.se

    @cached_property
    def p(self) -> Floats:
        """The classical two-sided p-value of each coefficient."""
        from scipy.special import stdtr

        p: Floats = 2 * stdtr(self.df[:, None], -np.abs(self.estimate / self.se))
        return p

    @cached_property
    def rounding(self) -> Floats:
        """The root sum of squares of residuals that rounding alone could leave in an exact fit."""
        sizes = np.hypot.reduce(self.r, 1)
        result: Floats = _ROUNDING * (sizes[:, -1] + (sizes[:, :-1] * np.abs(self.beta)).sum(1))
        return result

    def predicts(self, group: Ints | int, terms: Floats) -> Bools:
        """Test whether the fit determines rows' predictions. It does not for a level that its rows lack."""
        null = self.null[group].swapaxes(-1, -2)
        size = np.abs(terms / self.scale[group][..., None]).sum(-2, keepdims=True)
        known: Bools = (np.abs(null @ terms) <= 1e-7 * size).all(-2)
        return known

    def basis(self) -> Floats:
        """Whiten the terms of the triangle's rows. That gives orthonormal or zero columns."""
        return self.r[:, :, :-1] @ self.whiten

    def means(self) -> Floats:
        """Give the mean of each term and of the response, where the first term is the intercept."""
        return self.r[:, 0] / self.r[:, 0, :1]

    def spreads(self, intercept: bool) -> Floats:
        """Give the root mean square of each term and of the response: about the mean, with an intercept."""
        result: Floats = np.hypot.reduce(self.r[:, int(intercept) :], 1) / np.sqrt(self.n)[:, None]
        return result

    def r2(self, intercept: bool) -> Floats:
        total = self.spreads(intercept)[:, -1] * np.sqrt(self.n)
        return np.where(total > self.rounding, 1 - (self.residual_norm / total) ** 2, np.nan)

    @cached_property
    def transform(self) -> Floats:
        """The matrix that turns a row into its whitened terms and, last, its residual."""
        result = np.zeros_like(self.r)
        result[:, :-1, :-1], result[:, -1, :-1], result[:, -1, -1] = self.whiten.swapaxes(1, 2), -self.beta, 1
        return result
