"""Settings of the methods that judge a value by its distance: tails, a transform, and two levels."""

from __future__ import annotations

from math import erfc, sqrt
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from farout.methods.base import Method
from farout.methods.flags import Scored, Unassessed
from farout.methods.group_fences import BOUNDS
from farout.settings import Settings
from farout.stats.arrays import Floats, Ints
from farout.stats.transforms import TRANSFORMS, Parameters, Transform, TransformName


class OneColumn(Method):
    """A method that judges one column, on either or both sides and on any scale."""

    tails: Literal["both", "upper", "lower"] = Field(default="both", description="The side to flag.")
    transform: TransformName = Field(
        default="none", description="The scale to judge on. Bounds are reported in the column's own units."
    )

    @property
    def scale(self) -> Transform:
        return TRANSFORMS[self.transform]

    @property
    def sides(self) -> int:
        return 2 if self.tails == "both" else 1

    def normal_share(self, z: float) -> float:
        """Compute the share of normal values over `z` standard deviations out, in the chosen tails."""
        return self.sides * erfc(z / sqrt(2)) / 2

    def in_units(self, bounds: dict[str, Floats], parameters: Parameters, group: Ints) -> dict[str, Floats]:
        """Map bounds back to the column's units. A tail that is not judged gets NaN."""
        unjudged = {"both": (), "upper": BOUNDS[::2], "lower": BOUNDS[1::2]}[self.tails]
        return {
            name: np.full(len(group), np.nan)
            if name in unjudged
            else self.scale.inverse(values, parameters, group)
            for name, values in bounds.items()
        }

    def in_domain(self, column: str, values: Floats, scored: Scored) -> Floats:
        """Replace the values outside the transform's domain with NaN, and record them in `scored`."""
        if not self.scale.domain_error:
            return values
        outside = self.scale.outside_domain(values)
        scored.unassessed.append(Unassessed(column, self.scale.domain_error, np.flatnonzero(outside)))
        return np.where(outside, np.nan, values)


class Multiples(Settings):
    """Two levels that are multiples of a spread."""

    outlier: float
    extreme: float

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.extreme < self.outlier:
            raise ValueError(f"`extreme` ({self.extreme:g}) is below `outlier` ({self.outlier:g}). Raise it.")
        return self

    def bounds(self, low: Floats, high: Floats, below: Floats, above: Floats) -> dict[str, Floats]:
        """Compute the four bounds: multiples of `below` under `low`, and of `above` over `high`."""
        values = (b for k in (self.outlier, self.extreme) for b in (low - k * below, high + k * above))
        return dict(zip(BOUNDS, values, strict=True))


def check_levels(settings: Settings, outlier: str, extreme: str) -> None:
    """Check two levels that are tail shares or probabilities: the extreme one must be the smaller."""
    inner, outer = getattr(settings, outlier), getattr(settings, extreme)
    if outer > inner:
        raise ValueError(f"`{extreme}` ({outer:g}) is above `{outlier}` ({inner:g}). Lower it.")
