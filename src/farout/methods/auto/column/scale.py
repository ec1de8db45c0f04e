"""The scales on which values are predicted: linear, or nearly logarithmic."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from farout.methods.auto.storage import stored
from farout.stats.arrays import Floats

LARGEST = 1e100
"""Values are clipped to this, so that their squares exist."""


@stored("scale", "knee")
@dataclass(frozen=True)
class Scale:
    """sign(x) log(1 + |x| / knee), which is linear below the knee. A knee of 0 stands for x itself."""

    knee: float = 0.0

    def forward(self, values: Floats) -> Floats:
        if not self.knee:
            return values
        scaled: Floats = np.abs(values) * (1 / self.knee)
        scaled += 1
        np.log(scaled, out=scaled)
        np.copysign(scaled, values, out=scaled)
        return scaled

    def inverse(self, scaled: Floats) -> Floats:
        if not self.knee:
            return scaled
        size = np.minimum(self.knee * np.expm1(np.minimum(np.abs(scaled), 700)), LARGEST)
        values: Floats = np.copysign(size, scaled)
        return values

    def slope(self, values: Floats) -> Floats:
        """The derivative of `forward`."""
        return 1 / (np.abs(values) + self.knee) if self.knee else np.ones(np.shape(values))


LINEAR = Scale()
