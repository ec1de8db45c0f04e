"""Reweighted least trimmed squares (Rousseeuw and Leroy, 1987), with a spread that may follow the fit."""

from __future__ import annotations

from statistics import NormalDist

import numpy as np

from farout.methods.multivariate.concentration import concentrate, inlier_weights, support_size, with_ridge
from farout.methods.multivariate.samples import Samples
from farout.stats.arrays import Floats, Ints
from farout.stats.slices import Slices
from farout.stats.ties import fallback_spread

_CUT = 3.0
_CUT_SD, _CUT_MEAN_SIZE = 0.98658, 0.79116  # of a standard normal that is cut there
_EXACT = 1e-7
_TREND_ROWS, _TREND_T, _TREND_STEPS = 50, 4.0, 5


def fit_robustly(z: Floats, samples: Samples, support: float, step: Floats, seed: int) -> dict[str, Floats]:
    """Fit each group's coefficients and spread.

    `z` is by group, term and row, with the response last. `step` is the response's precision, or 0.
    A row's spread is `max(base + growth * fitted, least)`. `covariance` is that of the coefficients.
    """
    n, terms = samples.n, z.shape[1] - 1
    squares, cut = concentrate(_squares, z, samples, support_size(n, support, terms), seed)
    sd = np.sqrt(cut[:, 0]) / NormalDist().inv_cdf((1 + support) / 2) * (1 + 5 / (n - terms))
    least = np.maximum(0.3 * step, _EXACT)
    if len(exact := np.flatnonzero(cut[:, 0] < _EXACT**2)):
        least[exact] = np.maximum(least[exact], _tied_spread(squares[exact], n[exact], least[exact]))
    absent = np.where(samples.present, 0, np.inf)
    for _ in range(2):
        weights = inlier_weights(squares, np.square(_CUT * np.maximum(sd, least))[:, None])
        coefficients, gram = _solve(z, weights)
        fitted = _fitted(z, coefficients)
        squares = np.square(z[:, -1] - fitted)
        kept = (weights == 1).astype(float)
        sd = np.sqrt(np.vecdot(squares, kept) / np.maximum(kept.sum(axis=1) - terms, 1)) / _CUT_SD
        size, squares = np.sqrt(squares), squares + absent
    base, growth, sd = sd.copy(), np.zeros(len(n)), np.maximum(sd, least)
    gram = gram / np.square(sd)[:, None, None]
    _, _, t = _line(fitted, size, kept)
    if len(g := np.flatnonzero((np.abs(t) > _TREND_T) & (n >= _TREND_ROWS) & (sd > least))):
        least[g] = np.maximum(least[g], sd[g] / 5)
        coefficients[g], gram[g], base[g], growth[g] = _fit_with_trend(
            z[g], absent[g], fitted[g], sd[g], least[g]
        )
    spread = {"base": base, "growth": growth, "least": least}
    return {"coefficients": coefficients, "covariance": np.linalg.inv(gram)} | spread


def _fit_with_trend(
    z: Floats, absent: Floats, fitted: Floats, sd: Floats, least: Floats
) -> tuple[Floats, ...]:
    """Refit in turn the coefficients, and the spread as a straight line in the fitted value."""
    spread = sd[:, None]
    for _ in range(_TREND_STEPS):
        size = np.abs(z[:, -1] - fitted)
        weights = inlier_weights(np.square(size / spread) + absent, np.array(_CUT**2))
        base, growth, _t = _line(fitted, size / _CUT_MEAN_SIZE, (weights == 1) / spread**2)
        spread = np.maximum(base[:, None] + growth[:, None] * fitted, least[:, None])
        coefficients, gram = _solve(z, weights / spread**2)
        fitted = _fitted(z, coefficients)
    return coefficients, gram, base, growth


def _line(x: Floats, y: Floats, weights: Floats) -> tuple[Floats, Floats, Floats]:
    """Fit a weighted straight line. Give the intercept, the slope and the slope's t."""
    total = weights.sum(axis=1)
    x_mean, y_mean = np.vecdot(x, weights) / total, np.vecdot(y, weights) / total
    x, y = x - x_mean[:, None], y - y_mean[:, None]
    weighted = x * weights
    xx, xy, yy = np.vecdot(weighted, x), np.vecdot(weighted, y), np.vecdot(y * weights, y)
    slope = np.where(xx > _EXACT**2 * total, xy / xx, 0)
    return y_mean - slope * x_mean, slope, slope * np.sqrt(xx * total / (yy - slope * xy))


def _tied_spread(squares: Floats, n: Ints, size: Floats) -> Floats:
    """Apply the rule for zero spread to the residuals, where most rows fit exactly."""
    sizes = np.sort(np.sqrt(np.where(squares < (10 * _EXACT) ** 2, 0, squares)))
    return fallback_spread(
        Slices(sizes.ravel(), np.arange(len(n)) * sizes.shape[1], n), np.zeros(len(n)), size
    )


def _solve(z: Floats, weights: Floats) -> tuple[Floats, Floats]:
    products = (z[..., :-1, :] * weights[..., None, :]) @ z.swapaxes(-1, -2)
    gram = with_ridge(products[..., :-1])
    return np.linalg.solve(gram, products[..., -1:])[..., 0].astype(float), gram


def _fitted(z: Floats, coefficients: Floats) -> Floats:
    return (coefficients[..., None, :] @ z[..., :-1, :])[..., 0, :]


def _squares(z: Floats, weights: Floats) -> Floats:
    return np.square(z[..., -1, :] - _fitted(z, _solve(z, weights)[0]))
