"""Look up residuals in many densities at once."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from farout.methods.auto.column.density import BIN, NEAR, SIDE, WIDTH, Density, bins_of, outward_sums
from farout.stats.arrays import Floats, Ints

_BINS = len(WIDTH)


class Densities:
    """Tables by density and bin. Each cell names its density by number, in `which`."""

    def __init__(self, densities: Sequence[Density]) -> None:
        self._each = densities
        self._quantiles: dict[tuple[float, float], Floats] = {}
        self.size = np.array([density.size for density in densities])

    def at(self, which: Ints, residuals: Floats) -> Floats:
        """The density. Past the last bin it falls as the fourth power."""
        place = np.log(np.abs(residuals) + np.sqrt(residuals * residuals + 1)) / BIN
        inside = np.fmin(place, SIDE)
        beyond = place - inside
        place = np.copysign(inside, residuals) + SIDE
        below = place.astype(np.intp)
        place -= below
        below += which * _BINS
        level, rise = self._log_density
        density: Floats = np.exp(level.take(below) + place * rise.take(below) - 4 * BIN * beyond)
        return density

    @cached_property
    def limits(self) -> Floats:
        """The lower and the upper residual of each density, like the next two."""
        return np.array([density.limits for density in self._each]).T

    @cached_property
    def fences(self) -> Floats:
        return np.array([density.fences for density in self._each]).T

    def quantiles(self, share: float, in_small_samples: float = 0) -> Floats:
        """Where half a value is more than `share` of a sample, that counts, up to `in_small_samples`."""
        if (key := (share, in_small_samples)) not in self._quantiles:
            shares = np.maximum(share, np.minimum(0.5 / (self.size + 1), in_small_samples))
            self._quantiles[key] = np.array(list(map(Density.quantiles, self._each, shares))).T
        return self._quantiles[key]

    def count_between(self, which: Ints, inner: Floats, outer: Floats) -> Floats:
        """How many of the sample's residuals lie between these, on their side of zero."""
        return self._further[which, bins_of(inner)] - self._further[which, bins_of(outer)]

    def evidence(self, which: Ints, residuals: Floats) -> dict[str, Floats]:
        """How unusual each residual is, by the fitted tails and by the sample's other residuals."""
        at = which * _BINS + bins_of(residuals)
        further = np.maximum(self._further.take(at), 1)
        return {
            "tail_chance": self._tail_chance.take(at),
            "share_further": further / (self.size[which] + 1),
            "count_further": further - 1,
            "count_near": self._near.take(at),
            "gap": self._gap.take(at),
        }

    @cached_property
    def _log_density(self) -> tuple[Floats, Floats]:
        level = np.log([density.mass / WIDTH for density in self._each])
        return level, np.diff(level, append=level[:, -1:])

    @cached_property
    def _tail_chance(self) -> Floats:
        return outward_sums(np.array([density.mass for density in self._each]))

    @cached_property
    def _further(self) -> Floats:
        return outward_sums(np.array([density.counts for density in self._each]))

    @cached_property
    def _near(self) -> Floats:
        near: Floats = np.array([np.convolve(density.counts, NEAR, "same") for density in self._each])
        return np.maximum(near - 1, 0)

    @cached_property
    def _gap(self) -> Floats:
        """How far in from each bin one must go until over twice as many residuals lie further out."""
        gap = np.empty(self._further.shape)
        for side in (slice(SIDE, None), slice(SIDE, None, -1)):
            further = np.maximum(self._further[:, side], 1)
            inner = np.array([np.searchsorted(-row, -(2 * row + 2), "right") - 1 for row in further])
            gap[:, side] = (np.arange(SIDE + 1) - np.maximum(inner, 0)) * BIN
        return gap
