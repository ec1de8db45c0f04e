"""Tukey's fences (Exploratory Data Analysis, 1977): multiples of the IQR beyond the quartiles."""

from typing import Literal

from pydantic import Field

from farout.methods.fences.fence_method import TwoLevels
from farout.methods.group_fences import Fences
from farout.stats.slices import Slices
from farout.stats.ties import spread_or_fallback

NORMAL_IQR = 1.3489795003921634


class Iqr(TwoLevels):
    name: Literal["iqr"] = "iqr"
    label = "Tukey's fences"
    outlier: float = Field(default=1.5, gt=0, description="IQRs from the quartiles to the inner fences.")
    extreme: float = Field(default=3, gt=0, description="IQRs from the quartiles to the outer fences.")

    def fences(self, slices: Slices) -> Fences:
        q1, q3 = slices.quartiles
        iqr = spread_or_fallback(slices, q3 - q1, NORMAL_IQR)
        fences = self.scaled_fences(slices.n, slices.median, q1, q3, iqr)
        return fences.skip(slices.n < 4, "fewer than 4 values: the quartiles would rest on the outlier")

    def chance(self) -> float:
        return self.normal_share((0.5 + self.outlier) * NORMAL_IQR)
