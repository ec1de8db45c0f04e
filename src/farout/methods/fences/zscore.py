"""The z-score: standard deviations from the mean."""

from typing import Literal

from pydantic import Field

from farout.methods.fences.fence_method import TwoLevels
from farout.methods.group_fences import Fences
from farout.stats.slices import Slices


class ZScore(TwoLevels):
    name: Literal["zscore"] = "zscore"
    label = "z-score"
    outlier: float = Field(
        default=3, gt=0, description="Standard deviations from the mean to the inner fences."
    )
    extreme: float = Field(
        default=5, gt=0, description="Standard deviations from the mean to the outer fences."
    )

    def fences(self, slices: Slices) -> Fences:
        n, mean, sd = slices.n, slices.mean, slices.sd
        fences = self.scaled_fences(n, mean, mean, mean, sd, mean=mean, sd=sd)
        # No z can exceed (n - 1) / sqrt(n): Shiffler, "Maximum Z scores and outliers" (1988).
        too_few = (n - 1.0) ** 2 <= self.outlier**2 * n
        return fences.skip(too_few, f"too few values for any z-score to pass {self.outlier:g}")

    def chance(self) -> float:
        return self.normal_share(self.outlier)
