"""The modified z-score (Iglewicz and Hoaglin, 1993): scaled MADs from the median."""

from typing import Literal

from pydantic import Field

from farout.methods.fences.fence_method import TwoLevels
from farout.methods.group_fences import Fences
from farout.stats.slices import Slices
from farout.stats.ties import spread_or_fallback


class Mad(TwoLevels):
    name: Literal["mad"] = "mad"
    label = "median absolute deviation"
    outlier: float = Field(default=3.5, gt=0, description="Scaled MADs from the median to the inner fences.")
    extreme: float = Field(default=5, gt=0, description="Scaled MADs from the median to the outer fences.")

    def fences(self, slices: Slices) -> Fences:
        median, unit = slices.median, spread_or_fallback(slices, slices.mad)
        fences = self.scaled_fences(slices.n, median, median, median, unit, mad=slices.mad)
        return fences.skip(slices.n < 3, "fewer than 3 values: the median would rest on the outlier")

    def chance(self) -> float:
        return self.normal_share(self.outlier)
