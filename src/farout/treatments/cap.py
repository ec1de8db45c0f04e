"""Move a value to the fence that it passed."""

from typing import Any, Literal

import numpy as np

from farout.treatments.base import Cells, Replacement, Treatment


class Cap(Treatment):
    """Move the value to the fence that it passed, rounded inward."""

    name: Literal["cap"] = "cap"
    fills = False

    def replace(self, prepared: Any, cells: Cells) -> Replacement:
        flags, value, grid = cells.flags, cells.value, cells.grid
        # Capping extremes at the inner fence would move them past the outliers that are kept.
        inner = cells.outliers_treated
        lower, upper = (flags.lower, flags.upper) if inner else (flags.extreme_lower, flags.extreme_upper)
        capped = np.select([value > upper, value < lower], [grid.down(upper), grid.up(lower)], np.nan)
        fenceless = np.isnan(capped)
        refused = {
            "there is no fence to cap at": fenceless,
            "capping would change the sign or move a zero": ~fenceless & (np.sign(capped) != np.sign(value)),
        }
        return Replacement(capped, refused)
