"""Groups with too few values: not assessed, or judged by a coarser grouping."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from farout.methods.base import FitData
from farout.methods.group_fences import BOUNDS, Fences
from farout.stats.arrays import Ints

LEVELS_UP = "levels_up"
"""The statistic that says how many `group_by` columns were dropped to judge a group."""
_BOX_PLOT = ("min", "q1", "median", "q3", "max")


def skip_small(fences: Fences, min_group_size: int) -> Fences:
    """Mark the empty and the small groups as not assessed. Those reasons precede the method's."""
    result = replace(fences, not_assessed={}).skip(fences.n == 0, "no values")
    result = result.skip(fences.n < min_group_size, f"fewer than {min_group_size} values in the group")
    for reason, groups in fences.not_assessed.items():
        result = result.skip(groups, reason)
    return result


def columns_needing_parents(data: FitData, fences: Mapping[str, Fences]) -> list[str]:
    """List the columns that have a group which a coarser grouping should judge."""
    if data.small_groups != "parent" or not data.group_keys.num_columns:
        return []
    return [column for column, fine in fences.items() if (~fine.assessed & (fine.n > 0)).any()]


def inherit(fine: Fences, coarse: Fences, parent: Ints) -> Fences:
    """Give each group that is not assessed its parent's fences. It keeps its count and box plot."""
    inherited = coarse.take(parent)
    inherits = ~fine.assessed & (fine.n > 0) & inherited.assessed
    statistics = {
        name: values if name in _BOX_PLOT else np.where(inherits, inherited.statistics[name], values)
        for name, values in fine.statistics.items()
    }
    statistics[LEVELS_UP] = np.where(inherits, inherited.statistics.get(LEVELS_UP, 0.0) + 1, 0.0)
    return Fences(
        fine.n,
        **{name: np.where(inherits, getattr(inherited, name), getattr(fine, name)) for name in BOUNDS},
        statistics=statistics,
        not_assessed={
            why: remaining
            for why, which in fine.not_assessed.items()
            if (remaining := which & ~inherits).any()
        },
    )
