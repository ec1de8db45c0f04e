"""Replace a value with its group's most probable one."""

from typing import Literal

import numpy as np

from farout.stats.arrays import Floats
from farout.stats.slices import Slices
from farout.treatments.statistic import GroupStatistic

_FEW_LEVELS = 25


class MostProbable(GroupStatistic):
    """Put in the mean of the fullest histogram bin of the group's unflagged values, or their mode."""

    name: Literal["most_probable"] = "most_probable"

    def statistic(self, column: str, slices: Slices) -> Floats:
        result, filled = np.full(len(slices), np.nan), slices.n > 0
        if filled.any():
            with np.errstate(all="ignore"):
                result[filled] = _peak(slices.select(filled).packed())
        return result


def _peak(slices: Slices) -> Floats:
    values, start, n = slices.values, slices.start, slices.n
    new = np.concatenate([[True], values[1:] != values[:-1]])
    new[start] = True
    distinct, whole = np.add.reduceat(new, start), np.logical_and.reduceat(values == np.rint(values), start)
    q1, q3 = slices.quartiles
    discrete = (q1 == q3) | ((whole | (distinct <= _FEW_LEVELS)) & (4 * distinct <= 3 * n))
    width = 2 * (q3 - q1) / np.cbrt(n)  # Freedman and Diaconis (1981)
    bins = np.floor((values - np.repeat(slices.minimum, n)) / np.repeat(width, n))
    new[1:] &= (bins[1:] != bins[:-1]) | np.repeat(discrete, n)[1:]
    new[start] = True
    first = np.flatnonzero(new)
    count, opening = np.diff(first, append=len(values)), np.searchsorted(first, start)
    group = np.repeat(np.arange(len(n)), np.diff(opening, append=len(first)))
    fullest = np.flatnonzero(count == np.maximum.reduceat(count, opening)[group])
    means, group = Slices(values, first[fullest], count[fullest]).mean, group[fullest]
    # Of equally full bins, the one nearest the median; of those, the lower.
    order = np.lexsort((np.abs(means - slices.median[group]), group))
    return means[order[np.searchsorted(group, np.arange(len(n)))]]
