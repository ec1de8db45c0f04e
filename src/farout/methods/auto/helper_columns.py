"""Numeric columns that are not assessed, but tell what to expect of those that are."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from farout.methods.auto.predictors.identity import sums_in
from farout.methods.auto.rows import written_values
from farout.methods.batch import Batch
from farout.stats.arrays import Floats
from farout.stats.precision import decimals
from farout.stats.types import is_numeric

_MOST_TRIED, _MOST_KEPT, _ROWS = 24, 6, 2000
_FEWEST_VALUES = 10
"""A column with fewer distinct values is a category."""
_WEAKEST, _COPY = 0.4, 0.999
"""Rank correlations. A copy of a measure, in whatever unit, has its errors too and would vouch for them."""


def numeric_columns(schema: pa.Schema, others: Sequence[str]) -> list[str]:
    return [name for name in others if is_numeric(schema.field(name).type)][:_MOST_TRIED]


def helper_columns(sample: Batch, assessed: Sequence[str], numbers: Sequence[str]) -> list[str]:
    """The `numbers` that add up with an assessed column, or are among the most correlated with one."""
    thin = slice(None, None, 1 + len(sample) // _ROWS)
    values = {name: written_values(sample, name)[thin] for name in numbers}
    numbers = [name for name in numbers if _is_measured(values[name])]
    if not numbers:
        return []
    assessed = assessed[:_MOST_TRIED]
    matrix = np.array([*(written_values(sample, name)[thin] for name in assessed), *map(values.get, numbers)])
    steps = np.array([0.0 if (places := decimals(row)) is None else 10.0**-places for row in matrix])
    sums = [
        signs
        for signs in sums_in(np.nan_to_num(matrix), steps, sample.group[thin])
        if np.count_nonzero(signs) > 2
    ]
    parts = np.any([signs != 0 for signs in sums if signs[: len(assessed)].any()] or [steps < 0], axis=0)
    ranks = np.array([_ranks(row) for row in matrix])
    strength = np.abs(ranks[len(assessed) :] @ ranks[: len(assessed)].T).max(axis=1)
    strength[(strength > _COPY) | [len(np.unique(values[name])) < _FEWEST_VALUES for name in numbers]] = 0
    kept = set(np.argsort(-strength, kind="stable")[: min(_MOST_KEPT, (strength > _WEAKEST).sum())].tolist())
    return [name for i, name in enumerate(numbers) if i in kept or parts[len(assessed) + i]]


def _is_measured(values: Floats) -> bool:
    """Whether it varies, and is no counter or id."""
    known = values[~np.isnan(values)]
    if len(known) < _FEWEST_VALUES or known.min() == known.max():
        return False
    return not (
        (known == np.rint(known)).all() and (np.diff(known) >= 0).mean() > 0.95 and (known != 0).mean() > 0.5
    )


def _ranks(values: Floats) -> Floats:
    """Centred, and of length one. A missing value is in the middle."""
    known = np.sort(values[~np.isnan(values)])
    ranks = np.searchsorted(known, values) + np.searchsorted(known, values, "right") - len(known)
    centred = np.where(np.isnan(values), 0.0, ranks)
    scaled: Floats = centred / (np.linalg.norm(centred) + 1e-300)
    return scaled
