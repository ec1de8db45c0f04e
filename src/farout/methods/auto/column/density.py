"""The density of right values around a prediction, in units of the prediction's spread.

The body is a smoothed histogram. Each tail is a posterior average of shapes from normal to Pareto, fitted
in a mixture with a broad density of errors, so that errors do not pass for a long tail.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from farout.methods.auto.storage import stored
from farout.stats.arrays import Bools, Floats, Ints

BIN, SIDE = 1 / 16, 160
"""Residuals are binned by their asinh, in this width and this many bins on each side of zero."""
_U = np.arange(-SIDE, SIDE + 1) * BIN
_Z, WIDTH = np.sinh(_U), np.cosh(_U) * BIN
_OUTER_EDGE = np.sinh(_U[SIDE:] + BIN / 2)
_NORMAL = np.exp(-(_Z**2) / 2) * WIDTH / np.sqrt(2 * np.pi)
_ANY_SHAPE = 0.3676 / (1 + _Z**2 / 3) ** 2 * WIDTH
"""Student's t(3). About one value of a sample is given to it, for what no model foresees."""

_TAIL_SHARE, _FEWEST_IN_TAIL, _FIRST_TAIL_BIN = 0.12, 3, 8
_POWER = np.repeat([3, 2, 1.4, 1, 0.65, 0.35, 0.01], 12)[:, None]
_DECAY = np.tile(np.geomspace(0.15, 8, 12), 7)[:, None]
"""A tail's hazard is r^(power - 1) / decay, where r is the residual over the tail's first. The decays are
relative to a normal tail's."""
_SHAPE_PRIOR = np.log(np.repeat([1, 4, 4, 3, 2, 1, 1], 12)) - np.log(_DECAY[:, 0]) ** 2 / 0.7
_ERROR_SHARE, _ERROR_PRIOR = np.array([0.003, 0.03, 0.15, 0.4, 0.7]), np.log([4, 3, 2, 1, 0.5])
"""Of the tail."""
_ERROR_REACH, _CLUSTERED = 2.5, 3.5
NEAR = np.ones(9)
_POPULATION = 0.06
"""More residuals than this share, close together, are a population of their own."""
_RARE = 0.0015


@stored("density", "mass counts")
@dataclass(frozen=True)
class Density:
    mass: Floats
    """The probability of each bin, for a right value."""
    counts: Floats
    """The sample's residuals in each bin, wrong ones included."""

    @classmethod
    def of(cls, residuals: Floats) -> Density:
        counts = _counted(residuals)
        n = counts.sum()
        kernel = np.exp(-((np.arange(-12, 13) * BIN * (n + 1) ** 0.2 / 0.9) ** 2) / 2)
        smooth = (np.convolve(counts, kernel / kernel.sum(), "same") + 8 * _NORMAL) / (n + 8)
        mass = smooth.copy()
        for side in (slice(SIDE, None), slice(SIDE, None, -1)):
            first, tail = _tail(counts[side], n)
            mass[side][first:] = tail
        mass = np.where(_populations(counts), np.maximum(mass, smooth), mass) + _ANY_SHAPE / (n + 1000)
        return cls(mass / mass.sum(), counts)

    @classmethod
    def of_rule(cls, residuals: Floats, wrong: Bools) -> Density:
        """Where the residuals that are `wrong` are known."""
        return cls(cls.of(residuals[~wrong]).mass, _counted(residuals))

    @cached_property
    def size(self) -> float:
        return float(self.counts.sum())

    def quantiles(self, share: float) -> tuple[float, float]:
        """The residuals that this share of right values lies below, and above."""
        low, high = (
            float(np.interp(-np.log(share), -np.log(self._further[side][1:]), _OUTER_EDGE[:-1]))
            for side in (slice(SIDE, None, -1), slice(SIDE, None))
        )
        return -low, high

    @cached_property
    def limits(self) -> tuple[float, float]:
        """The residuals between which a value is ordinary, and needs no closer look."""
        low, high = self.quantiles(min(max(_RARE, 0.4 / (self.size + 1)), 0.03))
        return min(low, -2.0), max(high, 2.0)

    @cached_property
    def fences(self) -> tuple[float, float]:
        """The residuals beyond which a sample of this size would hardly have a value."""
        low, high = self.quantiles(min(max(0.003 / (self.size + 1), 1e-5), 1e-4))
        return min(low, self.limits[0]), max(high, self.limits[1])

    @cached_property
    def _further(self) -> Floats:
        return outward_sums(self.mass)


