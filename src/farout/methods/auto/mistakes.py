"""The kinds of mistake, and how likely each is to produce a given value."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from farout.methods.auto.model import Column, Forecast, Rows
from farout.stats.arrays import Bools, Floats, Ints
from farout.stats.placeholders import looks_like_placeholder


class Kind(NamedTuple):
    cause: str
    share: float
    """Of all mistakes, before the table has shown its own."""
    factor: float = np.nan
    keeps_digits: bool = False
    """Whether it happens to the number as written. Otherwise the number is rounded afterwards."""


# Inches, pounds, miles, feet, US gallons, hours, and dozens or months.
_UNITS = (2.54, 2.20462, 1.609344, 3.28084, 3.785412, 60, 12)
_SCALED = (
    *(Kind("decimal_slip", 0.05, factor, True) for factor in (10, 100, 0.1, 0.01)),
    *(Kind("decimal_slip", 0.012, factor) for factor in (10, 100)),
    Kind("unit", 0.035, 1e3, True),
    Kind("unit", 0.008, 1e3),
    Kind("unit", 0.02, 1e-3, True),
    Kind("unit", 0.005, 1e6, True),
    *(Kind("unit", 0.005, factor**power) for factor in _UNITS for power in (1, -1)),
    Kind("sign", 0.07, -1, True),
)
KINDS = (
    *_SCALED,
    Kind("placeholder", 0.05),  # zero
    Kind("placeholder", 0.1),
    Kind("unknown", 0.22),  # off by some factor
    Kind("unknown", 0.08),  # off by some amount: a wrong digit, or an offset
    Kind("inconsistent", 0.06),  # another row's value
    Kind("other_group", 0.04),
)
ZERO, PLACEHOLDER, STRAY, SHIFT, OTHER_ROW, OTHER_GROUP = range(len(_SCALED), len(KINDS))
FACTORS = np.array([kind.factor for kind in _SCALED])
_KEEP_DIGITS = np.array([kind.keeps_digits for kind in _SCALED])
SHARES = np.array([kind.share for kind in KINDS]) / sum(kind.share for kind in KINDS)
MILD_FACTOR = 5
MILD = np.array([1 / MILD_FACTOR < kind.factor < MILD_FACTOR or at >= SHIFT for at, kind in enumerate(KINDS)])
"""The kinds whose results resemble a long tail of right values."""
CONVERSION = np.isin([kind.factor for kind in KINDS], [unit**power for unit in _UNITS for power in (1, -1)])
"""The mix-ups of units that do more than move the decimal point."""

_PLACEHOLDERS_IN_USE = 4
_STRAY_WIDTH, _SHIFT_WIDTH = 2, 15
_TENTHS = np.outer([-1, 1], [0.14, 0.44, 0.82, 1.39, 2.92]).ravel()
"""The middle of each tenth of Student's t with 2 degrees of freedom."""
_CLEAR_RESIDUAL = 4
_LEAST_VISIBLE = 0.2
"""One clear case of a mild kind stands for at most five, or a long tail would inflate its rate."""

_IMPOSSIBLE = 0.01
"""The factor for a right value that has a sign, or is a zero, which its column does not otherwise have."""


def is_placeholder(column: Column, values: Floats) -> Bools:
    found: Bools = looks_like_placeholder(values) | (values[:, None] == column.placeholders).any(axis=1)
    return found


def rightness(column: Column, values: Floats, forecast: Forecast) -> Floats:
    """The density of each value, if it is right."""
    fitted = forecast.likelihood(values, column.models) * np.where(foreign(column, values), _IMPOSSIBLE, 1)
    return np.fmax(fitted, column.heavy * forecast.heavy_tailed(values)) if column.heavy else fitted


