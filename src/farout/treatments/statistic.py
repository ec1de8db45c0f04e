"""Treatments that put in a statistic of the group's unflagged values."""

from abc import abstractmethod

import numpy as np

from farout.methods.base import FitData
from farout.stats.arrays import Floats
from farout.stats.slices import Slices
from farout.treatments.base import Cells, Replacement, Treatment


class GroupStatistic(Treatment):
    @abstractmethod
    def statistic(self, column: str, slices: Slices) -> Floats:
        """Compute the statistic of each group."""

    def prepare(self, unflagged: FitData, column: str) -> Floats:
        return np.concatenate(unflagged.map_slices([column], self.statistic)[column])

    def replace(self, prepared: Floats, cells: Cells) -> Replacement:
        values = prepared[cells.group]
        return Replacement(values, {"the group has no unflagged value": np.isnan(values)})
