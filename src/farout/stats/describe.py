"""Exact descriptive statistics of a large sorted array with a few values removed or added."""

from __future__ import annotations

from dataclasses import dataclass
from functools import reduce

import numpy as np

from farout.stats.arrays import Floats, Ints
from farout.stats.mapped import count_below, release_pages

_CHUNK = 1 << 16


@dataclass(frozen=True)
class Moments:
    """The count, mean, and second and third central moments of some values."""

    n: int = 0
    mean: float = 0.0
    m2: float = 0.0
    m3: float = 0.0
    """Sums of the squared and cubed distances from the mean."""

    @classmethod
    def of(cls, values: Floats, skip: Ints | None = None) -> Moments:
        """Compute the moments of sorted `values`, without the ascending indices `skip`."""
        skip = np.empty(0, np.int64) if skip is None else skip
        starts = np.arange(0, len(values) + _CHUNK, _CHUNK)
        cuts = np.searchsorted(skip, starts).tolist()
        chunks = []
        with np.errstate(over="ignore", invalid="ignore"):
            for i, start in enumerate(starts[:-1].tolist()):
                chunk, skipped = values[start : start + _CHUNK], skip[cuts[i] : cuts[i + 1]] - start
                if not (n := len(chunk) - len(skipped)):
                    continue
                if chunk[0] == chunk[-1]:
                    chunks.append(cls(n, chunk[0]))
                    continue
                # The mean lies within one standard deviation of the median, so the shift loses no digits.
                middle = chunk[n // 2 + np.searchsorted(skipped - np.arange(len(skipped)), n // 2, "right")]
                distance = chunk - middle
                release_pages(chunk)
                distance[skipped] = 0
                square = distance * distance
                shift, s2, s3 = distance.sum() / n, square.sum(), np.einsum("i,i", square, distance)
                chunks.append(
                    cls(n, middle + shift, s2 - n * shift**2, s3 - 3 * shift * s2 + 2 * n * shift**3)
                )
            return reduce(cls.__add__, chunks, cls())

    def __add__(self, other: Moments) -> Moments:
        """Merge, as in Chan, Golub and LeVeque (1979), and Pebay (2008) for the third moment."""
        if not (self.n and other.n):
            return self if self.n else other
        a, b, n = self.n, other.n, self.n + other.n
        with np.errstate(over="ignore", invalid="ignore"):
            gap = np.float64(other.mean) - self.mean
            m3 = gap**3 * (a * b * (a - b) / n**2) + 3 * gap * (a * other.m2 - b * self.m2) / n
            return Moments(
                n, self.mean + gap * b / n, self.m2 + other.m2 + gap**2 * (a * b / n), self.m3 + other.m3 + m3
            )


def locate(ordered: Floats, values: Floats) -> Ints:
    """Find the sorted `values` in `ordered`. Repeats get distinct, ascending indices."""
    index = np.arange(len(values))
    first = np.concatenate([[True], values[1:] != values[:-1]])[: len(values)]
    run = np.cumsum(first) - 1
    found: Ints = count_below(ordered, values[first])[run] + index - index[first][run]
    return found


@dataclass(frozen=True)
class Edited:
    """The sorted `base`, without the ascending indices `removed`, and with the sorted values `added`."""

    base: Floats
    removed: Ints
    added: Floats

    def __len__(self) -> int:
        return len(self.base) - len(self.removed) + len(self.added)

    def quantiles(self, p: Floats) -> Floats:
        """Compute exact quantiles of type 7."""
        position = (len(self) - 1) * p
        rank = np.floor(position).astype(np.int64)
        low, high = self._at(np.concatenate([rank, np.minimum(rank + 1, len(self) - 1)])).reshape(2, -1)
        with np.errstate(over="ignore", invalid="ignore"):
            quantiles: Floats = low + (position - rank) * (high - low)
        return quantiles

    def _at(self, rank: Ints) -> Floats:
        """Get the values of the given 0-based ranks."""
        if len(self.removed) == len(self.added) == 0:
            return self.base[rank]
        before = count_below(self.base, self.added)
        added_at = before - np.searchsorted(self.removed, before) + np.arange(len(self.added))
        passed = np.searchsorted(added_at, rank)
        is_added = np.append(added_at, -1)[passed] == rank
        rest = (rank - passed)[~is_added]
        result = np.append(self.added, np.nan)[passed]
        result[~is_added] = self.base[
            rest + np.searchsorted(self.removed - np.arange(len(self.removed)), rest, "right")
        ]
        return result


def describe(values: Edited, moments: Moments) -> dict[str, float]:
    """Compute a profile's statistics. The variance and the skewness are adjusted, as in spreadsheets."""
    n, nan = moments.n, np.float64(np.nan)
    low, q1, median, q3, high = values.quantiles(np.linspace(0, 1, 5)) if n else [nan] * 5
    with np.errstate(all="ignore"):
        mean = np.float64(moments.mean) if n else nan
        variance = np.float64(moments.m2) / (n - 1) if n > 1 else nan
        sd = np.sqrt(variance)
        skewness = n / ((n - 1) * (n - 2)) * moments.m3 / sd**3 if n > 2 else nan
        return {
            "count": n,
            "mean": mean,
            "median": median,
            "mean_minus_median": mean - median,
            "variance": variance,
            "sd": sd,
            "cv": sd / np.abs(mean),
            "skewness": skewness,
            "min": low,
            "q1": q1,
            "q3": q3,
            "max": high,
            "range": high - low,
        }
