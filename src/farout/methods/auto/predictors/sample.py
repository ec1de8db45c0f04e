"""What the predictors learn from."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from farout.methods.auto.column.categories import Pairs
from farout.methods.auto.column.traits import Traits
from farout.methods.auto.predictors.group import Group
from farout.methods.auto.rows import Rows
from farout.methods.base import FitData
from farout.stats.arrays import Bools


@dataclass(frozen=True)
class Sample:
    """A sample of the table, with what is known of each column by itself."""

    data: FitData
    rows: Rows
    """Cells that are far out for their group are hidden."""
    traits: Sequence[Traits]
    groups: Sequence[Group]
    pairs: Sequence[Pairs]
    assessed: int
    """How many of the columns, from the first, get flags. The others only help to predict."""

    def usable(self, j: int) -> Bools:
        """The cells of a column that a relation may be learnt from."""
        values = self.rows.input(j)
        usable: Bools = ~np.isnan(values)
        return usable & (values != 0) if self.traits[j].zero_state else usable
