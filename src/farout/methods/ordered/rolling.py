"""The rolling median of many series at once, and the rolling MAD of the values that may lie far from it."""

from __future__ import annotations

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from farout.stats.arrays import Bools, Floats, Ints, spans
from farout.stats.slices import MAD_SCALE, Slices

_CHUNK = 1 << 14  # values at a time, to stay in the cache


def rolling_median(values: Floats, offsets: Ints, half: int, limit: float) -> tuple[Floats, Ints, Floats]:
    """Give each window's median, the positions that may be over `limit` scaled MADs off, and their MADs.

    Near an end of its series a value takes the nearest whole window. A shorter series is one window.
    """
    from scipy.ndimage import median_filter

    n, width = np.diff(offsets), 2 * half + 1
    long = n >= width
    median, mad = np.empty(len(values)), np.empty(len(values))
    candidate = np.zeros(len(values), bool)
    if long.any():
        median = median_filter(values, width)
        candidate = _beyond_mads(values, median, half, limit * MAD_SCALE * (1 - 1e-9))
        start, end = offsets[:-1][long], offsets[1:][long]
        edges = np.concatenate([start, end - half])[:, None] + np.arange(half)
        nearest = np.concatenate([start + half, end - half - 1])
        candidate[edges] = False
        for centres in (np.flatnonzero(candidate), nearest):
            mad[centres] = _window_mad(values, median, centres, half)
        median[edges], mad[edges], candidate[edges] = median[nearest, None], mad[nearest, None], True
    short = spans(offsets[:-1][~long], n[~long])
    whole = Slices.sort(values[short], np.concatenate([[0], np.cumsum(n[~long])]))
    median[short], mad[short] = np.repeat(whole.median, whole.n), np.repeat(whole.mad, whole.n)
    candidate[short] = True
    position = np.flatnonzero(candidate)
    return median, position, mad[position]


def _beyond_mads(values: Floats, median: Floats, half: int, times: float) -> Bools:
    """Find the values over `times` MADs from their window's median.

    That holds exactly when most of the window is `times` times nearer, and counting those values is far
    cheaper than finding each window's MAD.
    """
    found = np.zeros(len(values), bool)
    for first in range(half, len(values) - half, _CHUNK):
        chunk = slice(first, min(first + _CHUNK, len(values) - half))
        radius = np.abs(values[chunk] - median[chunk]) / times
        low, high = median[chunk] - radius, median[chunk] + radius
        near = np.zeros(len(radius), np.min_scalar_type(2 * half + 1))
        for shift in range(-half, half + 1):
            others = values[chunk.start + shift : chunk.stop + shift]
            near += ((others >= low) & (others <= high)).view(np.uint8)
        found[chunk] = (near > half) & (radius > 0)
    return found


def _window_mad(values: Floats, median: Floats, centres: Ints, half: int) -> Floats:
    windows, mad = sliding_window_view(values, 2 * half + 1), np.empty(len(centres))
    step = max(4 * _CHUNK // half, 1)
    for first in range(0, len(centres), step):
        chunk = centres[first : first + step]
        mad[first : first + step] = np.sort(np.abs(windows[chunk - half] - median[chunk, None]))[:, half]
    return MAD_SCALE * mad
