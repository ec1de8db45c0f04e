"""The statistics of a sample's measures, for a whole load and by group."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from farout.monitor.grid import places
from farout.monitor.summary import COMMON_VALUES, Stat
from farout.stats.arrays import Bools, Floats, Ints

_POSITIVE, _NULL, _ZERO, _NEGATIVE, _HIDDEN = range(5)
_QUANTILES = np.array([0, 0.05, 0.25, 0.5, 0.75, 0.95, 1])
_PAIR_ROWS, _PAIR_CELLS, _RANKED_VALUES = 256, 1 << 20, 512


@dataclass(frozen=True)
class Cells:
    """Arrays by measure and row."""

    values: Floats
    sizes: Floats
    """log |value|, or 0 where there is none."""
    grains: NDArray[np.int8]
    classes: NDArray[np.int8]

    @classmethod
    def of(
        cls, measures: Mapping[str, Floats], null: Mapping[str, Bools], hidden: Mapping[str, Bools]
    ) -> Cells:
        values = np.array(list(measures.values()))
        classes = np.zeros(values.shape, np.int8)
        classes[values == 0], classes[values < 0], classes[np.isinf(values)] = _ZERO, _NEGATIVE, _HIDDEN
        for own, name in zip(classes, measures, strict=True):
            for masks, kind in ((hidden, _HIDDEN), (null, _NULL)):
                if name in masks:
                    own[masks[name]] = kind
        values[(classes == _NULL) | (classes == _HIDDEN)] = np.nan
        sizes = np.log(np.clip(np.abs(values), 1e-37, 1e37).astype(np.float32)).astype(np.float64)
        sizes[(classes != _POSITIVE) & (classes != _NEGATIVE)] = 0
        grains = np.zeros(values.shape, np.int8)
        with np.errstate(all="ignore"):
            for unit in (0.01, 1, 100):
                scaled = values * unit
                scaled -= np.rint(scaled)
                grains += np.abs(scaled, out=scaled) > 1e-6
        return cls(values, sizes, grains, classes)

    def __getitem__(self, rows: slice) -> Cells:
        return Cells(self.values[:, rows], self.sizes[:, rows], self.grains[:, rows], self.classes[:, rows])

    @cached_property
    def _addends(self) -> tuple[Floats, Floats, Floats]:
        """The sizes, their squares and the grains, each flat."""
        sizes = self.sizes.ravel()
        return sizes, sizes * sizes, self.grains.ravel().astype(float)

    @cached_property
    def _not_positive(self) -> tuple[Ints, Ints]:
        """The flat positions and the classes of those cells. Most are positive, and need no counting."""
        classes = self.classes.ravel()
        positions = np.flatnonzero(classes != _POSITIVE)
        return positions, classes[positions].astype(np.int64)

    def by_group(self, group: Ints, rows: Ints) -> NDArray[Any]:
        """By group, measure and `Stat`, the statistics that a group has. `rows` counts each group's."""
        measures, (rare, classes) = len(self.values), self._not_positive
        cells = len(rows) * measures
        at = (group * measures + np.arange(measures)[:, None]).ravel()
        counts = np.bincount(classes * cells + at[rare], minlength=5 * cells).reshape(5, cells)
        counts[_POSITIVE] = rows.repeat(measures) - counts.sum(axis=0)
        sums: list[NDArray[Any]] = [np.bincount(at, own, cells) for own in self._addends]
        return _moments(counts, *sums).astype(np.float32, "C").reshape(len(rows), measures, Stat.MIN)

    def of_load(self) -> tuple[Floats, Floats]:
        """By measure, every `Stat`, and the commonest values."""
        stats = np.full((len(self.values), len(Stat)), np.nan)
        common = np.full((len(self.values), COMMON_VALUES), np.nan)
        (rare, classes), (measures, rows) = self._not_positive, self.values.shape
        counts = np.bincount(classes * measures + rare // rows, minlength=5 * measures).reshape(5, measures)
        counts[_POSITIVE] = rows - counts.sum(axis=0)
        sums = (own.reshape(measures, rows).sum(axis=1) for own in self._addends)
        stats[:, : Stat.MIN] = _moments(counts, *sums)
        for own, commonest, values in zip(stats, common, np.sort(self.values), strict=True):
            if count := int(own[Stat.COUNT]):
                _describe(values[:count], own, commonest)
        with np.errstate(all="ignore"):
            stats[:, Stat.PLACES] = np.where(np.isnan(common[:, 0]), np.nan, places(common))
        return stats, common

    def above(self) -> NDArray[Any]:
        """See `Summary.above`."""
        few = self.values[:, :: -(-self.values.shape[1] // _PAIR_ROWS)]
        rows = np.ascontiguousarray(few.T)[:, None]
        step = max(_PAIR_CELLS // few.size, 1)
        blocks = (rows.mT[:, first : first + step] > rows for first in range(0, len(few), step))
        greater = np.concatenate([block.sum(0, np.int16) for block in blocks])
        return np.asarray((greater - greater.T) / np.maximum(greater + greater.T, 1, dtype=np.float32))


def _moments(counts: Ints, sizes: Floats, squares: Floats, grains: NDArray[Any]) -> Floats:
    """The statistics before `Stat.MIN`, along the last axis, from counts by class and from sums."""
    nonzero = counts[_POSITIVE] + counts[_NEGATIVE]
    count = nonzero + counts[_ZERO]
    with np.errstate(invalid="ignore"):
        size = sizes / nonzero
        variance = squares / nonzero - size * size
        # Rounding must not give equal values a width.
        width = np.sqrt(np.where(variance < 1e-12 * size * size, 0, variance))
        shares = counts[_NULL] / (count + counts[_NULL]), counts[_ZERO] / count, counts[_NEGATIVE] / count
        return np.array([count, *shares, size, width, grains / nonzero]).T


def _describe(values: Floats, stats: Floats, common: Floats) -> None:
    """Fill in the statistics that need the values in ascending order, and the commonest values."""
    stats[Stat.MIN : Stat.MAX + 1] = values[(_QUANTILES * (len(values) - 1) + 0.5).astype(int)]
    sizes = (
        values[values.searchsorted(0, "right") :] if values[0] >= 0 else np.sort(np.abs(values[values != 0]))
    )
    if len(sizes):
        stats[Stat.SMALL : Stat.LARGE + 1] = np.log(sizes[[len(sizes) // 10, -1 - len(sizes) // 10]])
    values = values[:: -(-len(values) // _RANKED_VALUES)]
    ends = np.flatnonzero(np.concatenate([values[1:] != values[:-1], [True]]))
    ties = ends - np.concatenate([[-1], ends[:-1]])
    stats[Stat.TIES] = ties.max() / len(values)
    # The golden ratio breaks ties evenly over the range of values.
    rank = (ties + np.modf(ends * 0.6180339887)[0]) * (values[ends] != 0)
    top = np.argpartition(-rank, min(COMMON_VALUES, len(rank)) - 1)[:COMMON_VALUES]
    top = np.sort(top[rank[top] > 0])
    common[: len(top)] = values[ends[top]]
