"""The medcouple (Brys, Hubert and Struyf, 2004) of every group at once, without listing the pairs.

It is the median of (a - b) / (a + b), over each distance a above the median and b below it. That equals
tanh((log a - log b) / 2), so the task is to select from the differences of two sorted lists. One binary
search per b counts the differences up to a trial value. A few secant steps leave about n differences
around the wanted rank, and only those are sorted.

The logarithms are integers with 39 binary places, under the group's number. So one search serves many
groups, the result is good to 1e-11, and the rounds are bounded by the word length: O(n log n) in all.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from farout.stats.arrays import Floats, Ints, spans
from farout.stats.slices import Slices

_ONE = 2.0**39
_GROUP_SHIFT = 52
_MOST_GROUPS = 1 << 11
_CHUNK = 1 << 16  # values at a time, to stay in the cache
_SECANT_ROUNDS = 8  # after these, every other round bisects


def medcouple(slices: Slices) -> Floats:
    result = np.where(slices.n > 0, 0.0, np.nan)
    varied = np.flatnonzero(slices.minimum < slices.maximum)
    chunk = np.cumsum(np.maximum(slices.n[varied], 2 * _CHUNK // _MOST_GROUPS)) // _CHUNK
    median = slices.median
    below, above = slices.count_below(median), slices.n - slices.count_below(median, inclusive=True)
    for some in np.split(varied, np.flatnonzero(np.diff(chunk)) + 1):
        result[some] = _medcouple(slices.select(some), median[some], above[some], below[some])
    return result


def _medcouple(slices: Slices, median: Floats, above: Ints, below: Ints) -> Floats:
    # Pairs of values at the median count as -1, 0 and 1: one 0 for each, and the rest half and half.
    ties = slices.n - above - below
    pairs, lowest = (above + ties) * (below + ties), ties * below + ties * (ties - 1) // 2
    ranks = np.array([(pairs - 1) // 2, pairs // 2]) - lowest
    inner = above * below + ties
    middle = np.where(ranks < 0, -1.0, np.where(ranks >= inner, 1.0, 0.0))
    wanted = (ranks >= 0) & (ranks < inner) & (above * below > 0)
    while len(g := np.flatnonzero(wanted.any(axis=0))):
        start = slices.start[g]
        a = slices.values[spans(start + slices.n[g] - above[g], above[g])] - np.repeat(median[g], above[g])
        b = np.repeat(median[g], below[g]) - slices.values[-spans(1 - start - below[g], below[g])]
        differences = _Differences(_Side.of(a, above[g]), _Side.of(b, below[g]), ties[g])
        found = differences.select(np.where(wanted[0, g], ranks[0, g], ranks[1, g]), ranks[:, g])
        known = wanted[:, g] & ~np.isnan(found)
        middle[:, g] = np.where(known, np.tanh(found / (2 * _ONE)), middle[:, g])
        wanted[:, g] &= ~known
    result: Floats = middle.mean(axis=0)
    return result


@dataclass(frozen=True)
class _Side:
    """The distinct distances on one side of each group's median, as ascending keys."""

    keys: Ints
    before: Ints
    """How many distances precede each key; one more entry closes the last."""
    weight: Ints
    start: Ints
    size: Ints

    @classmethod
    def of(cls, distances: Floats, n: Ints) -> _Side:
        keys = (np.log(np.minimum(distances, np.finfo(float).max)) * _ONE).astype(np.int64)
        keys += np.repeat(np.arange(len(n)) << _GROUP_SHIFT, n)
        np.maximum.accumulate(keys, out=keys)  # a logarithm may be out of order in its last bit
        before = np.flatnonzero(np.concatenate([[True], keys[1:] != keys[:-1], [True]]))
        edges = np.searchsorted(before, np.concatenate([[0], np.cumsum(n)]))
        return cls(keys[before[:-1]], before, np.diff(before), edges[:-1], np.diff(edges))

    @property
    def count(self) -> Ints:
        return self.before.take(self.start + self.size) - self.before.take(self.start)

    def key(self, share: float) -> Ints:
        return self.keys[self.start + ((self.size - 1) * share).astype(np.int64)]


