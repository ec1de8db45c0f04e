"""Numbers that are typed for "no value"."""

import numpy as np

from farout.stats.arrays import Bools, Floats

_NINES = [(10**digits - 1) / 10**places for digits in range(3, 16) for places in range(min(digits - 2, 5))]
_INTEGER_LIMITS = [2.0**bits - less for bits in (15, 16, 31, 32, 63, 64) for less in (0, 1)]
_EITHER_SIGN = np.array(_NINES + _INTEGER_LIMITS)
_ALL = np.unique([0, -1, -9, -99, -99.9, -99.99, *_EITHER_SIGN, *-_EITHER_SIGN])


def looks_like_placeholder(values: Floats) -> Bools:
    """Test for 0, -1, a run of nines, or the limit of an integer type."""
    found: Bools = _ALL.take(np.searchsorted(_ALL, values), mode="clip") == values
    return found
