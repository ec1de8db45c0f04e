"""The rule for zero spread.

When most of a group's values are equal, its IQR and MAD are zero and every other value would be flagged:
each rainy hour, each sale at a second list price. The spread is then taken from the other values alone.
"""

import numpy as np

from farout.stats.arrays import Bools, Floats, Ints
from farout.stats.slices import Slices
from farout.stats.transforms import Transformed

NEARLY_ALL_ZERO = "nearly all values are zero, which gives no scale for the others"


def spread_or_fallback(slices: Slices, spread: Floats, per_sd: float = 1.0) -> Floats:
    """Replace each zero in `spread` with `per_sd` times the `fallback_spread` about the median."""
    tied = np.flatnonzero((spread == 0) & (slices.minimum < slices.maximum))
    if not len(tied):
        return spread
    size = slices.doubling if isinstance(slices, Transformed) else np.abs(slices.median)
    result = spread.copy()
    result[tied] = per_sd * fallback_spread(slices.select(tied), slices.median[tied], size[tied])
    return result


def count_equal(slices: Slices, value: Floats) -> Ints:
    return slices.count_below(value, inclusive=True) - slices.count_below(value)


def fallback_spread(slices: Slices, centre: Floats, size: Floats) -> Floats:
    """Estimate a standard deviation for values that mostly equal `centre`.

    It is the distance that 90% of the differing values keep within, never interpolated towards the
    farthest. If under three values or 1% differ, they may all be errors, so it is then at
    most a non-zero `size`.
    """
    equal = count_equal(slices, centre)
    differing = slices.n - equal
    distance = slices.distance(centre, equal + (differing - 1) * 9 // 10)
    return np.where(_are_few(differing, slices.n) & (size > 0), np.minimum(distance, size), distance)


def nearly_all_zero(slices: Slices) -> Bools:
    """Tell the groups whose few non-zero values have neither a spread nor a size to be compared with."""
    found: Bools = (slices.median == 0) & (slices.minimum < slices.maximum)
    if found.any():
        found &= _are_few(slices.n - count_equal(slices, np.zeros(len(slices))), slices.n)
    return found


def _are_few(differing: Ints, n: Ints) -> Bools:
    return (differing < 3) | (differing * 100 < n)
