"""One column's values, sorted within each group, so that every order statistic is an index lookup.

A slice is the sorted values of one group.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from farout.stats.arrays import Bools, Floats, Ints, spans

MAD_SCALE = 1.4826
_SHORT = 1000  # equally long groups up to this size are sorted in one call, since each call costs
_CHUNK = 1 << 16


@dataclass(frozen=True)
class Slices:
    """Group i holds the finite values `values[start[i] : start[i] + n[i]]`, ascending.

    What lies between two slices belongs to no group. A statistic of an empty group is NaN.
    """

    values: Floats
    start: Ints
    n: Ints
    first: int = 0
    """The number, in the whole table, of the first group here."""

    @classmethod
    def sort(cls, values: Floats, offsets: Ints, first: int = 0) -> Slices:
        """Sort `values[offsets[i] : offsets[i + 1]]` in place for each group. NaN stands for no value."""
        start, size = offsets[:-1], np.diff(offsets)
        by_size = np.argsort(size, kind="stable")
        lengths, counts = np.unique(size, return_counts=True)
        for length, count, end in zip(
            lengths.tolist(), counts.tolist(), counts.cumsum().tolist(), strict=True
        ):
            starts = start[by_size[end - count : end]]
            if length > _SHORT or count < 4:
                for at in starts.tolist():
                    values[at : at + length].sort()
            elif length > 1:
                windows = np.ndarray((len(values) - length + 1, length), float, values, strides=(8, 8))
                rows = windows[starts]
                rows.sort()
                windows[starts] = rows
        return cls.of_sorted(values, offsets, first)

    @classmethod
    def of_sorted(cls, values: Floats, offsets: Ints, first: int = 0) -> Slices:
        """Wrap values that are already sorted within each group, with NaN last."""
        padded = cls(values, offsets[:-1], np.diff(offsets), first)
        if not np.isnan(padded.maximum[padded.n > 0]).any():
            return padded
        return replace(padded, n=padded.count_below(np.inf))

    @classmethod
    def of(cls, values: Floats, group: Ints | None = None, groups: int = 1) -> Slices:
        """Sort a copy of `values` by group. `group` gives each value's group number."""
        finite = np.where(np.isfinite(values), values, np.nan)
        if group is None:
            return cls.sort(finite, np.array([0, len(values)]))
        offsets = np.concatenate([[0], np.cumsum(np.bincount(group, minlength=groups))])
        return cls.sort(finite[np.argsort(group, kind="stable")], offsets)

    def __len__(self) -> int:
        return len(self.n)

    def select(self, groups: Ints | Bools) -> Slices:
        """Select some groups, without copying their values."""
        return Slices(self.values, self.start[groups], self.n[groups])

    def packed(self) -> Slices:
        """Copy the slices, leaving out what lies between them."""
        return Slices(self.values[spans(self.start, self.n)], np.cumsum(self.n) - self.n, self.n, self.first)

    def at(self, rank: Ints | int) -> Floats:
        """Get each group's value of 0-based `rank`, which is clipped to the group."""
        if not len(self.values):
            return np.full(len(self), np.nan)
        found = self.values.take(self.start + np.maximum(np.minimum(rank, self.n - 1), 0), mode="clip")
        return np.where(self.n > 0, found, np.nan)

    def quantile(self, p: float) -> Floats:
        """Compute the exact quantile of type 7 (Hyndman and Fan, 1996)."""
        position = (self.n - 1) * p
        rank = np.floor(position).astype(np.int64)
        low = self.at(rank)
        quantile: Floats = low + (position - rank) * (self.at(rank + 1) - low)
        return quantile

    @cached_property
    def minimum(self) -> Floats:
        return self.at(0)

    @cached_property
    def maximum(self) -> Floats:
        return self.at(self.n - 1)

    @cached_property
    def median(self) -> Floats:
        return self.quantile(0.5)

    @cached_property
    def quartiles(self) -> tuple[Floats, Floats]:
        return self.quantile(0.25), self.quantile(0.75)

    def search(self, holds: Callable[[Ints], Bools], limit: Ints) -> Ints:
        """Bisect every group at once, for the first rank below `limit` at which `holds` is false."""
        found = np.zeros(len(self), np.int64)
        for bit in reversed(range(int(limit.max(initial=0)).bit_length())):
            trial = found + (1 << bit)
            found = np.where((trial <= limit) & holds(trial - 1), trial, found)
        return found

    def count_below(self, bound: Floats | float, *, inclusive: bool = False) -> Ints:
        compare = np.less_equal if inclusive else np.less
        return self.search(lambda rank: compare(self._at_unchecked(rank), bound), self.n)

    def distance(self, centre: Floats, rank: Ints) -> Floats:
        """Find the distance from `centre` of 0-based `rank`, without sorting the distances.

        The rank + 1 nearest values are neighbours in sorted order, so only their window is searched for.
        """
        left = self.search(
            lambda i: centre - self._at_unchecked(i) > self._at_unchecked(i + rank + 1) - centre,
            self.n - rank - 1,
        )
        return np.maximum(np.abs(centre - self.at(left)), np.abs(self.at(left + rank) - centre))

    @cached_property
    def mad(self) -> Floats:
        """The median absolute deviation, scaled to estimate a normal standard deviation."""
        low, high = self.distance(self.median, (self.n - 1) // 2), self.distance(self.median, self.n // 2)
        return MAD_SCALE * (low + high) / 2

    @cached_property
    def mean(self) -> Floats:
        return self.median + self.power_sum(self.median, 1) / np.maximum(self.n, 1)

    @cached_property
    def sd(self) -> Floats:
        """The standard deviation with n - 1, from a second pass about the mean."""
        return np.sqrt(self.power_sum(self.mean, 2) / np.where(self.n > 1, self.n - 1, np.nan))

    def power_sum(self, centre: Floats, power: int) -> Floats:
        """Sum `(value - centre) ** power` in each group. Rounding does not depend on the other groups."""
        sums = np.zeros(len(self))
        with np.errstate(over="ignore", invalid="ignore"):
            for i in np.flatnonzero(self.n > _CHUNK).tolist():
                members = self.values[self.start[i] : self.start[i] + self.n[i]]
                for at in range(0, len(members), _CHUNK):
                    sums[i] += ((members[at : at + _CHUNK] - centre[i]) ** power).sum()
            short = (self.n > 0) & (self.n <= _CHUNK)
            if short.any():
                short_groups = self.select(short).packed()
                deviations = short_groups.values - np.repeat(centre[short], short_groups.n)
                sums[short] = np.add.reduceat(deviations**power, short_groups.start)
        return sums

    def tails(self, depth: Ints) -> Iterator[tuple[Ints, Floats, Floats]]:
        """Yield group numbers, with matrices of their `depth + 1` lowest and highest values, outermost first.

        Groups of similar depth come together, and a shorter row repeats its last value. Depth 0 is left out.
        """
        size_class = np.frexp(depth)[1]
        for number in np.unique(size_class[depth > 0]).tolist():
            groups = np.flatnonzero(size_class == number)
            inward = np.minimum(np.arange(depth[groups].max() + 1), depth[groups, None])
            first = self.start[groups, None]
            yield groups, self.values[first + inward], self.values[first + self.n[groups, None] - 1 - inward]

    def summary(self) -> dict[str, Floats]:
        """Give the five numbers of a box plot."""
        q1, q3 = self.quartiles
        return {"min": self.minimum, "q1": q1, "median": self.median, "q3": q3, "max": self.maximum}

    def _at_unchecked(self, rank: Ints) -> Floats:
        return self.values.take(self.start + rank, mode="clip")
