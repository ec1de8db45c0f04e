"""Replace a value with the method's expected one."""

from typing import Any, Literal

import numpy as np

from farout.treatments.base import Cells, Replacement, Treatment


class Expected(Treatment):
    """Put in the value that the method expected."""

    name: Literal["expected"] = "expected"
    fills = False

    def replace(self, prepared: Any, cells: Cells) -> Replacement:
        expected = cells.flags.expected
        return Replacement(expected, {"the method gives no expected value": ~np.isfinite(expected)})
