"""The adjusted boxplot (Hubert and Vandervieren, 2008): Tukey's fences, stretched by the skewness."""

from typing import Literal

import numpy as np
from pydantic import Field

from farout.methods.fences.fence_method import TwoLevels
from farout.methods.fences.iqr import NORMAL_IQR
from farout.methods.fences.medcouple import medcouple
from farout.methods.group_fences import Fences
from farout.stats.slices import Slices
from farout.stats.ties import spread_or_fallback


class AdjustedBoxplot(TwoLevels):
    name: Literal["adjusted_boxplot"] = "adjusted_boxplot"
    label = "adjusted boxplot"
    outlier: float = Field(
        default=1.5, gt=0, description="Stretched IQRs from the hinges to the inner fences."
    )
    extreme: float = Field(default=3, gt=0, description="Stretched IQRs from the hinges to the outer fences.")

    def fences(self, slices: Slices) -> Fences:
        n = slices.n
        # Tukey's hinges, as in R's fivenum: the medians of the two halves.
        first, second = (n - 1) // 4, (n + 1) // 4
        low = (slices.at(first) + slices.at(second)) / 2
        high = (slices.at(n - 1 - first) + slices.at(n - 1 - second)) / 2
        iqr, mc = spread_or_fallback(slices, high - low, NORMAL_IQR), medcouple(slices)
        # Between equal hinges the medcouple only counts ties, and says nothing of the tails.
        skew = np.where(high > low, mc, 0)
        below, above = np.exp(-skew * np.where(skew < 0, 3, 4)), np.exp(skew * np.where(skew < 0, 4, 3))
        statistics = {"medcouple": mc, "centre": slices.median, "low": low, "high": high, "unit": iqr}
        fences = Fences.of(n, self.bounds(low, high, below * iqr, above * iqr), statistics)
        return fences.skip(n < 5, "fewer than 5 values: a hinge would rest on the outlier")

    def chance(self) -> float:
        return self.normal_share((0.5 + self.outlier) * NORMAL_IQR)
