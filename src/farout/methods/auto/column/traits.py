"""A column's traits: its precision, what its zeros and signs mean, and whether it is an angle."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from farout.methods.auto.column.digits import Digits
from farout.methods.auto.column.scale import LARGEST, Scale
from farout.methods.auto.storage import stored
from farout.stats.arrays import Bools, Floats, Ints
from farout.stats.placeholders import looks_like_placeholder

ERROR_SHARE = 0.06
"""The largest share of a column that scattered errors are taken to reach."""
TURN = 360.0
_REFUND_SHARES = (0.01, 0.2)
"""Fewer negative values than this are errors, and more are one population with the positive ones."""
_FEWEST_ZEROS, _FEW_VALUES = 0.003, 12
_SELDOM_TOGETHER, _ALWAYS_TOGETHER = 0.4, 0.85


@stored(
    "traits", "digits log typical codes signed refunds refunds_together zero_usual zero_share cut other_unit"
)
@dataclass(frozen=True)
class Traits:
    digits: Digits
    log: Scale
    """The scale that is as near to a logarithm as the column's small values allow."""
    typical: float = 1.0
    """The median magnitude."""
    codes: tuple[float, ...] = ()
    """Frequent values that stand for "no value"."""
    signed: bool = False
    """Whether negative values are usual."""
    refunds: bool = False
    """Whether the negative values mirror the positive ones, as refunds do sales."""
    refunds_together: bool = False
    """Whether a refund always shows in another column too."""
    zero_usual: bool = True
    zero_share: float = 0.0
    """The share of zeros, if zero is a state of its own such as no rain, and not just a small amount."""
    cut: float | None = None
    """For angles in degrees: the least used direction, at which the circle is opened."""
    other_unit: tuple[float, float] | None = None
    """The range of the values that are in another unit, or have the wrong sign."""

    @classmethod
    def of(cls, values: Floats, step: float, *, refunds: bool = True) -> Traits:
        values = np.sort(values[~np.isnan(values)])
        negative, positive = -values[values < 0][::-1], values[values > 0]
        sizes = np.sort(np.concatenate([negative, positive])) if len(negative) else positive
        if not len(sizes):
            return cls(Digits.of(sizes, step), Scale(1.0), zero_share=1.0)
        small, low, middle, high = (quantile(sizes, share) for share in (ERROR_SHARE, 0.16, 0.5, 0.84))
        near_zero = small < high - low or small <= 5 * step
        zeros, ones = len(values) - len(sizes), int(np.searchsorted(sizes, 1.5 * step))
        # Counts that start at one, such as quantities, have a hole where a tail would pass through zero.
        skips_zero = zeros < ones / 15 - 1 or (not zeros and ones >= 5)
        counted = small <= 5 * step and not skips_zero and zeros <= 3 * ones + 2
        many_zeros = zeros - 1 > (_FEWEST_ZEROS if near_zero else ERROR_SHARE) * len(values)
        negative = negative[~looks_like_placeholder(-negative) | (small <= 5 * step) & (negative < 10)]
        share = (len(negative) - np.sqrt(len(negative))) / len(sizes)
        refunds = bool(
            refunds
            and high > 3 * low
            and _REFUND_SHARES[0] < share < _REFUND_SHARES[1]
            and quantile(negative, 0.5) >= quantile(positive, 0.25)
        )
        tail = not skips_zero and _runs_past_zero(negative, sizes)
        few = len(values) < _FEW_VALUES and zeros + len(negative) > 1  # too few to call either foreign
        signed = bool(not refunds and (share > ERROR_SHARE or tail or (few and len(negative))))
        crosses_zero = signed and len(positive) > ERROR_SHARE * len(sizes)
        zero_state = bool(many_zeros and zeros > 3 * ones)
        knee = small / (10 if zero_state else 1000)
        if crosses_zero or (not zero_state and (counted or many_zeros)):
            knee = quantile(sizes, 0.25) if crosses_zero else step
        traits = cls(
            digits=Digits.of(sizes if refunds else values[values != 0], step),
            log=Scale(max(knee, 1 / LARGEST)),
            typical=middle,
            signed=signed,
            refunds=refunds,
            zero_usual=bool(many_zeros or counted or crosses_zero or few),
            zero_share=zeros / len(values) * zero_state,
        )
        cut = _least_used_direction(values)
        return traits if cut is None else replace(traits, cut=cut, zero_usual=True)

    @property
    def step(self) -> float:
        return self.digits.step

    @property
    def zero_state(self) -> bool:
        return self.zero_share > 0

    @property
    def grain(self) -> float:
        """The smallest difference that counts: the step, or a tiny share of an unrounded value."""
        return self.step or max(1e-6 * self.typical, 1 / LARGEST)

    def transform(self, written: Floats) -> Floats:
        """The values as they are modelled: refunds as sales, and angles from the cut onwards."""
        if self.refunds:
            return np.abs(written)
        if self.cut is None:
            return written
        turned: Floats = written + TURN * (((written >= 0) & (written < self.cut)) | (written > TURN))
        return turned

    def is_set_aside(self, written: Floats) -> Bools:
        """Which values are codes or in another unit. They enter no statistic."""
        found = np.isin(written, self.codes) if self.codes else np.zeros(len(written), bool)
        if self.other_unit:
            found |= (written >= self.other_unit[0]) & (written <= self.other_unit[1])
        return found

    def is_foreign(self, values: Floats) -> Bools:
        return _is_foreign(values, np.bool_(self.signed), np.bool_(self.zero_usual))


