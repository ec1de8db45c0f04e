"""Array type aliases, and index arithmetic."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]


def spans(start: Ints, length: Ints) -> Ints:
    """Concatenate the index ranges `start[i], ..., start[i] + length[i] - 1`."""
    ends = np.cumsum(length)
    indices: Ints = np.repeat(start - (ends - length), length)
    indices += np.arange(len(indices))
    return indices