def bins_of(residuals: Floats) -> Ints:
    """The bin of each residual; the first for NaN."""
    found: Ints = (np.fmin(np.fmax(np.rint(np.arcsinh(residuals) / BIN), -SIDE), SIDE) + SIDE).astype(np.intp)
    return found


def _counted(residuals: Floats) -> Floats:
    return np.bincount(bins_of(residuals[~np.isnan(residuals)]), minlength=len(_U)).astype(float)


def outward_sums(values: Floats) -> Floats:
    """Each bin's value plus those of the bins further from zero on its side, along the last axis."""
    below, above = values[..., :SIDE], values[..., : SIDE - 1 : -1]
    return np.concatenate([below.cumsum(axis=-1), above.cumsum(axis=-1)[..., ::-1]], axis=-1)


def _populations(counts: Floats) -> Bools:
    """The bins that hold too many residuals for errors. Half as many do, where more lead up to them."""
    near, further = np.convolve(counts, NEAR, "same"), outward_sums(counts)
    inner, edge = (further[bins_of(share * _Z)] for share in (0.3, 0.75))
    shelf = (inner - edge > near) & (0.3 * np.abs(_Z) > _CLUSTERED)
    crowded = near - 2 * np.sqrt(near) - 2 > np.where(shelf, 0.5, 1) * _POPULATION * counts.sum()
    return np.convolve(crowded, NEAR, "same") > 0


def _tail(counts: Floats, n: float) -> tuple[int, Floats]:
    """The first bin of one side's tail, and the mass of right values in each bin from there on."""
    further = np.cumsum(counts[::-1])[::-1]
    first = int(np.searchsorted(-further, -max(_TAIL_SHARE * n, _FEWEST_IN_TAIL)))
    first = int(np.clip(first, _FIRST_TAIL_BIN if further[_FIRST_TAIL_BIN] > 0.1 * n + 5 else 14, SIDE - 20))
    counts, edges = counts[first:], _OUTER_EDGE[first - 1 :]
    masses = _tail_masses(first)
    seen, share = np.flatnonzero(counts), _ERROR_SHARE[:, None, None]
    right = (1 - share) * masses[:, seen]
    fits = [
        (_ERROR_PRIOR[:, None] + _SHAPE_PRIOR + np.log(right + share * errors[seen]) @ counts[seen], errors)
        for errors in _error_masses(counts, edges)
    ]
    posterior, errors = max(fits, key=lambda fit: fit[0].max())
    weights = np.exp(posterior - posterior.max())
    likely = np.flatnonzero(weights.max(axis=0) > 2e-3)
    right = (1 - share) * masses[likely]
    # Each bin is judged with one of its values left out, or a far value would choose a tail that reaches it.
    weights = weights[:, likely, None] / (right + share * errors)
    total = (further[first] + 1) / (n + 1 / _TAIL_SHARE)
    return first, total * (weights * right).sum(axis=(0, 1)) / weights.sum(axis=(0, 1))


@cache
def _tail_masses(first: int) -> Floats:
    """By shape and bin: the bin's share of a tail that starts at the `first`."""
    edges = _OUTER_EDGE[first - 1 :]
    decay = _DECAY * max(1 / (edges[0] * (edges[0] + 0.7)), 0.35)
    masses: Floats = -np.diff(np.exp(-np.minimum(((edges / edges[0]) ** _POWER - 1) / (_POWER * decay), 500)))
    return masses


def _error_masses(counts: Floats, edges: Floats) -> list[Floats]:
    """How errors may lie in a tail's bins: anywhere, as a shifted copy of the body, or evenly."""
    broad = -np.diff(np.exp(-np.arange(len(edges)) * BIN / _ERROR_REACH))
    far = np.cumsum(counts * (edges[1:] > edges[0] + _CLUSTERED - 1))
    if far[-1] < 5:
        return [broad]
    middle = edges[np.searchsorted(far, far[-1] / 2) + 1]
    copy = np.exp(-(((edges[1:] - middle) / max(1, 0.1 * middle)) ** 2) / 2) * np.diff(edges)
    even = np.diff(edges) * (far - far[-1] < -0.02 * far[-1]) + 1e-9 * broad
    return [broad, *(0.2 * broad + 0.8 * shape / shape.sum() for shape in (copy, even))]
