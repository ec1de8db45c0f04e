"""What a value's digits say: a slipped decimal point leaves zeros, and a glitch leaves the price list."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from farout.methods.auto.storage import stored
from farout.stats.arrays import Bools, Floats, Ints

_ANY_ENDING = np.array([0.9, 0.09, 0.009, 0.001])
"""The chance that arbitrary digits end in no zero, one, two, or more."""
_SURPRISE = 0.02
"""The chance of digits that an error should not have produced."""
_LISTED_COUNT, _LISTED_SHARE, _MOST_LISTED = 3, 0.85, 1000
_STRONGEST = 30
"""The most that being on the list, or off it, may count for: lists change."""


@stored("digits", "step endings listed counts unlisted")
@dataclass(frozen=True)
class Digits:
    """A column's precision, how round its values are, and the list that they come from, if any."""

    step: float
    """The column's precision; zero for unrounded measurements."""
    endings: Floats
    """The share of values that end in no zero, one, two, or more."""
    listed: Floats
    """The values that repeat, in steps, where nearly all do."""
    counts: Floats
    unlisted: float
    """The share of values that are not listed."""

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

    @cached_property
    def gap(self) -> float:
        """The usual distance between neighbouring values."""
        if not len(self.listed):
            return self.step
        frequent = self.counts >= min(0.05 * self.counts.max(), np.sort(self.counts)[-2])
        return float(np.median(np.diff(self.listed[frequent]))) * self.step

    def odds(self, values: Floats, factors: Floats, as_written: Bools) -> Floats:
        """How much likelier the values' digits are than arbitrary ones.

        The first row is for right values, and the others for right values times each factor. A factor applies
        to the number `as_written`, or else perhaps to one that had more digits.
        """
        odds = np.ones((1 + len(factors), len(values)))
        if not self.step:
            return odds
        zeros, scaled = _trailing_zeros(values, self.step), odds[1:]
        right = self._on_list(values) if len(self.listed) else (self.endings / _ANY_ENDING)[zeros]
        odds[0] = np.where(values == 0, 1, right)
        scaled[as_written] = self._shifted(factors[as_written])[:, zeros]
        if len(self.listed):
            growing = np.abs(factors) >= 1
            factor = factors[growing, None]
            # Of all the numbers that can be written, a factor reaches only one in so many.
            room = reachable(values, factor, self.step) * np.minimum(np.abs(factor), 1000) + _SURPRISE
            scaled[growing] = self._on_list(values / factor) * room
        return odds

    def _shifted(self, factors: Floats) -> Floats:
        places = np.rint(np.log10(np.abs(factors)))[:, None, None]
        moved = (np.arange(4)[:, None] + places).clip(0, 3) == np.arange(4)
        exact = (moved * self.endings[:, None]).sum(axis=1) / _ANY_ENDING
        loose = np.where(places[:, 0] < 0, 0.5, _SURPRISE)
        weights: Floats = (1 - loose) * exact + loose
        return weights

    def _on_list(self, values: Floats) -> Floats:
        steps = np.rint(values / self.step)
        above = np.minimum(np.searchsorted(self.listed, steps), len(self.listed) - 1)
        on = self.listed[above] == steps
        between = (steps > self.listed[0]) & (steps < self.listed[-1])
        nearby = np.minimum(self.counts[above], self.counts[above - 1]) * between
        room = np.minimum(self.counts[above] / _LISTED_COUNT, min(self.gap / self.step, _STRONGEST))
        ending = (self.endings / _ANY_ENDING)[_trailing_zeros(values, self.step)]
        off = (self.unlisted * nearby + 1) / (nearby + 1)
        off = np.where(ending > 1, off * ending, np.minimum(off, ending))
        weights: Floats = np.where(on, np.maximum(room, ending), off)
        return weights


def reachable(values: Floats, factor: Floats, step: float | Floats) -> Bools:
    """Whether some multiple of a `step` above zero gives the value, when multiplied and rounded."""
    found: Bools = np.abs(np.rint(values / factor / step) * factor - values / step) <= 0.51
    return found


def looks_like_a_price(values: Floats, low: Floats, high: Floats) -> Bools:
    """Whether values end in 95 or 99 cents, or are round and within reach of amounts from `low` to `high`.

    Amounts vary more than twofold. Readings do not, and a round reading that repeats is stuck.
    """
    leading = values / 10 ** (np.floor(np.log10(np.abs(values) + 1e-300)) - 1)
    round_amount = np.isclose(leading, np.rint(leading)) & (high > 2 * low) & (values < 20 * high)
    cents = np.isin(np.round(values % 1, 6), (0.95, 0.99))
    found: Bools = (values > 0) & (cents | round_amount & (values > low))
    return found


def _trailing_zeros(values: Floats, step: float) -> Ints:
    steps = np.rint(values / step)
    count: Ints = np.zeros(values.shape, np.intp)
    for power in (10, 100, 1000):
        count += np.rint(steps / power) * power == steps
    return count
