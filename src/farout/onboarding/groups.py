"""Find the category or entity columns that best predict a table's measures."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from farout.stats.floats import as_floats

_MOST_COLUMNS = 2
_LEAST_GAIN = 0.05
"""The share of the measures' variance, by rank, that a column must add to what is predicted."""
_SMALL_GROUP = 10


@dataclass(frozen=True)
class Grouping:
    columns: list[str]
    has_small_groups: bool
    """Whether some groups have too few rows in the sample to be judged alone."""


def find_groups(
    sample: pa.Table, candidates: list[str], measures: list[str], entities: Sequence[str] = ()
) -> Grouping:
    """Choose up to two columns, each of which predicts a row's measures from the other rows of its group.

    A row is left out of its own prediction, so a column of many values, such as an item or a vendor,
    competes fairly with one of few. `entities` tell one time series from another: they come first, whatever
    they predict, if a usual series is not short.
    """
    ranks = [rank for name in measures if (rank := _ranks(as_floats(sample[name]))) is not None]
    codes = {name: _codes(sample[name]) for name in candidates}
    chosen: list[str] = []
    groups, residuals = np.zeros(sample.num_rows, np.int64), np.array(ranks)
    series = reduce(_crossed, (codes[name] for name in entities), groups)
    if ranks and entities and np.median(np.bincount(series)) >= _SMALL_GROUP:
        chosen, groups, residuals = list(entities), series, _residuals(series, residuals)
        codes.clear()  # a further column would cut each series into pieces
    while ranks and codes and len(chosen) < _MOST_COLUMNS:
        trials = {name: _crossed(groups, own) for name, own in codes.items()}
        errors = {name: np.mean(_residuals(trial, residuals) ** 2) for name, trial in trials.items()}
        best = min(errors, key=errors.__getitem__)
        if errors[best] > np.mean(residuals**2) - _LEAST_GAIN:
            break
        chosen.append(best)
        groups, residuals = trials[best], _residuals(trials[best], residuals)
        del codes[best]
    return Grouping(chosen, bool(chosen) and bool(np.bincount(groups).min() < _SMALL_GROUP))


def _crossed(groups: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Number the combinations of a group and a code."""
    return np.unique(groups * len(codes) + codes, return_inverse=True)[1]


def _residuals(groups: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Subtract from each value the mean of the rest of its group, shrunk as if the group held one more 0."""
    sizes = np.bincount(groups)[groups]
    return np.array([row - (np.bincount(groups, row)[groups] - row) / sizes for row in values])


def _codes(column: pa.ChunkedArray) -> np.ndarray:
    text = column.cast(pa.string())
    return np.asarray(pc.index_in(text, pc.unique(text)), np.int64)


def _ranks(values: np.ndarray) -> np.ndarray | None:
    """Return ranks with mean 0 and variance 1, in which outliers weigh no more than other values."""
    present = ~np.isnan(values)
    _, inverse, counts = np.unique(values[present], return_inverse=True, return_counts=True)
    if len(counts) < 2:
        return None
    ranks = np.zeros(len(values))
    ranks[present] = (np.cumsum(counts) - counts / 2)[inverse] - present.sum() / 2
    return ranks / float(ranks.std())
