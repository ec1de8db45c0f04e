"""Set a cell to NULL."""

from typing import Any, Literal

import numpy as np

from farout.treatments.base import Cells, Replacement, Treatment


class Blank(Treatment):
    """Set the cell to NULL."""

    name: Literal["blank"] = "blank"

    def replace(self, prepared: Any, cells: Cells) -> Replacement:
        return Replacement(np.full(len(cells.value), np.nan))
