"""Replace a value with its group's mean."""

from typing import Literal

from farout.stats.arrays import Floats
from farout.stats.slices import Slices
from farout.treatments.statistic import GroupStatistic


class Mean(GroupStatistic):
    """Put in the mean of the group's unflagged values."""

    name: Literal["mean"] = "mean"

    def statistic(self, column: str, slices: Slices) -> Floats:
        return slices.mean