def wrongness(column: Column, rows: Rows, at: Ints, values: Floats, forecast: Forecast) -> Floats:
    """By kind and cell: the density of the value as that mistake, times the mistake's rate."""
    habits = column.habits
    wrong = np.empty((len(KINDS), len(at)))
    expected, spread = forecast.expected, forecast.scatter
    related = column.is_related(forecast)
    as_right = habits.digits.likeness(values)
    as_scaled = habits.digits.if_scaled(values, FACTORS, _KEEP_DIGITS)

    originals = values / FACTORS[:, None]
    # Rounding after a division leaves a range of originals, which may be wider than the forecast.
    slack = habits.step / 2 / np.abs(FACTORS[:, None])
    originals += np.clip(expected - originals, -slack, slack) * (slack > spread)
    blur = np.minimum(1, 1.25 * spread / np.maximum(slack, 1e-300))
    as_scaled *= blur * (values != 0) / np.abs(FACTORS[:, None])
    wrong[:ZERO] = forecast.likelihood(originals, column.models) * as_scaled

    grain = habits.step or 1e-6 * habits.typical
    # A placeholder that the table has not shown yet cannot be a frequent one.
    seen = (values[:, None] == column.placeholders).any(axis=1)
    unseen = np.minimum(1, column.rarity / column.rates[[ZERO, PLACEHOLDER]])
    wrong[ZERO] = (values == 0) * (unseen[0] * related if habits.zero_usual else 1) / grain
    other = np.where(seen, 1, looks_like_placeholder(values) * unseen[1]) * (values != 0)
    wrong[PLACEHOLDER] = other / grain / _PLACEHOLDERS_IN_USE

    size = np.maximum(np.abs(values), grain / 2)
    same_side = 0.5 + 0.45 * np.tanh(np.sign(values) * expected / spread)
    wrong[STRAY] = same_side * _student(np.log(size / np.hypot(expected, spread)), _STRAY_WIDTH) / size
    wrong[SHIFT] = _student(values - expected, _SHIFT_WIDTH * spread)
    # Some mistakes keep the column's way of writing numbers.
    wrong[STRAY] *= 0.9 + 0.1 * as_right
    wrong[SHIFT] *= 0.5 + 0.5 * as_right
    for kind, model in ((OTHER_ROW, column.alone), (OTHER_GROUP, column.table)):
        wrong[kind] = Forecast.by(model, rows, at).likelihood(values, [model]) * as_right
    wrong[OTHER_ROW] *= related
    wrong[OTHER_GROUP] *= len(column.assessed) > 1
    weighed: Floats = wrong * column.rates[:, None] / as_right
    return weighed


def unmistakable(column: Column, values: Floats, forecast: Forecast, mild: Bools) -> Bools:
    """By kind and cell. The kinds that are `mild` must also land far out."""
    z, (low, high) = (
        forecast.residual(values),
        np.array([model.rare for model in column.models])[forecast.model].T,
    )
    rare = (z < low) | (z > high) | foreign(column, values)
    found: Bools = rare & (~mild[:, None] | (np.abs(z) > _CLEAR_RESIDUAL))
    return found


def visible(column: Column, rows: Rows, j: int, at: Ints) -> Floats:
    """Per kind, the share of mistakes in the cells `at` that would be unmistakable."""
    values, forecast = rows.values[j, at], Forecast.by(column.models[0], rows, at)
    scaled = np.outer(np.concatenate([FACTORS, np.exp(_STRAY_WIDTH * _TENTHS)]), values)
    shifted = values + np.outer(_SHIFT_WIDTH * _TENTHS, forecast.scatter)
    mild = np.concatenate([MILD[:ZERO], np.repeat(MILD[[STRAY, SHIFT]], len(_TENTHS))])
    shares = unmistakable(column, np.concatenate([scaled, shifted]), forecast, mild).mean(axis=1)
    result = np.ones(len(KINDS))
    result[:ZERO], result[[STRAY, SHIFT]] = shares[:ZERO], shares[ZERO:].reshape(2, -1).mean(axis=1)
    result[[OTHER_ROW, OTHER_GROUP]] = len(column.models) > 1, len(column.assessed) > 1
    result[MILD] = np.maximum(result[MILD], _LEAST_VISIBLE)
    return result


def foreign(column: Column, values: Floats) -> Bools:
    found: Bools = ((values < 0) & (not column.habits.signed)) | (
        (values == 0) & (not column.habits.zero_usual)
    )
    return found


def _student(t: Floats, width: Floats | float) -> Floats:
    """The density of Student's t with 2 degrees of freedom."""
    base = 2 + (t / width) ** 2
    return 1 / (base * np.sqrt(base) * width)
