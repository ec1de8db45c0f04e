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
_OWN = ("min", "q1", "median", "q3", "max")


def excuse_small(fences: Fences, min_group_size: int) -> Fences:
    """`fences` with the empty and the small groups not assessed. Those reasons precede the method's own."""
    result = replace(fences, not_assessed={}).excusing(fences.n == 0, "no values")
    result = result.excusing(fences.n < min_group_size, f"fewer than {min_group_size} values in the group")
    for reason, groups in fences.not_assessed.items():
        result = result.excusing(groups, reason)
    return result


def wanting_parents(data: FitData, fences: Mapping[str, Fences]) -> list[str]:
    """The columns that have a group which a coarser grouping should judge."""
    if data.small_groups != "parent" or not data.group_keys.num_columns:
        return []
    return [column for column, own in fences.items() if (~own.assessed & (own.n > 0)).any()]


def adopt(own: Fences, coarse: Fences, parent: Ints) -> Fences:
    """Give each group that is not assessed its parent's fences. Its count and box plot stay its own."""
    above = coarse.take(parent)
    adopted = ~own.assessed & (own.n > 0) & above.assessed
    statistics = {
        name: values if name in _OWN else np.where(adopted, above.statistics[name], values)
        for name, values in own.statistics.items()
    }
    statistics[LEVELS_UP] = np.where(adopted, above.statistics.get(LEVELS_UP, 0.0) + 1, 0.0)
    return Fences(
        own.n,
        **{name: np.where(adopted, getattr(above, name), getattr(own, name)) for name in BOUNDS},
        statistics=statistics,
        not_assessed={
            why: left for why, which in own.not_assessed.items() if (left := which & ~adopted).any()
        },
    )
