"""The kinds of error, and how likely each is to give a value."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from farout.methods.auto.decision.cells import Cells
from farout.methods.auto.decision.forecast import Forecast
from farout.methods.auto.model import Model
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
_DIVIDED = np.flatnonzero(np.abs(FACTORS) < 1)
_AS_WRITTEN = np.array([kind.as_written for kind in _SCALED])

_PRIOR_CELLS = 300
"""Before the table has shown any, one error is expected in so many cells."""
PRIOR_RATES = SHARES / _PRIOR_CELLS
_CODES_IN_USE, _STRAY_WIDTH, _SHIFT_DECADES = 4, 2, 3
_FOREIGN = 0.03
"""The factor for a right value that has a sign, or is a zero, which its column does not otherwise have."""
_TINY = 1e-300


class DigitOdds(NamedTuple):
    """How much likelier each cell's digits are than arbitrary ones: if right, and by factor if scaled."""

    if_right: Floats
    if_scaled: Floats

    @classmethod
    def of(cls, cells: Cells) -> DigitOdds:
        odds = cells.by_column(
            lambda column, rows: column.traits.digits.odds(
                rows.value(column.group.column), FACTORS, _AS_WRITTEN
            )
        ).reshape(1 + len(FACTORS), -1)
        return cls(odds[0], odds[1:])


@dataclass(frozen=True)
class Likelihoods:
    """The density of each cell's value if it is right, and by kind and cell if it is that error."""

    right: Floats
    wrong: Floats
    rates: Floats
    """By kind and cell."""

    @classmethod
    def of(cls, cells: Cells, forecast: Forecast, group: Forecast, digits: DigitOdds) -> Likelihoods:
        """`group` is the forecast of the cells' groups."""
        traits, values, expected, scatter = cells.traits, cells.values, forecast.expected, forecast.scatter
        originals, blur = np.vstack([values / FACTORS[:, None], values]), np.ones((ZERO, len(values)))
        # Rounding after a division leaves a range of originals, which may be wider than the forecast.
        slack = traits.step / 2 / FACTORS[_DIVIDED, None]
        originals[_DIVIDED] += np.clip(expected - originals[_DIVIDED], -slack, slack) * (slack > scatter)
        blur[_DIVIDED] = np.minimum(1, 1.25 * scatter / np.maximum(slack, _TINY))
        densities, as_right = forecast.density(originals), digits.if_right

        wrong = np.empty((len(KINDS), len(values)))
        wrong[:ZERO] = densities[:-1] * digits.if_scaled * blur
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
        right = densities[-1] * np.where(cells.foreign, _FOREIGN, 1)
        wrong /= as_right
        return cls(right + _TINY, np.fmax(wrong, 0, out=wrong) + _TINY, cells.model.rates[:, cells.column])

    @classmethod
    def under(cls, cells: Cells, forecast: Forecast) -> Likelihoods:
        return cls.of(cells, forecast, Forecast.of_signal(cells, "group"), DigitOdds.of(cells))

    @cached_property
    def error(self) -> Floats:
        """The density of each value as any error, times the rate of errors."""
        error: Floats = np.einsum("kc,kc->c", self.rates, self.wrong)
        return error

    @cached_property
    def log_odds(self) -> Floats:
        """Of an error against a right value. NaN where there is no forecast."""
        return np.log(self.error) - np.log(self.right)

    @property
    def kinds(self) -> Floats:
        """By kind and cell: the probability of the kind, if the value is wrong."""
        return self.rates * self.wrong / self.error

    def take(self, chosen: Ints | Bools) -> Likelihoods:
        return Likelihoods(self.right[chosen], self.wrong[:, chosen], self.rates[:, chosen])


def learnt_rates(model: Model, doubted: Sequence[tuple[Ints, Likelihoods]], cells: Floats) -> Floats:
    """By kind and column: the rate of errors, from the column's own and from those of the whole table.

    The `doubted` cells come with their columns. The sample has so many `cells` in each column.
    """
    rates = model.rates
    for _ in range(3):
        counts = np.zeros(rates.shape)
        for column, found in doubted:
            found = replace(found, rates=rates[:, column])
            np.add.at(counts.T, column, np.nan_to_num(found.kinds / (1 + np.exp(-found.log_odds))).T)
        usual = cells * counts.sum() / max(cells.sum(), 1)
        # One case of a kind does not count, or it would vouch for itself.
        rates = (np.maximum(counts - 1, 0) + (1 + usual / 2) * SHARES[:, None]) / (cells + _PRIOR_CELLS)
    return rates


def _student(t: Floats, width: float) -> Floats:
    """The density of Student's t with 2 degrees of freedom."""
    base = 2 + (t / width) ** 2
    return 1 / (base * np.sqrt(base) * width)
