"""Replace a value with a fixed number."""

from typing import Any, Literal

import numpy as np
from pydantic import Field, FiniteFloat

from farout.treatments.base import Cells, Replacement, Treatment


class Value(Treatment):
    """Put in a fixed number, written as `{value: 100}`."""

    name: Literal["value"] = "value"
    value: FiniteFloat = Field(description="The number to put in.")
    rounded = True

    def replace(self, prepared: Any, cells: Cells) -> Replacement:
        return Replacement(np.full(len(cells.value), self.value))
