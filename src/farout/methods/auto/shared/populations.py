"""Whether a group or category accounts for some values, which are then a population and no error."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from farout.methods.auto.column.categories import Pairs, pairs_by_key
from farout.stats.arrays import Bools, Floats, Ints


class Populations:
    """Pairs of a sample's rows that are alike: in one group, or at one level of a category."""

    def __init__(self, group: Ints, pairs: Sequence[Pairs]) -> None:
        self._alike = [pairs_by_key(group, 0), *((each.first, each.second) for each in pairs)]

    def account_for(self, has: Bools, values: Floats, least: float) -> bool:
        """Whether rows that are alike agree on `has`, in the `least` share or more: cash has no tip."""
        shares = (2 * (has[a] & has[b]).sum() / (has[a].sum() + has[b].sum() + 2) for a, b in self._alike)
        return bool(max(shares) > max(least, (1 + has.sum() / np.count_nonzero(~np.isnan(values))) / 2))
