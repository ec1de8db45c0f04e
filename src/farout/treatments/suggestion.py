"""Replace a value with the suggested correction."""

from typing import Any, Literal

import numpy as np

from farout.treatments.base import Cells, Replacement, Treatment


class Suggestion(Treatment):
    """Put in the suggested correction. A cell that has none stays as it is."""

    name: Literal["suggestion"] = "suggestion"
    fills = False
    rounded = True  # a batch that is a hundred times too large shows no decimals of its own

    def replace(self, prepared: Any, cells: Cells) -> Replacement:
        suggestion = cells.flags.suggestion
        return Replacement(suggestion, {"there is no suggestion": np.isnan(suggestion)})
