"""The centre and spread of a column at each level of a category: each group, item or vendor."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from farout.methods.auto.storage import stored
from farout.stats.arrays import Bools, Floats, Ints, spans
from farout.stats.hashing import Hashes, mix
from farout.stats.slices import Slices

_TRIM = 0.16
_REPEATED_SHARE = 0.004
_LEVELS_PER_BAND, _MOST_BANDS = 30, 8
_PRIOR_WEIGHT = (1.0, 30.0)
"""The least and most degrees of freedom that the spread of other levels counts for."""


@dataclass(frozen=True)
class Summary:
    """Order statistics of each level's values, which any increasing transform carries over."""

    size: Floats
    low: Floats
    below_middle: Floats
    above_middle: Floats
    high: Floats

    @classmethod
    def of(cls, levels: Slices) -> Summary:
        trim = _trimmed(levels.n)
        middle = levels.at((levels.n - 1) // 2), levels.at(levels.n // 2)
        return cls(levels.n.astype(float), levels.at(trim), *middle, levels.at(levels.n - 1 - trim))

    @classmethod
    def concat(cls, parts: Sequence[Summary]) -> Summary:
        return cls(*map(np.concatenate, zip(*(part.arrays for part in parts), strict=True)))

    @property
    def arrays(self) -> tuple[Floats, Floats, Floats, Floats, Floats]:
        return self.size, self.low, self.below_middle, self.above_middle, self.high

    def transformed(self, increasing: Callable[[Floats], Floats]) -> Summary:
        return Summary(self.size, *map(increasing, self.arrays[1:]))

    def take(self, levels: Ints) -> Summary:
        return Summary(*(array[levels] for array in self.arrays))

    def where(self, kept: Bools, other: Summary) -> Summary:
        return Summary(*(np.where(kept, *pair) for pair in zip(self.arrays, other.arrays, strict=True)))


@stored("value_counts", "pairs counts")
@dataclass(frozen=True)
class ValueCounts:
    """How often some values occur at some levels."""

    pairs: Hashes
    """The ascending hashes of level and value."""
    counts: Floats

    @classmethod
    def of(cls, level: Ints, value: Floats, counts: Floats) -> ValueCounts:
        return cls.concat([cls(_hash(level, value), counts)])

    @classmethod
    def concat(cls, parts: Sequence[ValueCounts]) -> ValueCounts:
        pairs = np.concatenate([part.pairs for part in parts])
        order = np.argsort(pairs, kind="stable")
        return cls(pairs[order], np.concatenate([part.counts for part in parts])[order])

    def count(self, level: Ints, value: Floats) -> Floats:
        if not len(self.pairs):
            return np.zeros(len(level))
        wanted = _hash(level, value)
        at = np.minimum(np.searchsorted(self.pairs, wanted), len(self.pairs) - 1)
        return np.where(self.pairs[at] == wanted, self.counts[at], 0)


def repeated_far_values(levels: Slices, summary: Summary) -> ValueCounts:
    """The values away from their level's middle that occur more than once, such as a second list price."""
    margin = (summary.high - summary.low) / 2
    below = levels.count_below(summary.low - margin)
    above = levels.count_below(summary.high + margin, inclusive=True)
    start = np.stack([levels.start, levels.start + above], axis=1).ravel()
    length = np.stack([below, levels.n - above], axis=1).ravel()
    length[length < 2] = 0
    values, level = levels.values[spans(start, length)], np.repeat(np.arange(len(start)) // 2, length)
    first = np.flatnonzero((np.diff(values, prepend=np.nan) != 0) | (np.diff(level, prepend=-1) != 0))
    count = np.diff(first, append=len(values))
    kept = count >= np.maximum(2, _REPEATED_SHARE * levels.n[level[first]])
    return ValueCounts.of(level[first[kept]] + levels.first, values[first[kept]], count[kept].astype(float))


def centre_and_spread(summary: Summary, level: Ints, sample: Floats) -> tuple[Floats, Floats]:
    """Each level's median, and its spread shrunk towards that of similar levels (empirical Bayes).

    `sample` has values on the summary's scale, each at a `level`. Levels of one value have only a centre.
    """
    size, low, below, above, high = summary.arrays
    centre = below / 2 + above / 2
    trim = _trimmed(size.astype(np.int64))
    rank = np.clip((size - trim - 0.375) / (size + 0.25), 0.55, 0.99)
    spread = (high - low) / (2 * 4.91 * (rank**0.14 - (1 - rank) ** 0.14))  # a normal quantile, by Tukey
    # Of three values, the two that are closest show the spread.
    spread = np.where(size == 3, 2.2 * np.minimum(centre - low, high - centre), spread)
    freedom = 0.75 * np.where(size > 3, size - 2 * trim - 1, size == 3)
    usual, weight = _usual_spread(centre, spread, freedom)
    spread = np.sqrt((freedom * np.nan_to_num(spread) ** 2 + weight * usual**2) / (freedom + weight))
    tied = (low == centre) | (high == centre)
    floor = _spread_of_ties((sample - centre[level])[(tied & (size > 2))[level]])
    return centre, np.maximum(spread * np.sqrt(1 + 1.5 / np.maximum(size, 1)), floor * tied)


def _trimmed(size: Ints) -> Ints:
    """How many of each level's values are left out at either end."""
    return np.where(size > 3, np.maximum((_TRIM * size).astype(np.int64), 1), 0)


def _usual_spread(centre: Floats, spread: Floats, freedom: Floats) -> tuple[Floats, float]:
    """The spread to expect at each centre, and how many degrees of freedom that is worth."""
    known = np.flatnonzero((freedom > 0) & (spread > 0))
    if not len(known):
        return np.zeros(len(centre)), _PRIOR_WEIGHT[0]
    known = known[np.argsort(centre[known], kind="stable")]
    # The median of a spread with few degrees of freedom lies below the true one.
    logs, noise = np.log(spread[known]) + 0.35 / freedom[known], 0.6 / freedom[known]
    edges = np.linspace(0, len(known), min(_MOST_BANDS, max(1, len(known) // _LEVELS_PER_BAND)) + 1)
    bands = list(pairwise(edges.astype(int).tolist()))
    knots = [centre[known[(a + b) // 2]] for a, b in bands]
    usual = np.interp(centre, knots, [np.median(logs[a:b]) for a, b in bands])
    excess = np.minimum((logs - usual[known]) ** 2, 4 + 4 * noise) - noise
    between = (np.sum(excess / (noise + 0.1)) + 1) / (np.sum(1 / (noise + 0.1)) + 10)
    return np.exp(usual), float(np.clip(0.5 / max(between, 1e-3), *_PRIOR_WEIGHT))


def _spread_of_ties(deviations: Floats) -> float:
    """A spread for levels whose values mostly tie, from how often and how far they do not."""
    known = np.abs(deviations[~np.isnan(deviations)])
    moved = np.sort(known[known > 0])
    return float(moved[len(moved) // 4] * np.sqrt(len(moved) / len(known)) / 2) if len(moved) else 0.0


def _hash(level: Ints, value: Floats) -> Hashes:
    """In single precision, so that the last bit of a logarithm does not matter."""
    bits = (value.astype(np.float32) + np.float32(0)).view(np.uint32).astype(np.uint64)
    return mix(level.astype(np.uint64) << np.uint64(32) | bits)
