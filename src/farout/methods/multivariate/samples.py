"""Whole rows of many groups, robustly standardised and stacked for batched linear algebra."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from farout.stats.arrays import Bools, Floats, Ints
from farout.stats.slices import Slices
from farout.stats.ties import spread_or_fallback

FARTHEST = 1e12
"""Standardised values are clipped here, so that their products stay finite."""
_CELLS = 1 << 17


@dataclass(frozen=True)
class Samples:
    """A stack of groups of similar size."""

    z: Floats
    """By group, variable and row: (value - centre) / scale. Past a group's `n` rows it is zero."""
    n: Ints
    centre: Floats
    scale: Floats
    """By group and variable: the median, and the scaled MAD or its fallback (1 for a constant)."""
    tied: Bools
    """By group and variable: whether most values are equal."""
    groups: Ints
    total: int
    """The rows of this stack and of all the others."""

    @property
    def present(self) -> Bools:
        return np.arange(self.z.shape[2]) < self.n[:, None]


def stacked(matrix: Floats, group: Ints, wanted: Bools) -> Iterator[Samples]:
    """Yield the `wanted` groups in stacks. `matrix` holds the values by variable and row."""
    sizes = np.bincount(group, minlength=len(wanted))
    starts = np.cumsum(sizes) - sizes
    order = np.sort(group.astype(np.int64) << 32 | np.arange(len(group))) & 0xFFFFFFFF
    remaining = np.flatnonzero(wanted)[np.argsort(-sizes[wanted], kind="stable")]
    total, variables = int(sizes[wanted].sum()), len(matrix)
    while len(remaining):
        rows = sizes[remaining[0]]
        groups = remaining[: max(_CELLS // (rows * variables), 1)]
        groups = groups[2 * sizes[groups] > rows]
        remaining, n = remaining[len(groups) :], sizes[groups]
        index = order.take(starts[groups, None] + np.arange(rows), mode="clip")
        absent = (np.arange(rows) >= n[:, None])[:, None]
        values = np.where(absent, np.inf, matrix.take(index, axis=1).swapaxes(0, 1))
        slices = Slices(
            np.sort(values).ravel(), np.arange(len(n) * variables) * rows, np.repeat(n, variables)
        )
        centre, mad, spread = (
            found.reshape(-1, variables)
            for found in (slices.median, slices.mad, spread_or_fallback(slices, slices.mad))
        )
        scale = np.where((spread > 0) & np.isfinite(spread), spread, 1)
        z = np.where(absent, 0, standardised(values, centre[..., None], scale[..., None]))
        yield Samples(np.ascontiguousarray(z), n, centre, scale, mad == 0, groups, total)


def standardised(values: Floats, centre: Floats, scale: Floats) -> Floats:
    return np.clip((values - centre) / scale, -FARTHEST, FARTHEST)
