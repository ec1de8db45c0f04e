"""Read an array that may be mapped from a file, without keeping the file in the process's memory."""

import mmap

import numpy as np

from farout.stats.arrays import Floats, Ints

_WINDOW = 1 << 21


def release_pages(values: Floats) -> None:
    """Unmap the pages that were read, if `values` is a view of a mapped file."""
    owner: object = values
    while isinstance(owner, np.ndarray | memoryview):
        owner = owner.obj if isinstance(owner, memoryview) else owner.base
    if isinstance(owner, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
        owner.madvise(mmap.MADV_DONTNEED)


def count_below(ordered: Floats, values: Floats) -> Ints:
    """Count the entries of `ordered` below each of the ascending `values`, one window at a time."""
    counts = []
    for part in np.split(values, np.searchsorted(values, ordered[_WINDOW::_WINDOW])):
        counts.append(np.searchsorted(ordered, part))
        release_pages(ordered)
    return np.concatenate(counts)
