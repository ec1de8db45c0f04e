"""`p_adjusted`: a test of the flagged rows that allows for their selection and for unequal variance."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from farout.regression.chow import Chow, Contrast, Covariance
from farout.regression.ends import FlaggedRows
from farout.regression.factors import Factors
from farout.regression.influence import Influence
from farout.regression.noise import NoiseModel
from farout.regression.residual_test import SD_PER_SCALE, ResidualTest, noise_scale
from farout.regression.solution import Solution
from farout.regression.stacks import WhitenedRows, stacks, unless_single
from farout.stats.arrays import Bools, Floats

_NOISIER_LEVEL = 0.1
_FEWEST_DF = 5
"""A split with fewer residual degrees of freedom than this says too little about its variance."""


@dataclass(frozen=True)
class Evidence:
    """What the flagged rows add to the two tests."""

    untested: Covariance
    tested: Covariance
    residuals: ResidualTest

    @classmethod
    def merged(cls, found: Sequence[Evidence]) -> Evidence:
        return cls(
            Covariance.merged([evidence.untested for evidence in found]),
            Covariance.merged([evidence.tested for evidence in found]),
            ResidualTest.merged([evidence.residuals for evidence in found]),
        )


@dataclass(frozen=True)
class AdjustedTest:
    """Two tests that share the level: Chow's on the tested rows, and one of all flagged rows' residuals."""

    factors: Factors
    fits: Mapping[str, Solution]
    influence: Influence
    noise: NoiseModel
    contrast: Contrast
    scale: Floats
    exogenous_split: bool

    @classmethod
    def of(
        cls, factors: Factors, fits: Mapping[str, Solution], influence: Influence, exogenous_split: bool
    ) -> AdjustedTest:
        every, unflagged = fits["with"], fits["without"]
        contrast = Contrast.of(*influence.ends.solve(unflagged, every.n))
        noise = NoiseModel.of(influence.noise, unflagged)
        return cls(factors, fits, influence, noise, contrast, noise_scale(every, unflagged), exogenous_split)

    def evidence(self, flagged: FlaggedRows) -> Evidence:
        """Summarise a batch's flagged rows."""
        unflagged, noise, contrast = self.fits["without"], self.noise, self.contrast
        sd = unflagged.sd if self.exogenous_split else self.scale * SD_PER_SCALE
        covariances, residuals = [], []
        for chosen, fit, loadings in zip(
            (~flagged.tested, flagged.tested), contrast.fits, contrast.loadings, strict=True
        ):
            covariances.append(Covariance.empty(*fit.beta.shape))
            group = unless_single(flagged.group[chosen], len(fit.n))
            for stack in stacks(flagged.matrix.compress(chosen, 1), group):
                relative, rows = noise.relative_size(stack), WhitenedRows.of(fit, stack)
                covariances[-1].add(stack, rows, loadings, relative * sd[stack.group, None])
                line = contrast.fits[0]
                from_line = rows if fit is line else WhitenedRows.of(line, stack)
                residuals.append(
                    ResidualTest.of(self.fits["with"], from_line, noise, relative, self.scale, stack)
                )
        return Evidence(covariances[0], covariances[1], ResidualTest.merged(residuals))

    def p(self, evidence: Evidence) -> Floats:
        """Compute each group's `p_adjusted`, or NaN where there is nothing to test."""
        every, unflagged, (untested, tested) = self.fits["with"], self.fits["without"], self.contrast.fits
        others = Covariance.merged([evidence.untested, self._unflagged_covariance()])
        robust = np.where(self._unequal_variance(), self.contrast.p(others, evidence.tested), 0)
        chow = np.fmax(Chow.of(every, untested, tested).p, robust)
        chow *= np.where(self.factors.has_exogenous, 1, self.influence.ends.multiplicity())
        chow[tested.n == 0] = 1
        p = np.minimum(2 * np.fmin(chow, evidence.residuals.p(len(chow))), 1)
        if self.exogenous_split:  # its rows may be as noisy as they like, so large residuals are no evidence
            p = np.where(tested.df >= _FEWEST_DF, chow, p)
        return np.where((every.n > unflagged.n) & (unflagged.df > 0), p, np.nan)

    def _unequal_variance(self) -> Bools:
        """Find the groups that need the robust test, which has little power on a handful of far rows.

        They are those whose noise varies among the unflagged rows, or whose tested rows scatter more about
        their line than the others do (Goldfeld and Quandt, 1965). A split of enough rows always gets it.
        """
        from scipy.special import fdtrc

        untested, tested = self.contrast.fits
        noisier = fdtrc(tested.df, untested.df, (tested.sd / untested.sd) ** 2) < _NOISIER_LEVEL
        unequal: Bools = self.noise.varies | noisier | (self.exogenous_split & (tested.df >= _FEWEST_DF))
        return unequal

    def _unflagged_covariance(self) -> Covariance:
        """Carry the unflagged rows' HC3 sums over into the contrast's components."""
        unflagged, untested = self.fits["without"], self.contrast.fits[0]
        loadings = (
            self.contrast.loadings[0] @ (unflagged.r[:, :, :-1] @ untested.whiten).mT @ unflagged.basis()
        )
        meat = self.influence.sandwiches["without"].meat
        matrix = loadings @ meat @ loadings.mT
        return Covariance(matrix, np.zeros(len(meat)), np.trace(matrix, axis1=1, axis2=2))
