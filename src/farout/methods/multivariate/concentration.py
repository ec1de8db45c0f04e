"""Concentration steps (Rousseeuw and Van Driessen, 1999), for many groups at once.

Fit a subset of the rows, take the rows nearest to that fit as the next subset, and repeat. This finds both
the minimum covariance determinant and the least trimmed squares.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from farout.methods.multivariate.samples import Samples
from farout.stats.arrays import Floats, Ints

Distances = Callable[[Floats, Floats], Floats]
"""From values (..., variable, row) and weights (..., row), each row's squared distance from their fit."""

_MOST_STARTS = 100
_START_BUDGET = 100_000  # rows times random starts
_MOST_STEPS = 30
_SMALL_WEIGHT = 1e-4


def support_size(n: Ints, support: float, parameters: int) -> Ints:
    return np.maximum(np.ceil(support * n - 1e-9).astype(np.int64), (n + parameters + 1) // 2)


def concentrate(
    distances: Distances, z: Floats, samples: Samples, h: Ints, seed: int
) -> tuple[Floats, Floats]:
    """Give each row's squared distance from the best fit to `h` rows (infinite if absent), and the h-th."""
    absent = np.where(samples.present, 0, np.inf)
    weights = _starts(samples, absent, seed)
    found = distances(z[:, None], weights) + absent[:, None]
    cut, loss = _trim(found, h[:, None])
    if weights.shape[1] > 2:  # a start from a few random rows needs one step before it can be ranked
        found = distances(z[:, None], inlier_weights(found, cut)) + absent[:, None]
        cut, loss = _trim(found, h[:, None])
    best = np.arange(len(z)), loss.argmin(axis=1)
    found, cut, loss = found[best], cut[best], loss[best]
    active = np.arange(len(z))
    for _ in range(_MOST_STEPS):
        found[active] = distances(z[active], inlier_weights(found[active], cut[active])) + absent[active]
        before = loss[active]
        cut[active], loss[active] = _trim(found[active], h[active])
        # Reweighting follows, so the last few per cent are not worth another pass.
        if not len(active := active[loss[active] < 0.95 * before]):
            break
    return found, cut


def inlier_weights(distances: Floats, cut: Floats) -> Floats:
    """Weight rows: 1 up to `cut`, and nearly 0 beyond it.

    The small weights do not move a fit, but determine what the inliers leave open, such as a rare category.
    """
    inside = distances <= cut
    weights: Floats = np.fmin(_SMALL_WEIGHT * cut / distances, _SMALL_WEIGHT)
    return np.maximum(weights, inside)


def with_ridge(matrices: Floats) -> Floats:
    """Make positive semi-definite matrices just invertible, in place."""
    diagonal = np.arange(matrices.shape[-1])
    matrices[..., diagonal, diagonal] = matrices[..., diagonal, diagonal] * (1 + 1e-12) + 1e-24
    return matrices


def _trim(distances: Floats, h: Ints) -> tuple[Floats, Floats]:
    """Give the h-th least distance, and the sum of the h least."""
    cut = np.take_along_axis(np.sort(distances), h[..., None] - 1, -1)
    return cut, np.minimum(distances, cut).sum(axis=-1) - (distances.shape[-1] - h) * cut[..., 0]


def _starts(samples: Samples, absent: Floats, seed: int) -> Floats:
    """Weight the rows of each starting subset: the half nearest the medians, all, and a few at random."""
    z, n = samples.z, samples.n
    spread = np.einsum("gvr,gvr->gr", z, z) + absent
    count = min(_MOST_STARTS, _START_BUDGET // samples.total)
    weights = np.zeros((len(z), 2 + count, z.shape[2]))
    weights[:, 0], weights[:, 1] = inlier_weights(spread, _trim(spread, (n + 1) // 2)[0]), samples.present
    if count:
        # Picked by rank, so that the order of the rows does not matter.
        rank = (np.random.default_rng(seed).random((count, z.shape[1] + 1)) * n[:, None, None]).astype(
            np.intp
        )
        np.put_along_axis(weights[:, 2:], np.take_along_axis(np.argsort(spread)[:, None], rank, 2), 1, 2)
    return weights
