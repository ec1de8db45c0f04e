"""The rows of `fences.parquet`: what is far out for each group."""

from __future__ import annotations

import numpy as np

from farout.methods.auto.model import ColumnModel
from farout.methods.auto.predictors.group import FEWEST, GroupStatistics
from farout.methods.group_fences import Fences


@np.errstate(all="ignore")
def fences_of(column: ColumnModel, statistics: GroupStatistics, fewest: int) -> Fences:
    lower, upper = column.group.bounds(*column.group.density.fences)
    if column.traits.refunds:
        lower = -upper
    elif column.traits.zero_state:
        lower, upper = np.minimum(lower, 0), np.maximum(upper, 0)
    box, skipped = dict(statistics.box), np.isnan(column.group.spread)
    fences = Fences(box.pop("n").astype(np.int64), lower, upper, lower, upper, box)
    fences = fences.skip(fences.n == 0, "no values")
    fences = fences.skip(skipped & (fences.n < fewest), f"fewer than {fewest} values")
    return fences.skip(skipped, f"fewer than {FEWEST} values besides zeros and placeholders")
