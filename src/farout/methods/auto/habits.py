"""How a column is written: its precision, its zeros and its signs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from farout.methods.auto.density import LARGEST_ERROR_SHARE
from farout.methods.auto.digits import Digits
from farout.stats.arrays import Floats
from farout.stats.placeholders import looks_like_placeholder

LARGEST = 1e100
"""Values are clipped to this, so that their squares exist."""
_RETURNS = (0.01, 0.2)
"""Fewer negative values than this are mistakes, and more are one population with the positive ones."""
_FEWEST_ZEROS = 0.003
_SELDOM_TOGETHER, _ALWAYS_TOGETHER = 0.4, 0.85


@dataclass(frozen=True)
class Habits:
    digits: Digits
    typical: float = 1.0
    """The median magnitude."""
    log_knee: float = 1.0
    """asinh(x / log_knee) is as near to a logarithm as the column's small values allow."""
    mode: float = 1.0
    """The share of the most frequent magnitude, leaving out the largest."""
    amount: bool = False
    """Whether ordinary values come near zero: prices do, and body heights do not."""
    down_to_zero: bool = False
    """Whether they are as dense near zero as elsewhere, as shares and waiting times are."""
    signed: bool = False
    """Whether negative values are usual."""
    returns: bool = False
    """Whether the negative values mirror the positive ones, as refunds do sales."""
    never_alone: bool = False
    """Whether a refund always shows in another column too."""
    zero_usual: bool = True
    zero_heavy: bool = False
    """Whether zero is a state of its own, such as no rain or no tip."""
    staples: Floats = field(default_factory=lambda: np.empty(0))
    """The frequent values, where one amount dominates: one passenger, or the usual toll."""
    filler: float | None = None
    """A placeholder that is too frequent for robust statistics to ignore."""

    @property
    def step(self) -> float:
        return self.digits.step

    @property
    def linear_knee(self) -> float:
        return 1e8 * self.typical

    @property
    def apart(self) -> list[float]:
        """The values that enter no centre or spread, ascending."""
        return sorted([0.0] * self.zero_heavy + ([] if self.filler is None else [self.filler]))

    @classmethod
    def of(cls, values: Floats, decimals: int | None, *, refunds: bool = True) -> Habits:
        values = np.sort(values[~np.isnan(values)])
        step = 0.0 if decimals is None else 10.0**-decimals
        filler = _filler(values)
        values = values[values != filler]
        negative, positive = -values[values < 0][::-1], values[values > 0]
        sizes = np.sort(np.concatenate([negative, positive]))
        if not len(sizes):
            return cls(Digits.of(sizes, step), filler=filler)
        small = _at(sizes, LARGEST_ERROR_SHARE)
        amount = small < _at(sizes, 0.84) - _at(sizes, 0.16) or small <= 5 * step
        zeros, ones = len(values) - len(sizes), int(np.searchsorted(sizes, 1.5 * step))
        # Counts that start at one, such as quantities, have a hole where a tail would pass through zero.
        skips_zero = zeros < ones / 15 - 1 or (not zeros and ones >= 5)
        counted = small <= 5 * step and not skips_zero and zeros <= 3 * ones + 2
        many = zeros - 1 > (_FEWEST_ZEROS if amount else LARGEST_ERROR_SHARE) * len(values)
        negative = negative[~looks_like_placeholder(-negative) | (small <= 5 * step) & (negative < 10)]
        share = (len(negative) - np.sqrt(len(negative))) / len(sizes)
        wide = _at(sizes, 0.84) > 3 * _at(sizes, 0.16)
        returns = bool(
            refunds
            and wide
            and _RETURNS[0] < share < _RETURNS[1]
            and len(positive)
            and _at(negative, 0.5) >= _at(positive, 0.25)
        )
        tail = not skips_zero and _runs_past_zero(negative, sizes)
        signed = bool(not returns and (share > LARGEST_ERROR_SHARE or tail))
        crosses_zero = signed and len(positive) > LARGEST_ERROR_SHARE * len(sizes)
        zero_heavy = bool(many and zeros > 3 * ones)
        knee = small / (10 if zero_heavy else 1000)
        if crosses_zero or (not zero_heavy and (counted or many)):
            knee = _at(sizes, 0.25) if crosses_zero else step
        return cls(
            digits=Digits.of(sizes if returns else values[values != 0], step),
            typical=_at(sizes, 0.5),
            log_knee=knee,
            mode=_mode(sizes),
            amount=bool(amount),
            down_to_zero=not signed and small < _at(sizes, 0.5) / 5 and _at(sizes, 0.02) < small / 2,
            signed=signed,
            returns=returns,
            zero_usual=bool(many or counted or crosses_zero),
            zero_heavy=zero_heavy,
            staples=_staples(positive if amount or zero_heavy else positive[:0]),
            filler=filler,
        )


def habits_of(columns: Sequence[Floats], decimals: Sequence[int | None]) -> list[Habits]:
    habits = [Habits.of(values, places) for values, places in zip(columns, decimals, strict=True)]
    mirrored = [j for j, own in enumerate(habits) if own.returns]
    if len(mirrored) > 1:
        # A refund turns the amounts of a row negative together. Wrong signs come one by one.
        together = np.sum([columns[j] < 0 for j in mirrored], axis=0) > 1
        for j in mirrored:
            share = float(together[columns[j] < 0].mean())
            if share < _SELDOM_TOGETHER:
                habits[j] = Habits.of(columns[j], decimals[j], refunds=False)
            habits[j] = replace(habits[j], never_alone=share > _ALWAYS_TOGETHER)
    return habits


def _at(ascending: Floats, share: float) -> float:
    return float(ascending[int(share * len(ascending))])


def _runs_past_zero(negative: Floats, sizes: Floats) -> bool:
    """Wrong signs are as large as the right values; the end of a tail is not."""
    if not len(negative):
        return False
    small, low, middle, high = (_at(sizes, share) for share in (LARGEST_ERROR_SHARE, 0.16, 0.5, 0.84))
    reach = min(small, (high - low) / 2)
    if high - middle < 1.5 * (middle - low):
        reach = max(reach, min(3.5 * (middle - low) - middle, middle / 2))
    return _at(negative, 0.3) < reach


def _mode(sizes: Floats) -> float:
    usual = sizes[: len(sizes) - int(LARGEST_ERROR_SHARE * len(sizes))]
    return float(np.unique(usual, return_counts=True)[1].max() / len(sizes))


def _staples(positive: Floats) -> Floats:
    distinct, count = np.unique(positive, return_counts=True)
    dominated = count.max(initial=0) > 0.4 * len(positive)
    staples: Floats = distinct[dominated & (count >= max(3, 0.01 * len(positive)))]
    return staples


def _filler(ascending: Floats) -> float | None:
    """A frequent value that looks like a placeholder, and stands well apart from the rest."""
    distinct, count = np.unique(ascending, return_counts=True)
    frequent = distinct[(count >= max(3, 0.01 * len(ascending))) & (distinct != 0)]
    for value in frequent[looks_like_placeholder(frequent)].tolist():
        rest = ascending[ascending != value]
        if len(rest) < 3:
            continue
        low, high = _at(rest, 0.02), _at(rest, 0.98)
        alone_below_zero = value < 0 <= _at(rest, 0.005) and (value <= -99 or _at(rest, 0.16) > 2 * -value)
        if low < high and (alone_below_zero or max(low - value, value - high) > 3 * (high - low)):
            return float(value)
    return None
