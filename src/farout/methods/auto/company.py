"""The company that a residual keeps in the sample: its neighbours, the gaps before it, and its repeats."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from farout.methods.auto.density import BINS, bin_of, limits
from farout.stats.arrays import Floats, Ints

_WINDOWS = (-20, -8, -3, -1, 2, 4, 9, 21)
"""The edges of the windows around a bin in which values are counted, in bins away from the middle."""
_OWN_WINDOW = 3
_SHOULDERS = (0.25, 0.06, 0.01)
_NEAR_BINS, _FAR_BINS = 8, 50


@dataclass(frozen=True)
class Company:
    seen: Floats
    """The count of residuals in each bin, right or wrong: of each model in turn, then on a log scale."""
    repeated: Floats
    repeats: Floats
    """The doubted values that occur more than once, ascending, and how often each does."""
    tied: float
    """The chance that two of the column's values are the same."""
    negative: float
    """The share of its values that are below zero."""
    small: float
    """Near 1 if its groups are tiny, and near 0 if they are large."""

    @cached_property
    def sizes(self) -> Floats:
        sizes: Floats = self.seen.reshape(-1, BINS).sum(axis=1)
        return sizes

    def limits(self, share: float) -> tuple[float, float]:
        """The residuals of the first model beyond which `share` of the sample lies, on each side."""
        return limits(self.seen[:BINS] / self.sizes[0], share)

    def twins(self, values: Floats) -> Floats:
        """How many other doubted cells have each value."""
        if not len(self.repeated):
            return np.zeros(len(values))
        at = np.minimum(np.searchsorted(self.repeated, values), len(self.repeated) - 1)
        return np.where(self.repeated[at] == values, self.repeats[at] - 1, 0)

    def neighbours(self, model: Ints, z: Floats) -> Floats:
        """How many of the sample's residuals are near each, itself included."""
        found: Floats = self._nearby.take(model * BINS + bin_of(z))
        return found

    def around(self, model: Ints, z: Floats) -> Floats:
        """By cue and cell: what lies between its residual and the middle, around it, and beyond it."""
        return self._by_bin[:, model, bin_of(z)]

    @cached_property
    def _nearby(self) -> Floats:
        return np.convolve(self.seen, np.ones(2 * _NEAR_BINS + 1), "same")

    @cached_property
    def _by_bin(self) -> Floats:
        seen = self.seen.reshape(-1, BINS)
        lower, upper = _outward(seen[:, ::-1])[:, :, ::-1], _outward(seen)
        return np.where(np.arange(BINS) < BINS // 2, lower, upper)


def _outward(seen: Floats) -> Floats:
    """By cue, model and bin, for the upper tail."""
    place = np.arange(BINS)
    before = np.pad(seen.cumsum(axis=1), ((0, 0), (1, 0)))
    total = before[:, -1:]
    edges = [before.take(place + edge, axis=1, mode="clip") for edge in _WINDOWS]
    mirrored, far = before[:, BINS - place], BINS // 2 + _FAR_BINS
    counts = [end - start for start, end in pairwise(edges)] + [total - edges[-1], mirrored]
    # A cell that was not sampled keeps itself company all the same.
    counts[_OWN_WINDOW] = np.maximum(counts[_OWN_WINDOW], 1)
    counts += [np.broadcast_to(own, seen.shape) for own in (total - before[:, [far]], mirrored[:, [far]])]
    past = [place - (before[:, 1:] < (1 - share) * total).sum(axis=1, keepdims=True) for share in _SHOULDERS]
    empty = place - np.maximum.accumulate(np.where(seen > 0, place + 1, 0), axis=1)
    widest = np.maximum.accumulate(np.roll(empty + 1, 1, axis=1) * (past[0] > 0), axis=1)
    return np.array([*np.log1p(counts), *np.arcsinh(np.array(past) / 5), np.log1p(widest)])
