"""Which flags are `extreme`, the level that people treat unattended. Far is not wrong."""

from __future__ import annotations

import numpy as np

from farout.methods.auto.decision.errors import CODE, SIGN, ZERO
from farout.methods.auto.decision.features import Evidence
from farout.methods.auto.decision.forecast import Forecast
from farout.stats.arrays import Bools, Floats, Ints

CLEAR_LEAD = 2
"""The log odds by which a cell must beat the others of its row, to be corrected."""
_SURE = 0.95
_RARE, _ONE_SD = 0.001, 0.16
_LONG_REACH, _LONG_RATIO = 7.5, 4
"""A tail is long if its rare values lie so many standard deviations out, and at so many times the centre."""
_WIDE = 0.7
"""The standard deviation of logarithms that gives such a tail."""
_CLEAR_OF_ZERO, _TIGHT = 0.15, 0.06
"""Shares of the expected value."""
_GROSS_RATIO, _GROSS_DISTANCE, _CROWD = 5, 12, 0.003
"""A smaller break is not beyond doubt: in times the expected value, or in spreads if no crowd shares it."""


def is_extreme(evidence: Evidence, at: Ints, probability: Floats, kinds: Floats, suggestion: Floats) -> Bools:
    """A likely error is extreme only on evidence beyond its size: a code, an identity, or a gross break."""
    values, forecast, accuser = evidence.values[at], evidence.explainer.take(at), evidence.accuser.take(at)
    explained = ~np.isnan(suggestion)
    broken = _is_gross(values, forecast) & ~has_long_tail(forecast) & ~_has_a_plausible_sign(values, forecast)
    traits, relation = evidence.column.traits, forecast.each(lambda predictor, _: bool(predictor.inputs)) == 1
    broken &= ~((values == 0) & traits.zero_usual) & ~(traits.signed & ~relation & (kinds[SIGN] > 0.5))
    # In a long tail, items and series have large values of their own. A slip must then fit closely.
    low, high = forecast.bounds(lambda density: density.quantiles(_RARE))
    fits = explained & (relation | (forecast.scatter < _TIGHT * np.abs(forecast.expected)))
    broken &= (
        ~has_long_tail(evidence.forecasts["group"].take(at))
        | fits
        | (high - low < np.abs(forecast.expected) / 2)
    )
    # What a sharper forecast accepts is not beyond doubt. But a row can agree with itself and be wrong.
    best, in_time = (
        evidence.sharpest.take(at),
        evidence.unusual.get("series", np.zeros(len(evidence.values), bool)),
    )
    broken &= (best.which == accuser.which) | (best.exact & in_time[at])
    needs_digits = forecast.each(lambda predictor, _: predictor.needs_digits) == 1
    exact = (
        forecast.exact & (evidence.lead[at] > CLEAR_LEAD) & ~(needs_digits & (kinds[:ZERO].sum(axis=0) < 0.8))
    )
    extreme: Bools = (probability > _SURE) & ((kinds[CODE] > 0.5) | np.where(forecast.exact, exact, broken))
    return extreme


def _is_gross(values: Floats, forecast: Forecast) -> Bools:
    residual, ratio = forecast.residual(values), values / forecast.expected
    crowd = forecast.each(
        lambda p, at: p.density.evidence(residual[at])["count_near"] / (p.density.size + 1e3)
    )
    far = (np.abs(residual) > _GROSS_DISTANCE) & (crowd < _CROWD)
    gross: Bools = far | (ratio > _GROSS_RATIO) | (ratio < 1 / _GROSS_RATIO)
    return gross


def _has_a_plausible_sign(values: Floats, forecast: Forecast) -> Bools:
    """A loss among profits, or a zero, is wrong only where right values keep clear of zero."""
    expected, (low, high) = forecast.expected, forecast.bounds(lambda density: density.quantiles(_RARE))
    near_zero = np.where(expected > 0, low, -high) < _CLEAR_OF_ZERO * np.abs(expected)
    ordinary = np.abs(values) < 3 * np.maximum(np.abs(low), np.abs(high))
    plausible: Bools = (values * expected <= 0) & near_zero & ordinary
    return plausible


def has_long_tail(forecast: Forecast) -> Bools:
    """A small sample does not show its rare values. There the tail is long if the body is wide."""
    expected = forecast.expected
    rare = forecast.bounds(lambda density: density.quantiles(min(max(_RARE, 0.5 / (density.size + 1)), 0.02)))
    common = np.abs(forecast.bounds(lambda density: density.quantiles(_ONE_SD)) - expected)
    far = np.abs(rare - expected) > _LONG_REACH * np.maximum(common, forecast.scatter)
    small = forecast.each(lambda p, _: bool(p.scale.knee) and p.density.size < 0.5 / _RARE) == 1
    long: Bools = np.any(far & (np.abs(rare) > _LONG_RATIO * np.abs(expected)), axis=0)
    long |= small & (forecast.spread > _WIDE)
    return long
