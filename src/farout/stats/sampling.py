"""Samples that depend on a seed and on row numbers, never on where batches begin."""

import numpy as np

from farout.stats.arrays import Floats, Ints


def uniform(numbers: Ints, seed: int) -> Floats:
    """Hash each integer to [0, 1), by the SplitMix64 finaliser (Steele, Lea and Flood, 2014)."""
    mixed = (numbers.astype(np.uint64) + np.uint64(seed << 32)) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed ^= mixed >> np.uint64(shift)
        mixed *= np.uint64(factor)
    return (mixed >> np.uint64(11)).astype(np.float64) * 2.0**-53


def spread_rows(first_row: int, rows: int, stride: float, seed: int) -> Ints:
    """Draw one row from each run of `stride` rows of the table. Return positions among these `rows`."""
    if stride <= 1:
        return np.arange(rows)
    runs = np.arange(max(int((first_row - 1) / stride) - 1, 0), int((first_row + rows) / stride) + 2)
    starts, ends = np.floor(runs * stride), np.floor((runs + 1) * stride)
    position: Ints = (starts + uniform(runs, seed) * (ends - starts)).astype(np.int64) - (first_row - 1)
    return position[(position >= 0) & (position < rows)]
