"""Replace a value with its group's median."""

from typing import Literal

from farout.stats.arrays import Floats
from farout.stats.slices import Slices
from farout.treatments.statistic import GroupStatistic


class Median(GroupStatistic):
    """Put in the median of the group's unflagged values."""

    name: Literal["median"] = "median"

    def statistic(self, column: str, slices: Slices) -> Floats:
        return slices.median
