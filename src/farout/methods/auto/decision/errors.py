"""The kinds of error, and how likely each is to give a value."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from farout.methods.auto.column.traits import Traits
from farout.methods.auto.decision.forecast import Forecast
from farout.stats.arrays import Bools, Floats, Ints
from farout.stats.placeholders import looks_like_placeholder


class Kind(NamedTuple):
    cause: str
    share: float
    """Of all errors, before the table has shown its own."""
    factor: float = np.nan
    as_written: bool = False
    """Whether it happens to the number as written. Otherwise the number is rounded afterwards."""


_SCALED = (
    *(Kind("decimal_slip", 0.04, factor, True) for factor in (10, 100, 0.1, 0.01)),
    *(Kind("decimal_slip", 0.01, factor) for factor in (10, 100)),
    Kind("unit", 0.03, 1e3, True),
    Kind("unit", 0.008, 1e3),
    Kind("unit", 0.015, 1e-3, True),
    Kind("unit", 0.004, 1e6, True),
    Kind("sign", 0.05, -1, True),
)
KINDS = (
    *_SCALED,
    Kind("placeholder", 0.05),  # zero
    Kind("placeholder", 0.08),
    Kind("unknown", 0.25),  # off by some factor
    Kind("unknown", 0.25),  # off by some amount: a wrong digit, or an offset
    Kind("unknown", 0.08),  # another row's value
)
SIGN = len(_SCALED) - 1
ZERO, CODE, STRAY, SHIFT, OTHER_ROW = range(len(_SCALED), len(KINDS))
FACTORS = np.array([kind.factor for kind in _SCALED])
SHARES = np.array([kind.share for kind in KINDS]) / sum(kind.share for kind in KINDS)
_AS_WRITTEN = np.array([kind.as_written for kind in _SCALED])

_PRIOR_CELLS = 300
"""Before the table has shown any, one error is expected in so many cells."""
PRIOR_RATES = SHARES / _PRIOR_CELLS
_CODES_IN_USE, _STRAY_WIDTH, _SHIFT_DECADES = 4, 2, 3
_FOREIGN = 0.03
"""The factor for a right value that has a sign, or is a zero, which its column does not otherwise have."""
_TINY = 1e-300


@dataclass(frozen=True)
class Likelihoods:
    """The density of each cell's value if it is right, and by kind and cell if it is that error."""

    right: Floats
    wrong: Floats
    rates: Floats

    @classmethod
    def of(
        cls, traits: Traits, rates: Floats, values: Floats, forecast: Forecast, group: Forecast
    ) -> Likelihoods:
        """`group` is the forecast of the cells' groups."""
        expected, scatter, digits = forecast.expected, forecast.scatter, traits.digits
        originals = values / FACTORS[:, None]
        # Rounding after a division leaves a range of originals, which may be wider than the forecast.
        slack = traits.step / 2 / np.abs(FACTORS[:, None]) * (np.abs(FACTORS[:, None]) < 1)
        originals += np.clip(expected - originals, -slack, slack) * (slack > scatter)
        blur = np.minimum(1, 1.25 * scatter / np.maximum(slack, _TINY))
        densities = forecast.density(np.vstack([originals, values]))
        as_right = digits.if_right(values)

        wrong = np.empty((len(KINDS), len(values)))
        wrong[:ZERO] = densities[:-1] * digits.if_scaled(values, FACTORS, _AS_WRITTEN) * blur
        wrong[:ZERO] *= (values != 0) / np.abs(FACTORS[:, None])
        wrong[ZERO] = (values == 0) / traits.grain
        wrong[CODE] = (looks_like_placeholder(values) & (values != 0)) / traits.grain / _CODES_IN_USE
        size, distance = np.maximum(np.abs(values), traits.grain / 2), np.abs(values - expected)
        usual = np.hypot(expected, np.fmax(scatter, traits.grain))
        same_side = 0.5 + 0.45 * np.tanh(np.sign(values) * expected / scatter)
        # Some errors keep the column's way of writing numbers.
        wrong[STRAY] = (
            same_side * _student(np.log(size / usual), _STRAY_WIDTH) / size * (0.9 + 0.1 * as_right)
        )
        reach = 3 * np.fmax(usual, group.scatter)
        wrong[SHIFT] = (0.5 + 0.5 * as_right) / (distance + 3 * np.fmax(scatter, traits.grain / 3))
        wrong[SHIFT] /= 2 * _SHIFT_DECADES * np.log(10) * (1 + distance / reach)
        related = forecast.which != group.which
        wrong[OTHER_ROW] = np.nan_to_num(group.density(values)) * as_right * related if related.any() else 0
        right = densities[-1] * np.where(traits.is_foreign(values), _FOREIGN, 1)
        return cls(right + _TINY, np.nan_to_num(wrong / as_right) + _TINY, rates)

    @cached_property
    def error(self) -> Floats:
        """The density of each value as any error, times the rate of errors."""
        return self.rates @ self.wrong

    @cached_property
    def log_odds(self) -> Floats:
        """Of an error against a right value. NaN where there is no forecast."""
        return np.log(self.error) - np.log(self.right)

    @property
    def kinds(self) -> Floats:
        """By kind and cell: the probability of the kind, if the value is wrong."""
        return self.rates[:, None] * self.wrong / self.error

    def take(self, chosen: Ints | Bools) -> Likelihoods:
        return Likelihoods(self.right[chosen], self.wrong[:, chosen], self.rates)


def counts_by_kind(likelihoods: Likelihoods) -> Floats:
    """The expected number of errors of each kind among these cells."""
    counts: Floats = np.nansum(likelihoods.kinds / (1 + np.exp(-likelihoods.log_odds)), axis=1)
    return counts


def rates_from(counts: Floats, usual_count: float, cells: int) -> Floats:
    """Each kind's rate in a column of so many `cells`, from its own counts and those of the table's columns.

    One case of a kind does not count, or it would vouch for itself.
    """
    found: Floats = (np.maximum(counts - 1, 0) + (1 + usual_count / 2) * SHARES) / (cells + _PRIOR_CELLS)
    return found


def _student(t: Floats, width: float) -> Floats:
    """The density of Student's t with 2 degrees of freedom."""
    base = 2 + (t / width) ** 2
    return 1 / (base * np.sqrt(base) * width)
