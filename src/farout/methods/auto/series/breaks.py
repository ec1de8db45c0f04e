"""Cells that may break their series, as the search lists them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from farout.methods.auto.storage import stored
from farout.stats.arrays import Bools, Floats, Ints


@stored(
    "breaks", "row residual size log_step steps allowance edge first_row length ratio trend ties start end"
)
@dataclass(frozen=True)
class Breaks:
    """Parallel arrays, with values on the scale of the series."""

    row: Ints
    residual: Floats
    """The value less what its neighbours predict."""
    size: Floats
    """The size of the break: the residual of a spike, or the smaller jump at the ends of a run."""
    log_step: Floats
    """The mean logarithm of the `steps` steps around it."""
    steps: Floats
    allowance: Floats
    """How far the neighbours disagree."""
    edge: Floats
    """-1 where it has no earlier neighbour, 1 where it has no later one, and otherwise 0."""
    first_row: Ints
    """The first row of its run, which has this `length`, and lasts from `start` to `end`."""
    length: Floats
    ratio: Floats
    """The size of the logarithm of a run's level over that around it; 0 for a spike."""
    trend: Floats
    """How far a smooth series' trend moves in one step there; 0 in any other series."""
    ties: Floats
    """The share of its series' steps that are zero. A price stands still; a reading does not."""
    start: Floats
    end: Floats

    @classmethod
    def concat(cls, parts: Sequence[Breaks]) -> Breaks:
        return cls(*(np.concatenate([getattr(part, f.name) for part in parts]) for f in fields(cls)))

    def take(self, chosen: Ints | Bools | slice) -> Breaks:
        return Breaks(*(getattr(self, f.name)[chosen] for f in fields(self)))

    def z(self, column_log_step: float | None = None) -> Floats:
        """The size in spreads. The column's usual step, if given, steadies that of a short series."""
        log_step = self.log_step
        if column_log_step is not None:
            log_step = log_step + np.maximum(column_log_step - log_step, 0) / (1 + self.steps)
        z: Floats = self.size / np.hypot(1.3 * np.exp(log_step), self.allowance)
        return z


def like_a_power_of_ten(log_ratio: Floats) -> Floats:
    """1 for the logarithm of 10, 100 and so on, and about a half for a ratio that is a tenth off."""
    decades = np.minimum(log_ratio / np.log(10), 99.5)
    closeness: Floats = np.exp(-(((decades - np.maximum(np.rint(decades), 1)) / 0.05) ** 2))
    return closeness
