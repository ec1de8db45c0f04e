"""The number of decimals that a column is recorded with."""

import numpy as np

from farout.stats.arrays import Floats

MOST_DECIMALS = 8


def decimals(values: Floats, epsilon: float = float(np.finfo(float).eps)) -> int | None:
    """Find the fewest decimals that hold 99% of the non-zero values. None for unrounded measurements."""
    usable = values[np.isfinite(values) & (values != 0)]
    if not len(usable):
        return None
    for places in range(MOST_DECIMALS + 1):
        with np.errstate(over="ignore", invalid="ignore"):
            exact = np.abs(np.round(usable, places) - usable) <= 2 * epsilon * np.abs(usable)
        if exact.mean() >= 0.99:
            return places
    return None
