"""The values that a measure usually takes: whole minutes, cents, or the prices on a list.

A storm makes delays longer, but they are still whole minutes. A change of unit moves them off that grid.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from farout.stats.arrays import Floats

_MOST_PLACES = 6
_POWERS = 10.0 ** np.arange(_MOST_PLACES + 1)


def places(values: Floats) -> Floats:
    """Along the last axis, the decimal places that nine in ten values need. Unrounded ones count as 7."""
    scaled = values[..., None] * _POWERS
    off = (np.abs(scaled - np.rint(scaled)) > 1e-7 * np.abs(scaled)).sum(axis=-2)
    fits = off <= np.isfinite(values).sum(axis=-1, keepdims=True) // 10
    return np.where(fits.any(axis=-1), fits.argmax(axis=-1), _MOST_PLACES + 1.0)


def _resolution(values: Floats) -> float:
    needed = float(places(values))
    return 10**-needed if needed <= _MOST_PLACES else 0.0


def step(values: Floats) -> float:
    """The largest number that the values are all multiples of, or 0."""
    unit = _resolution(values)
    if not unit or np.abs(values).max(initial=0) > 1e15 * unit:
        return 0.0
    return float(np.gcd.reduce(np.rint(values / unit).astype(np.int64))) * unit


@dataclass(frozen=True)
class Grid:
    step: float
    """What the values are usually multiples of, or 0."""
    listed: Floats
    """Ascending, the values seen, if loads mostly repeat earlier loads' values. Else empty."""

    @classmethod
    def of(cls, common: Floats) -> Grid:
        """From the commonest values of each earlier load."""
        values = common[np.isfinite(common)]
        distinct, counts = np.unique(values, return_counts=True)
        repeating = len(values) and counts[counts > 1].sum() > 0.85 * len(values)
        return cls(step(distinct) if len(distinct) >= 8 else 0.0, distinct if repeating else np.empty(0))

    def holds(self, values: Floats, factors: Floats) -> Floats:
        """For each factor, the share of the values that are on the grid once divided by it, beyond chance."""
        divided = values / factors[:, None]
        # The values may have been rounded after they were multiplied.
        slack = np.where(factors == 1, 0, _resolution(values) / 2 / np.abs(factors))[:, None]
        slack = slack + 1e-6 * np.abs(divided)
        shares = [np.zeros(len(factors))]
        if self.step:
            hit = np.abs(divided - np.rint(divided / self.step) * self.step) <= slack
            shares.append((hit & ((slack < self.step / 4) | (factors == 1)[:, None])).mean(axis=1))
        if len(self.listed) > 1:
            at = np.clip(self.listed.searchsorted(divided), 1, len(self.listed) - 1)
            below, above = self.listed[at - 1], self.listed[at]
            hit = np.minimum(np.abs(divided - below), np.abs(above - divided)) <= slack
            shares.append((hit & (slack < (above - below) / 4)).mean(axis=1))
        held: Floats = np.max(shares, axis=0)
        return held

    def misses_step(self, values: Floats) -> bool:
        """Whether the values are not multiples of the step, or are of one that is much coarser."""
        if self.step and len(values) >= 8 and step(values) > 1.5 * self.step:
            return True
        return bool(
            self.step and (np.abs(values / self.step - np.rint(values / self.step)) > 0.01).mean() > 0.5
        )

    def misses_list(self, values: Floats) -> bool:
        """Whether few of the values are on the list."""
        span = np.ptp(self.listed) if len(self.listed) else 0
        # Where every multiple of the step is on the list, as with whole minutes, a new value is only larger.
        sparse = len(self.listed) > 1 and (not self.step or np.median(np.diff(self.listed)) > 2 * self.step)
        return bool(span and sparse and np.isin(values, self.listed).mean() < 0.25)
