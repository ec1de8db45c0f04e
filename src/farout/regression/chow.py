"""Chow's test (Econometrica, 1960) that two sets of rows share one set of coefficients."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from farout.regression.solution import Solution
from farout.regression.stacks import Stack, WhitenedRows
from farout.stats.arrays import Bools, Floats, Ints

_MODEL_DF = 5
"""The degrees of freedom of a variance that rests on the model of the noise alone."""
_UNKNOWN = 1e6
"""The relative error that is given to a combination of terms which a fit's rows do not determine."""


@dataclass(frozen=True)
class Chow:
    """The textbook test, for each group. `f` and `p` are NaN where there is none."""

    breakpoint: Bools
    """False for the predictive form, which asks whether the first set's fit predicts the second's rows."""
    f: Floats
    df1: Ints
    df2: Ints
    p: Floats

    @classmethod
    def of(cls, both: Solution, first: Solution, second: Solution) -> Chow:
        from scipy.special import fdtrc

        fits_alone = (second.rank == both.rank) & (second.df > 0)
        apart = np.hypot(first.residual_norm, np.where(fits_alone, second.residual_norm, 0))
        df2 = first.df + np.where(fits_alone, second.df, 0)
        df1 = both.df - df2
        gained = both.residual_norm > np.maximum(apart, both.rounding)
        f = np.where(gained, ((both.residual_norm / apart) ** 2 - 1) * df2 / df1, 0)
        f[(df1 < 1) | (df2 < 1)] = np.nan
        return cls(fits_alone, f, df1, df2, fdtrc(df1, df2, f))


@dataclass(frozen=True)
class Contrast:
    """The difference between two sets' fits, for a Chow test that allows unequal variance.

    The difference is split into components that would be independent, and of one variance, if the noise were
    the same in every row. Their squares add up to the numerator of Chow's F. Its real mean and spread come
    from each row's residual, and give an F distribution by matching moments, as in Brown and Forsythe (1974).
    """

    fits: tuple[Solution, Solution]
    components: Floats
    loadings: tuple[Floats, Floats]
    """For each set, the matrix that turns a row's whitened terms into its weight in each component."""

    @classmethod
    def of(cls, first: Solution, second: Solution) -> Contrast:
        basis = second.basis().mT
        uncertainty = basis @ second.r[:, :, :-1] @ (first.whiten + _UNKNOWN * first.null)
        u, s, vt = np.linalg.svd(np.nan_to_num(uncertainty, posinf=0, neginf=0))
        scaled = u.mT / np.hypot(1, s)[..., None]
        residual = second.r[:, :, -1:] - second.r[:, :, :-1] @ first.beta[..., None]
        loadings = vt * (s / np.hypot(1, s))[..., None], scaled
        return cls((first, second), (scaled @ basis @ residual)[..., 0], loadings)

    def p(self, first: Covariance, second: Covariance) -> Floats:
        """Test the difference. The result is NaN where it overflows or the fits are exact."""
        from scipy.special import chdtrc, fdtrc

        covariance = first.matrix + second.matrix
        mean = np.trace(covariance, axis1=1, axis2=2)
        df1 = 1 / ((covariance / mean[:, None, None]) ** 2).sum((1, 2))
        df2 = mean**2 / (first.uncertainty(self.fits[0]) + second.uncertainty(self.fits[1]))
        total = (self.components**2).sum(1)
        # A few rows often lack the large values of skewed noise, which lowers both their mean and variance.
        modelled = chdtrc(df1, df1 * total / (np.trace(first.matrix, axis1=1, axis2=2) + second.modelled))
        p: Floats = np.fmax(fdtrc(df1, df2, total / mean), modelled)
        return p


@dataclass(frozen=True)
class Covariance:
    """One set's share in the covariance of a `Contrast`'s components, by group."""

    matrix: Floats
    squares: Floats
    """The sum of the squares of each row's share in the trace."""
    modelled: Floats
    """The trace that the model of the noise predicts."""

    @classmethod
    def empty(cls, groups: int, terms: int) -> Covariance:
        return cls(np.zeros((groups, terms, terms)), np.zeros(groups), np.zeros(groups))

    @classmethod
    def merged(cls, covariances: Sequence[Covariance]) -> Covariance:
        return cls(
            np.add.reduce([covariance.matrix for covariance in covariances]),
            np.add.reduce([covariance.squares for covariance in covariances]),
            np.add.reduce([covariance.modelled for covariance in covariances]),
        )

    def add(self, stack: Stack, rows: WhitenedRows, loadings: Floats, modelled_sd: Floats) -> None:
        """Add rows. A residual shows `1 - leverage` of a row's variance, and the model gives the rest."""
        observed = rows.residual**2
        corrected = np.where(rows.pinned, 0, observed / (1 - rows.leverage))
        hidden = rows.leverage * np.maximum(corrected, modelled_sd**2)
        weights = loadings[stack.group] @ rows.terms
        np.add.at(self.modelled, stack.group, ((weights * modelled_sd[:, None]) ** 2).sum((1, 2)))
        weighted = weights * np.sqrt(observed + hidden)[:, None]
        np.add.at(self.matrix, stack.group, weighted @ weighted.mT)
        np.add.at(self.squares, stack.group, ((weighted**2).sum(1) ** 2 * ~rows.pinned).sum(1))

    def uncertainty(self, fit: Solution) -> Floats:
        """Estimate half the variance of the trace, for Satterthwaite's degrees of freedom."""
        trace = np.trace(self.matrix, axis1=1, axis2=2)
        observed: Floats = np.maximum(trace**2 / fit.df, self.squares / 3)
        return np.where(fit.df > 0, observed, trace**2 / _MODEL_DF)
