"""From the odds against a cell to its flag: level, bounds, likely cause and suggested correction."""

from __future__ import annotations

import numpy as np

from farout.methods.auto import density, mistakes, second_opinion
from farout.methods.auto.blame import Findings
from farout.methods.auto.habits import Habits
from farout.methods.auto.model import Column, Forecast, Rows
from farout.methods.flags import CAUSES, Flags
from farout.stats.arrays import Bools, Floats, Ints

_LIKELY = 0.98
_PROBABLE, _FREAK_SHARE = 0.75, 1e-5
"""Less certainty is enough for `extreme` where right values are rarer than this."""
_FEW_STEPS = 4.5
_CLEAR = 0.8
_UNKNOWN, _NATURAL, _INCONSISTENT, _PLACEHOLDER = map(
    CAUSES.index, ("unknown", "natural", "inconsistent", "placeholder")
)
_CAUSE_OF_KIND = np.array([CAUSES.index(kind.cause) for kind in mistakes.KINDS])


def flags(j: int, column: Column, rows: Rows, written: Floats, findings: Findings, far: Ints) -> Flags:
    """`written` are the column's values as the table has them, before refunds were turned positive."""
    wrong, chance = second_opinion.review(j, column, rows, findings)
    at, forecast = findings.at[wrong], findings.forecast.take(wrong)
    # A level or a suggestion can change the data, so the second opinion alone never raises one.
    kinds, certainty = findings.kinds[:, wrong], (findings.chance * findings.clarity)[wrong]
    values = rows.values[j, at]
    cause = _cause(kinds * chance[wrong], np.abs(values) > _FEW_STEPS * column.habits.step)
    # Where 0 and -1 are everyday values, nothing shows that they stand for "no value".
    vague = (cause == _UNKNOWN) | (cause == _PLACEHOLDER) & (np.abs(values) <= 1)
    cause[vague & _ordinary_alone(j, column, rows, at, forecast)] = _INCONSISTENT
    # A -1 that fits its row no better as a refund was none, and should not be replaced by one.
    filled = (written[at] == -1) & (values == 1) & (not column.habits.returns)
    cause[filled] = _PLACEHOLDER
    signed = np.where(filled, values, written[at])
    usual = np.array([model.usual for model in column.models])[forecast.model].T
    mistaken = Flags.of(
        at,
        _extreme(column, values, forecast, certainty),
        cause=cause,
        suggestion=_suggestion(column.habits, signed, kinds * certainty * ~filled),
        **_measures(column.habits, values, signed, forecast, *usual),
    )
    at = np.setdiff1d(far, at, assume_unique=True)
    if column.heavy:
        at = at[~column.in_heavy_tail(rows.values[j, at], column.forecast_alone(rows, at), density.FAR_SHARE)]
    rare = Flags.of(
        at,
        np.zeros(len(at), bool),
        cause=np.full(len(at), _NATURAL, np.int8),
        **_measures(
            column.habits, rows.values[j, at], written[at], Forecast.by(column.alone, rows, at), *column.far
        ),
    )
    both = Flags.concat([mistaken, rare])
    value = written[both.position]
    # Residuals and bounds round differently. A value within the bounds that a reader sees is not flagged.
    both = both.take(~((both.lower <= value) & (value <= both.upper)))
    return both.take(np.argsort(both.position))


def bounds(
    habits: Habits, forecast: Forecast, low: Floats | float, high: Floats | float
) -> tuple[Floats, Floats]:
    """The values at two residuals, rounded inward to the column's precision."""
    lower, upper = forecast.value(low), forecast.value(high)
    if not habits.signed:
        lower = np.where(forecast.expected > 0, np.maximum(lower, 0), lower)
    if not habits.step:
        return lower, upper
    middle = _rounded(habits, forecast.expected)
    lower, upper = np.ceil(lower / habits.step) * habits.step, np.floor(upper / habits.step) * habits.step
    return np.minimum(_rounded(habits, lower), middle), np.maximum(_rounded(habits, upper), middle)


def _measures(
    habits: Habits,
    values: Floats,
    written: Floats,
    forecast: Forecast,
    low: Floats | float,
    high: Floats | float,
) -> dict[str, Floats]:
    lower, upper = bounds(habits, forecast, low, high)
    expected = _rounded(habits, forecast.expected)
    turned = np.sign(values) != np.sign(written)
    return {
        "score": np.abs(forecast.residual(values)),
        "lower": np.where(turned, -upper, lower),
        "upper": np.where(turned, -lower, upper),
        "expected": np.where(turned, -expected, expected),
    }


def _rounded(habits: Habits, values: Floats) -> Floats:
    return np.round(values, round(-np.log10(habits.step))) + 0.0 if habits.step else values


def _extreme(column: Column, values: Floats, forecast: Forecast, certainty: Floats) -> Bools:
    low, high = np.array([density.limits(model.mass, _FREAK_SHARE) for model in column.models])[
        forecast.model
    ].T
    z = forecast.residual(values)
    freak = ((z < low) | (z > high)) & ~column.in_heavy_tail(values, forecast, _FREAK_SHARE / 2)
    likely = (certainty > _LIKELY) | (certainty > _PROBABLE) & freak
    # The tail of a small count is too coarse to measure.
    extreme: Bools = likely & (np.abs(values - forecast.expected) > _FEW_STEPS * column.habits.step)
    return extreme & ~column.is_modest(values, forecast)


def _cause(kinds: Floats, legible: Bools) -> Ints:
    """The cause that is more likely than all others and no mistake together, or else "unknown".

    Some conversion of units comes near almost any ratio, so one of them must clearly fit, and the value
    must have enough digits to be `legible`.
    """
    chances = np.zeros((len(CAUSES), kinds.shape[1]))
    kinds = np.where(mistakes.CONVERSION[:, None] & ~((kinds > _CLEAR) & legible), 0, kinds)
    for cause, chance in zip(_CAUSE_OF_KIND, kinds, strict=True):
        chances[cause] += chance
    return np.where(chances.max(axis=0) > 0.5, chances.argmax(axis=0), _UNKNOWN).astype(np.int8)


def _ordinary_alone(j: int, column: Column, rows: Rows, at: Ints, forecast: Forecast) -> Bools:
    z = Forecast.by(column.alone, rows, at).residual(rows.values[j, at])
    return column.is_related(forecast) & (z > column.alone.usual[0]) & (z < column.alone.usual[1])


def _suggestion(habits: Habits, written: Floats, kinds: Floats) -> Floats:
    """The value before the mistake, where one factor clearly explains it and no digit was lost."""
    best = kinds[: mistakes.ZERO].argmax(axis=0)
    factor = mistakes.FACTORS[best]
    chance = sum(own * (factor == other) for own, other in zip(kinds, mistakes.FACTORS, strict=False))
    unrounded = np.abs(_rounded(habits, written) - written) > 1e-3 * habits.step
    chance = chance * np.where(unrounded, 1, habits.digits.survives(mistakes.FACTORS)[best])
    return np.where(chance > _CLEAR, _rounded(habits, written / factor), np.nan)
