"""The predictors of all columns, by number, so that cells of many columns are judged together."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from farout.methods.auto.column.densities import Densities
from farout.methods.auto.predictors.base import Predictor


class PredictorTable:
    """Numbered by column, and within a column from the sharpest. Each array goes by that number."""

    def __init__(self, by_column: Sequence[Sequence[Predictor]]) -> None:
        self.all = [predictor for predictors in by_column for predictor in predictors]
        self.first: list[int] = np.cumsum([0, *map(len, by_column)]).tolist()
        """By column."""
        self.densities = Densities([predictor.density for predictor in self.all])
        self.knee = np.array([predictor.scale.knee for predictor in self.all], float)
        # The last entry answers for number -1, which stands for no predictor.
        self.exact, self.rule, self.reads_row, self.needs_digits = np.array(
            [*((p.exact, p.rule, bool(p.inputs), p.needs_digits) for p in self.all), (False,) * 4]
        ).T