@dataclass(frozen=True)
class _Differences:
    """Per group: every a - b, and `zeros` more that are 0."""

    a: _Side
    b: _Side
    zeros: Ints

    def select(self, rank: Ints, ranks: Ints) -> Floats:
        """Find the differences of the given `ranks`. One that lies far from `rank` may come out as NaN."""
        a, b = self.a, self.b
        groups = np.arange(len(rank))
        low, high, passed = self._bracket(rank)
        first, last = (np.searchsorted(a.keys, b.keys + np.repeat(d, b.size), "right") for d in (low, high))
        some = np.flatnonzero(last > first)
        i, j = spans(first[some], (last - first)[some]), np.repeat(some, (last - first)[some])
        group = np.concatenate([np.repeat(groups, b.size)[j], groups])
        values = np.concatenate([a.keys[i] - b.keys[j], np.zeros_like(groups)])
        weights = np.concatenate([a.weight[i] * b.weight[j], self.zeros * ((low < 0) & (high >= 0))])
        order = np.argsort(values + (group << _GROUP_SHIFT))
        reached = np.concatenate([[0], np.cumsum(weights[order])])
        edges = reached[np.concatenate([[0], np.cumsum(np.bincount(group))])]
        place = edges[:-1] + ranks - passed
        found = values[order.take(np.searchsorted(reached, place, "right") - 1, mode="clip")]
        return np.where((place >= edges[:-1]) & (place < edges[1:]), found, np.nan)

    def _bracket(self, rank: Ints) -> tuple[Ints, Ints, Ints]:
        """Find a narrow range (low, high] that holds the difference of `rank`, and how many precede it."""
        a, b = self.a, self.b
        total = a.count * b.count + self.zeros
        # For each end: the difference, how many are at most that, and how many pairs of keys are.
        low = np.array([np.minimum(a.key(0) - b.key(1), 0) - 1, 0 * rank, 0 * rank])
        high = np.array([np.maximum(a.key(1) - b.key(0), 0), total, a.size * b.size])
        few = (a.size + b.size) // 2 + 16
        margin = few / 4 * total / (a.size * b.size)
        trial, slope = a.key(0.5) - b.key(0.5), 0.3 * total / _ONE
        last = np.full((2, len(rank)), np.nan)
        rounds = 0
        while len(g := np.flatnonzero(high[2] - low[2] > few)):
            rounds += 1
            usable = (trial > low[0]) & (trial < high[0]) & (rounds <= _SECANT_ROUNDS or rounds % 2 == 0)
            at = np.where(usable, trial, (low[0] + high[0]) // 2)[g]
            probe = np.array([at, *self._count(g, at)])
            over = probe[1] > rank[g]
            high[:, g[over]], low[:, g[~over]] = probe[:, over], probe[:, ~over]
            secant = (probe[1] - last[1, g]) / (at - last[0, g])
            slope[g], last[:, g] = (
                np.where(secant > 0, secant, slope[g] / np.where(secant == 0, 2, 1)),
                probe[:2],
            )
            # Aim a little past the rank, on the side whose end is still the farther from it.
            aim = rank + np.where(high[1] - rank > rank - low[1], margin, -margin)
            trial[g] = np.clip(at + (aim[g] - probe[1]) / slope[g], low[0, g], high[0, g])
        return low[0], high[0], low[1]

    def _count(self, groups: Ints, limit: Ints) -> tuple[Ints, Ints]:
        """Count the differences, and the pairs of distinct keys, that are at most `limit`."""
        a, b = self.a, self.b
        size = b.size[groups]
        members = slice(None) if len(groups) == len(b.size) else spans(b.start[groups], size)
        place = np.searchsorted(a.keys, b.keys[members] + np.repeat(limit, size), "right")
        starts, first = np.cumsum(size) - size, a.start[groups]
        count = (
            np.add.reduceat(a.before.take(place) * b.weight[members], starts)
            - a.before[first] * b.count[groups]
        )
        return count + self.zeros[groups] * (limit >= 0), np.add.reduceat(place, starts) - first * size
