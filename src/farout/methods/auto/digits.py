"""What a value's digits say: a slip of the decimal point leaves zeros, and a glitch leaves the price list."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from farout.stats.arrays import Bools, Floats, Ints

_ANY_ENDING = np.array([0.9, 0.09, 0.009, 0.001])
"""The chance that arbitrary digits end in no zero, one, two, or more."""
_SURPRISE = 0.02
"""The chance of digits that a mistake should not have produced."""
_LISTED_COUNT, _LISTED_SHARE, _MOST_LISTED = 3, 0.85, 1000
_STRONGEST = 30
"""The most that being on the list, or off it, may count for: lists change."""


@dataclass(frozen=True)
class Digits:
    step: float
    """The column's precision; zero for unrounded measurements."""
    endings: Floats
    """The share of values that end in no zero, one, two, or more."""
    listed: Floats
    counts: Floats
    """The values that repeat, where nearly all do."""
    unlisted: float

    @classmethod
    def of(cls, ascending: Floats, step: float) -> Digits:
        nothing, count = np.empty(0), len(ascending)
        if not step or not count:
            return cls(step, _ANY_ENDING, nothing, nothing, 1)
        zeros = _trailing_zeros(ascending, step)
        # Large values tend to be rounder, and it is they that come under suspicion.
        parts = zeros, zeros[int(0.75 * count) : int(0.97 * count) + 1]
        endings = np.maximum(*((np.bincount(p, minlength=4) + 4 * _ANY_ENDING) / (len(p) + 4) for p in parts))
        endings[1:] = np.maximum(endings, _ANY_ENDING)[1:]
        distinct, counts = np.unique(np.rint(ascending / step), return_counts=True)
        listed = counts >= _LISTED_COUNT
        share = counts[listed].sum() / count
        if share < _LISTED_SHARE or not 1 < listed.sum() <= _MOST_LISTED:
            return cls(step, endings, nothing, nothing, 1)
        digits = cls(
            step, endings, distinct[listed], counts[listed].astype(float), max(1 - share, 1 / _STRONGEST)
        )
        return digits if digits.gap > 1.5 * step else cls(step, endings, nothing, nothing, 1)

    @property
    def gap(self) -> float:
        """The usual distance between neighbouring values."""
        if not len(self.listed):
            return self.step
        frequent = self.counts >= min(0.05 * self.counts.max(), np.sort(self.counts)[-2])
        return float(np.median(np.diff(self.listed[frequent]))) * self.step

    def likeness(self, values: Floats) -> Floats:
        """How much likelier the digits are than arbitrary ones, if the values are right."""
        if not self.step:
            return np.ones(len(values))
        right = self._on_list(values) if len(self.listed) else self._ending(values)
        return np.where(values == 0, 1, right)

    def if_scaled(self, values: Floats, factors: Floats, as_written: Bools) -> Floats:
        """The same, if they were multiplied by each factor.

        A factor applies to the number `as_written`, or else perhaps to one that had more digits.
        """
        scaled = np.ones((len(factors), len(values)))
        if not self.step:
            return scaled
        scaled[as_written] = self._shifted(factors[as_written])[:, _trailing_zeros(values, self.step)]
        if len(self.listed):
            growing = np.abs(factors) >= 1
            factor = factors[growing, None]
            # Of all the numbers that can be written, a factor reaches only one in so many.
            reached = np.abs(np.rint(values / factor / self.step) * factor - values / self.step) <= 0.51
            room = reached * np.minimum(np.abs(factor), 1000) + _SURPRISE
            scaled[growing] = self._on_list(values / factor) * room
        return scaled

    def survives(self, factors: Floats) -> Floats:
        """The chance that a value can be had back exactly, after it was multiplied and rounded."""
        if not self.step:
            return np.ones(len(factors))
        places = _places(factors)
        ends_in_zeros = np.cumsum(self.endings[::-1])[::-1] / self.endings.sum()
        lost = np.clip(np.nan_to_num(-places), 0, 3).astype(int)
        chance: Floats = np.where(np.isnan(places), np.minimum(factors, 1), ends_in_zeros[lost])
        return chance

    def _shifted(self, factors: Floats) -> Floats:
        places = _places(factors)[:, None, None]
        moved = np.clip(np.arange(4)[:, None] + places, 0, 3) == np.arange(4)
        exact = (moved * self.endings[:, None]).sum(axis=1) / _ANY_ENDING
        loose = np.where(places[:, 0] < 0, 0.5, _SURPRISE)
        weights: Floats = (1 - loose) * exact + loose
        return weights

    def _ending(self, values: Floats) -> Floats:
        weights: Floats = (self.endings / _ANY_ENDING)[_trailing_zeros(values, self.step)]
        return weights

    def _on_list(self, values: Floats) -> Floats:
        steps = np.rint(values / self.step)
        above = np.minimum(np.searchsorted(self.listed, steps), len(self.listed) - 1)
        on = self.listed[above] == steps
        between = (steps > self.listed[0]) & (steps < self.listed[-1])
        nearby = np.minimum(self.counts[above], self.counts[above - 1]) * between
        room = np.minimum(self.counts[above] / _LISTED_COUNT, min(self.gap / self.step, _STRONGEST))
        ending = self._ending(values)
        off = (self.unlisted * nearby + 1) / (nearby + 1)
        off = np.where(ending > 1, off * ending, np.minimum(off, ending))
        weights: Floats = np.where(on, np.maximum(room, ending), off)
        return weights


def _places(factors: Floats) -> Floats:
    """How far each factor moves the decimal point, if that is all it does."""
    powers = np.log10(np.abs(factors))
    return np.where(np.abs(powers - np.rint(powers)) < 1e-9, np.rint(powers), np.nan)


def _trailing_zeros(values: Floats, step: float) -> Ints:
    steps = np.rint(values / step)
    count: Ints = np.zeros(values.shape, np.intp)
    for power in (10, 100, 1000):
        count += np.rint(steps / power) * power == steps
    return count
