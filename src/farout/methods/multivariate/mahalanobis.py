"""Robust Mahalanobis distances, from the reweighted minimum covariance determinant (Rousseeuw, 1985)."""

from __future__ import annotations

from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from farout.methods.fences.one_column import check_levels
from farout.methods.flags import Flags
from farout.methods.multivariate.base import Multivariate
from farout.methods.multivariate.concentration import concentrate, support_size, with_ridge
from farout.methods.multivariate.group_models import Arrays, Models, Sampling
from farout.methods.multivariate.samples import Samples
from farout.stats.arrays import Floats, Ints

_REWEIGHT = 0.01
_FLAT = 1e-10
"""A standardised variance below this is none: the rows lie on a plane."""


class Mahalanobis(Multivariate):
    name: Literal["mahalanobis"] = "mahalanobis"
    label = "robust Mahalanobis distance"
    sampling = Sampling(least=200, most=10_000, total=1_000_000)
    alpha: float = Field(default=0.001, gt=0, lt=0.5, description="The chance that a normal row is flagged.")
    extreme_alpha: float = Field(default=1e-6, gt=0, description="The same for the extreme level.")
    support: float = Field(default=0.75, ge=0.5, lt=1, description="The share of rows that the fit rests on.")

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        check_levels(self, "alpha", "extreme_alpha")
        return self

    def min_rows(self, variables: int) -> int:
        return 2 * variables + 4

    def learn(self, samples: Samples, steps: Floats, seed: int) -> Models:
        from scipy.special import chdtr, chdtri

        z, p = samples.z, samples.z.shape[1]
        h = support_size(samples.n, self.support, p)
        squares, cut = concentrate(_unit_volume_squares, z, samples, h, seed)
        kept = squares <= cut * _limit(_REWEIGHT, p, h)[:, None] / chdtri(p, 1 - self.support)
        # Cutting off the tails shrinks a normal covariance by this much (Croux and Haesbroeck, 1999).
        shrinkage = chdtr(p + 2, chdtri(p, _REWEIGHT)) / (1 - _REWEIGHT)
        # Rounding is noise too: without it, an exact total that is a cent off would be infinitely far.
        rounding = (steps**2 / 12 + _FLAT)[..., None] * np.eye(p)
        for _ in range(3):
            count = kept.sum(axis=1)
            mean, scatter = _moments(z, kept.astype(float))
            whiten = _whitening(scatter * (count / (count - 1) / shrinkage)[:, None, None] + rounding)
            kept = (_squares(z, mean, whiten) <= _limit(_REWEIGHT, p, count)[:, None]) & samples.present
        limits = np.column_stack([_limit(alpha, p, count) for alpha in (self.alpha, self.extreme_alpha)])
        flat = (np.linalg.eigvalsh(scatter)[:, 0] < _FLAT) & (count < 0.95 * samples.n - 1)
        failed = {
            "most values of a column are equal, so it has no robust spread": samples.tied.any(axis=1),
            "most rows obey an exact relation, but too many do not": flat,
        }
        return Models({"mean": mean, "whiten": whiten, "limits": limits}, failed)

    def judge(self, models: Arrays, z: Floats, model: Ints) -> tuple[Flags, Ints]:
        whiten = models["whiten"].take(model, axis=0)
        white = np.einsum("rij,rj->ri", whiten, z - models["mean"].take(model, axis=0))
        squares = np.einsum("ri,ri->r", white, white)
        far = np.flatnonzero(squares > models["limits"][:, 0].take(model))
        # Each column's distance from what the others predict. Without the farthest, the row is nearest.
        sd = 1 / np.linalg.norm(whiten[far], axis=1)
        given = np.einsum("rij,ri->rj", whiten[far], white[far]) * sd
        cell = np.arange(len(far)), np.abs(given).argmax(axis=1)
        expected = z[far, cell[1]] - given[cell] * sd[cell]
        limits = models["limits"][model[far]].T
        inner, outer = sd[cell] * np.sqrt(limits - (squares[far] - given[cell] ** 2))
        return Flags.of(
            far,
            squares[far] > limits[1],
            np.sqrt(squares[far]),
            expected=expected,
            lower=expected - inner,
            upper=expected + inner,
            extreme_lower=expected - outer,
            extreme_upper=expected + outer,
        ), cell[1]


def _limit(alpha: float, p: int, n: Ints) -> Floats:
    """Give the squared distance that a new normal row exceeds with chance `alpha`, after fitting `n`."""
    from scipy.special import betaincinv

    sizes, index = np.unique(np.maximum(n, p + 1), return_inverse=True)
    share = betaincinv((sizes - p) / 2, p / 2, alpha)
    limit: Floats = ((sizes - 1 / sizes) * (1 - share) / share)[index]
    return limit


def _moments(z: Floats, weights: Floats) -> tuple[Floats, Floats]:
    shares = (weights / weights.sum(axis=-1, keepdims=True))[..., None, :]
    mean = np.vecdot(z, shares)
    centred = z - mean[..., None]
    return mean, (centred * shares) @ centred.swapaxes(-1, -2)


def _whitening(covariance: Floats) -> Floats:
    return np.linalg.inv(np.linalg.cholesky(with_ridge(covariance))).astype(float)


def _squares(z: Floats, mean: Floats, whiten: Floats) -> Floats:
    white = whiten @ (z - mean[..., None])
    squares: Floats = np.einsum("...vr,...vr->...r", white, white)
    return squares


def _unit_volume_squares(z: Floats, weights: Floats) -> Floats:
    """Compute squared distances under a covariance scaled to determinant 1, whose sum ranks the subsets."""
    mean, scatter = _moments(z, weights)
    whiten = _whitening(scatter + _FLAT * np.eye(z.shape[-2]))
    size = np.exp(np.log(np.diagonal(whiten, axis1=-2, axis2=-1)).mean(axis=-1))
    return _squares(z, mean, whiten / size[..., None, None])
