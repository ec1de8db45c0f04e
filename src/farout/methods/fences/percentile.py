"""A fixed share of each tail: the one method that flags clean data by design."""

from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from farout.methods.fences.fence_method import FenceMethod
from farout.methods.fences.one_column import check_levels
from farout.methods.group_fences import Fences
from farout.stats.slices import Slices
from farout.stats.ties import spread_or_fallback


class Percentile(FenceMethod):
    name: Literal["percentile"] = "percentile"
    label = "percentiles"
    outlier: float = Field(default=1, gt=0, lt=50, description="The percent of each tail that is flagged.")
    extreme: float = Field(default=0.1, ge=0, description="The percent of each tail that is extreme.")

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        check_levels(self, "outlier", "extreme")
        return self

    def fences(self, slices: Slices) -> Fences:
        n, median = slices.n, slices.median
        inner, outer = self.outlier / 100, self.extreme / 100
        # A tail of less than one value would still take the group's largest, whatever that is.
        thin = n * self.extreme < 100
        fences = Fences(
            n,
            slices.quantile(inner),
            slices.quantile(1 - inner),
            np.where(thin, slices.minimum, slices.quantile(outer)),
            np.where(thin, slices.maximum, slices.quantile(1 - outer)),
            {"centre": median, "low": median, "high": median, "unit": spread_or_fallback(slices, slices.mad)},
        )
        return fences.skip(n * self.outlier < 100, f"too few values to have a tail of {self.outlier:g}%")

    def chance(self) -> float:
        return self.sides * self.outlier / 100