class TraitArrays(NamedTuple):
    """The traits of many columns, or of each cell's column."""

    step: Floats
    grain: Floats
    gap: Floats
    typical: Floats
    zero_share: Floats
    signed: Bools
    zero_usual: Bools
    listed: Bools
    angle: Bools

    @classmethod
    def of(cls, traits: Sequence[Traits]) -> TraitArrays:
        numbers = np.array([(t.step, t.grain, t.digits.gap, t.typical, t.zero_share) for t in traits], float)
        flags = np.array(
            [(t.signed, t.zero_usual, len(t.digits.listed) > 0, t.cut is not None) for t in traits]
        )
        return cls._make([*numbers.T, *flags.T])

    def take(self, columns: Ints) -> TraitArrays:
        return TraitArrays._make([array[columns] for array in self])

    def is_foreign(self, values: Floats) -> Bools:
        return _is_foreign(values, self.signed, self.zero_usual)

    def rounded(self, values: Floats) -> Floats:
        """The values at their columns' precision."""
        steps_in_one = np.rint(1 / self.step)
        return np.where(self.step > 0, np.rint(values * steps_in_one) / steps_in_one, values)


def _is_foreign(values: Floats, signed: Bools | np.bool_, zero_usual: Bools | np.bool_) -> Bools:
    """Whether a value has a sign, or is a zero, which its column does not otherwise have."""
    found: Bools = (values < np.where(signed, -np.inf, 0)) | (values == np.where(zero_usual, np.nan, 0))
    return found


def traits_of(columns: Sequence[Floats], steps: Sequence[float]) -> list[Traits]:
    """Each column's traits. A refund turns a row's amounts negative together; wrong signs come one by one."""
    traits = [Traits.of(*each) for each in zip(columns, steps, strict=True)]
    mirrored = [j for j, each in enumerate(traits) if each.refunds]
    if len(mirrored) > 1:
        together = np.sum([columns[j] < 0 for j in mirrored], axis=0) > 1
        for j in mirrored:
            share = float(together[columns[j] < 0].mean())
            if share < _SELDOM_TOGETHER:
                traits[j] = Traits.of(columns[j], steps[j], refunds=False)
            traits[j] = replace(traits[j], refunds_together=share > _ALWAYS_TOGETHER)
    return traits


def quantile(ascending: Floats, share: float) -> float:
    return float(ascending[int(share * len(ascending))])


def _runs_past_zero(negative: Floats, sizes: Floats) -> bool:
    """Whether the negative values are the end of a tail. Wrong signs are as large as the right values."""
    if not len(negative):
        return False
    small, low, middle, high = (quantile(sizes, share) for share in (ERROR_SHARE, 0.16, 0.5, 0.84))
    reach = min(small, (high - low) / 2)
    if high - middle < 1.5 * (middle - low):
        reach = max(reach, min(3.5 * (middle - low) - middle, middle / 2))
    return quantile(negative, 0.3) < reach


def _least_used_direction(ascending: Floats) -> float | None:
    """None unless the values lie between 0 and 360 and come close to both."""
    inside = ascending[(ascending >= 0) & (ascending <= TURN)]
    if len(inside) < max(20, 0.97 * len(ascending)):
        return None
    counts = np.histogram(inside, 24, (0, TURN))[0]
    ends, outside = min(counts[0], counts[-1]), ((ascending > TURN) & (ascending < 1.2 * TURN)).sum()
    if inside[0] > 5 or inside[-1] < TURN - 5 or ends < 2 + 20 * outside or ends < np.median(counts) / 2:
        return None
    around = np.convolve(np.tile(counts, 3), [1, 2, 3, 4, 5, 4, 3, 2, 1], "same")[24:48]
    return float(around.argmin() + 0.5) * TURN / 24
