"""The generalized extreme studentized deviate test (Rosner, 1983)."""

from __future__ import annotations

from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from farout.methods.fences.esd_steps import Remainder, critical
from farout.methods.fences.fence_method import FenceMethod
from farout.methods.fences.one_column import check_levels
from farout.methods.group_fences import Fences
from farout.stats.arrays import Floats, Ints
from farout.stats.slices import Slices
from farout.stats.ties import spread_or_fallback


class Esd(FenceMethod):
    name: Literal["esd"] = "esd"
    label = "generalized ESD test"
    alpha: float = Field(default=0.05, gt=0, lt=0.5, description="The chance of any flag in a normal group.")
    extreme_alpha: float = Field(default=0.0001, gt=0, description="The same for the extreme level.")
    max_outliers: int | None = Field(
        default=None, ge=1, description="Steps per group. Default: 10 or 5% of it, but no more than a fifth."
    )

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        check_levels(self, "alpha", "extreme_alpha")
        return self

    def fences(self, slices: Slices) -> Fences:
        n = slices.n
        steps = self.max_outliers or np.clip(n // 5, 1, np.maximum(n // 20, 10))
        steps = np.where(n < 4, 0, np.minimum(steps, (n - 1) // 2))
        q1, q3 = slices.quartiles
        least_sd = np.where(q1 == q3, spread_or_fallback(slices, q3 - q1), 0)
        found = np.zeros((2, 4, len(slices)))
        for groups, lowest, highest in slices.tails(steps):
            left = Remainder.of(slices.select(groups), steps[groups], lowest, highest)
            found[..., groups] = self._test(left, steps[groups], least_sd[groups])
        found[:, 2] += slices.median
        lower, upper = self._bounds(slices, self.alpha, *found[0])
        least, most = self._bounds(slices, self.extreme_alpha, *found[1])
        mean, sd = found[0, 2:]
        statistics = {"mean": mean, "sd": sd, "centre": mean, "low": mean, "high": mean, "unit": sd}
        fences = Fences(n, lower, upper, np.minimum(least, lower), np.maximum(most, upper), statistics)
        return fences.skip(n < 4, "fewer than 4 values: the test has no power")

    def _test(self, left: Remainder, steps: Ints, least_sd: Floats) -> Floats:
        """Run the test. Per level, give the counts of low and high outliers, and the rest's mean and sd."""
        low = left.path(self.tails)
        group, step = np.arange(len(low)), np.arange(low.shape[1])
        high, row = step - low, group[:, None]
        mean, sd = left.moments(row, low, high)
        sd = np.maximum(sd, least_sd[:, None])
        below, above = mean - left.ends[0, row, low], left.ends[1, row, high] - mean
        deviate = {"both": np.maximum(below, above), "lower": below, "upper": above}[self.tails] / sd
        deviate[step >= steps[:, None]] = 0
        levels = []
        for alpha in (self.alpha / self.sides, self.extreme_alpha / self.sides):
            # The critical value falls with each step, so the last one's picks the few to look at.
            g, i = np.nonzero(deviate > critical(left.n - steps, alpha)[:, None])
            significant = deviate[g, i] > critical(left.n[g] - i, alpha)
            count = np.zeros(len(group), np.int64)
            np.maximum.at(count, g[significant], i[significant] + 1)
            levels.append([each[group, count] for each in (low, high, mean, sd)])
        return np.array(levels)

    def _bounds(
        self, slices: Slices, alpha: float, low: Floats, high: Floats, mean: Floats, sd: Floats
    ) -> tuple[Floats, Floats]:
        """Place fences at the critical distance, moved if need be to separate the outliers from the rest."""
        n, below, above = slices.n, low.astype(np.int64), high.astype(np.int64)
        distance = critical(n - below - above, alpha / self.sides) * sd
        first_low = np.where(below > 0, slices.at(below - 1), -np.inf)
        first_high = np.where(above > 0, slices.at(n - above), np.inf)
        # Equal values are flagged alike, even where the steps ran out among them.
        lowest = slices.at(slices.count_below(first_low, inclusive=True))
        highest = slices.at(slices.count_below(first_high) - 1)
        lower = np.where(mean - distance > first_low, mean - distance, (lowest + first_low) / 2)
        upper = np.where(mean + distance < first_high, mean + distance, (highest + first_high) / 2)
        return np.minimum(lower, lowest), np.maximum(upper, highest)
