"""What is kept of a load: enough to judge it, and to judge later loads by."""

from __future__ import annotations

import hashlib
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from farout.monitor.loads import Load
from farout.stats.arrays import Floats, Ints
from farout.stats.hashing import Hashes

TIME_BINS = 48
COMMON_VALUES = 32


class Stat(IntEnum):
    """The statistics of a measure. A group has those before `MIN`; a load has all."""

    COUNT = 0
    """Of the sample's values, without NULL and hidden cells."""
    NULLS = 1
    """This and the next two are shares: NULL of the rows, zeros and negatives of the values."""
    ZEROS = 2
    NEGATIVES = 3
    SIZE = 4
    """The mean of log |value|, without zeros. Multiplying by a factor adds its logarithm."""
    WIDTH = 5
    """The standard deviation of the same. No factor changes it."""
    GRAIN = 6
    """The mean over the same values of 0 for a multiple of 100, 1 for a whole number, 2 for cents, else 3."""
    MIN = 7
    P05 = 8
    P25 = 9
    MEDIAN = 10
    P75 = 11
    P95 = 12
    MAX = 13
    SMALL = 14
    """The 10th percentile of log |value|."""
    LARGE = 15
    """Its 90th."""
    TIES = 16
    """The share of the commonest value."""
    PLACES = 17
    """The decimal places that the commonest values need."""


QUANTILES = slice(Stat.P05, Stat.P95 + 1)


@dataclass(frozen=True)
class Breakdown:
    """A load's rows by the values of one category column, or of all the `group_by` columns together."""

    ids: Hashes
    """Of each group, ascending."""
    labels: pa.Array
    """Such as `origin=JFK`."""
    rows: Ints
    """Exact for `group_by`; for other columns, the rows in the sample."""
    stats: NDArray[Any]
    """By group, measure and `Stat`."""
    configured: bool
    """Its columns are in `group_by`."""
    columns: tuple[str, ...]

    def label(self, group: int | np.integer[Any]) -> str:
        return str(self.labels[int(group)].as_py())


@dataclass(frozen=True)
class Summary:
    load: Load
    rows: int
    sampled: int
    nulls: dict[str, float]
    """By column, the share of rows that are NULL, NaN or a placeholder."""
    unread: float
    """The share of rows with text that did not parse."""
    repeats: tuple[float, float]
    """The share of distinct rows that occur again: in every column, and apart from ids and other times."""
    times: Floats | None
    """The share of rows in each of `TIME_BINS` equal parts of the period."""
    measures: tuple[str, ...]
    stats: Floats
    """By measure and `Stat`."""
    common: Floats
    """By measure, its `COMMON_VALUES` commonest values but zero, padded with NaN."""
    above: NDArray[Any]
    """For each pair of measures, the share of rows where the first is greater less that where it is less."""
    breakdowns: dict[str, Breakdown]
    extreme: dict[str, float] = field(default_factory=dict)
    """By measure, the share of rows that were flagged as extreme."""

    @cached_property
    def digest(self) -> str:
        """Differs when the load has changed in a way that its summary shows."""
        counts = repr((self.rows, sorted(self.nulls.items()), self.repeats, sorted(self.breakdowns)))
        digest = hashlib.sha256(counts.encode() + self.stats.tobytes())
        for _, own in sorted(self.breakdowns.items()):
            digest.update(own.ids.tobytes() + own.rows.astype(np.int64).tobytes())
        return digest.hexdigest()[:16]

    def without(self, columns: Collection[str | None]) -> Summary:
        """The summary with nothing known of some measures."""
        hidden = replace(self, measures=tuple("" if name in columns else name for name in self.measures))
        return hidden.with_measures(self.measures)

    def with_measures(self, measures: tuple[str, ...]) -> Summary:
        """The summary under a config with other measures. Those that it lacks are NaN."""
        if measures == self.measures:
            return self
        at = [self.measures.index(name) if name in self.measures else -1 for name in measures]

        def taken(values: NDArray[Any], axis: int) -> NDArray[Any]:
            unknown = np.full_like(values.take([0], axis), np.nan)
            return np.concatenate([values, unknown], axis).take(at, axis)

        return replace(
            self,
            measures=measures,
            stats=taken(self.stats, 0),
            common=taken(self.common, 0),
            above=taken(taken(self.above, 0), 1),
            breakdowns={name: replace(b, stats=taken(b.stats, 1)) for name, b in self.breakdowns.items()},
        )
