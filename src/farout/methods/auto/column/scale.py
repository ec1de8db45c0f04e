"""The scales on which values are predicted: linear, or nearly logarithmic."""

from __future__ import annotations

from collections.abc import Callable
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
        return _to_log(values, self.knee) if self.knee else values

    def inverse(self, scaled: Floats) -> Floats:
        return _from_log(scaled, self.knee) if self.knee else scaled

    def slope(self, values: Floats) -> Floats:
        """The derivative of `forward`."""
        return _log_slope(values, self.knee) if self.knee else np.ones(np.shape(values))


@dataclass(frozen=True)
class Scales:
    """Many scales, whose knees broadcast against the values."""

    knee: Floats

    def forward(self, values: Floats) -> Floats:
        return self._either(_to_log, values, values)

    def inverse(self, scaled: Floats) -> Floats:
        return self._either(_from_log, scaled, scaled)

    def slope(self, values: Floats) -> Floats:
        return self._either(_log_slope, values, np.ones(1))

    def _either(self, log: Callable[[Floats, Floats], Floats], values: Floats, linear: Floats) -> Floats:
        if self.knee.all():
            return log(values, self.knee)
        return np.where(self.knee > 0, log(values, self.knee), linear) if self.knee.any() else linear


def _to_log(values: Floats, knee: float | Floats) -> Floats:
    scaled: Floats = np.abs(values) * (1 / knee)
    scaled += 1
    np.log(scaled, out=scaled)
    np.copysign(scaled, values, out=scaled)
    return scaled


def _from_log(scaled: Floats, knee: float | Floats) -> Floats:
    values: Floats = np.copysign(
        np.minimum(knee * np.expm1(np.minimum(np.abs(scaled), 700)), LARGEST), scaled
    )
    return values


def _log_slope(values: Floats, knee: float | Floats) -> Floats:
    return 1 / (np.abs(values) + knee)


LINEAR = Scale()
