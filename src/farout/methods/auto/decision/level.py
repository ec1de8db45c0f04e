"""Which flags are `extreme`, the level that people treat unattended. Far is not wrong."""

from __future__ import annotations

import numpy as np

from farout.methods.auto.decision.errors import CODE, SIGN, ZERO
from farout.methods.auto.decision.evidence import Evidence
from farout.methods.auto.decision.forecast import Forecast
from farout.stats.arrays import Bools, Floats

CLEAR_LEAD = 2
"""The log odds by which a cell must beat the others of its row, to be corrected."""
_SURE, _SURE_IF_VAST, _VAST_RATIO = 0.95, 0.85, 20
_RARE, _ONE_SD = 0.001, 0.16
_LONG_REACH, _LONG_RATIO = 7.5, 4
"""A tail is long if its rare values lie so many standard deviations out, and at so many times the centre."""
_SHOULDER_RATIO, _SHOULDER_DISTANCE, _SHOULDER_SHARE = 2.5, 4, 0.001
"""A shoulder starts at so many times the centre and so many spreads, and has this share up to twice that."""
_ISOLATED, _TAIL_END = 0.7, 6
_WIDE = 0.7
"""The standard deviation of logarithms that gives such a tail."""
_CLEAR_OF_ZERO, _TIGHT, _RELATED = 0.15, 0.06, 0.25
"""Shares of the expected value."""
_GROSS_RATIO, _SLIPPED = 5, 0.8


def is_extreme(evidence: Evidence, probability: Floats, kinds: Floats, suggestion: Floats) -> Bools:
    """A likely error is extreme only on evidence beyond its size: a code, an identity, or a gross break."""
    forecast = evidence.explainer
    unproven = forecast.predictors.needs_digits[forecast.which] & (kinds[:ZERO].sum(0) < _SLIPPED)
    identity = (evidence.lead > CLEAR_LEAD) & ~unproven
    broken = _is_a_clear_break(evidence, kinds, ~np.isnan(suggestion)) & ~_is_accepted(evidence)
    sure = probability > np.where(_is_vast(evidence.values, forecast), _SURE_IF_VAST, _SURE)
    extreme: Bools = sure & ((kinds[CODE] > 0.5) | np.where(forecast.exact, identity, broken))
    return extreme


def _is_a_clear_break(evidence: Evidence, kinds: Floats, explained: Bools) -> Bools:
    values, forecast, traits = evidence.values, evidence.explainer, evidence.cells.traits
    relation, size = forecast.reads_row, np.abs(forecast.expected)
    ordinary = (values == 0) & traits.zero_usual | traits.signed & ~relation & (kinds[SIGN] > 0.5)
    ordinary |= _has_a_plausible_sign(values, forecast)
    # In a long tail, items and series have large values of their own. A forecast must then be very close,
    # or explain the digits.
    tight = forecast.scatter < np.where(relation, _RELATED, _TIGHT) * size
    fits = explained & (tight | relation & traits.signed)
    close = np.ptp(forecast.bounds(forecast.densities.quantiles(_RARE)), axis=0) < size / 2
    short = (~has_long_tail(values, evidence.group) | fits | close) & ~has_long_tail(values, forecast)
    slipped = explained | (kinds[:ZERO].sum(0) > _SLIPPED) & ~traits.signed
    # A value that is usual in another group is not isolated: the row's group may be what is wrong.
    elsewhere = evidence.cells.by_column(lambda column, rows: column.group.fits_another(rows)) > 0
    ordinary |= elsewhere & ~slipped & (forecast.which == evidence.group.which)
    clear: Bools = _is_gross(values, forecast, slipped, traits.signed) & short & ~ordinary
    return clear


def _is_accepted(evidence: Evidence) -> Bools:
    """Whether a sharper forecast accepts the value. A row that breaks its series may agree with itself."""
    sharpest = evidence.sharpest
    accepted: Bools = sharpest.which != evidence.accuser.which
    return accepted & ~(sharpest.exact & evidence.unusual.get("series", False))


def _is_gross(values: Floats, forecast: Forecast, slipped: Bools, signed: Bools) -> Bools:
    """Whether a value is several times off.

    Unless a slip explains it, that means too large or of the wrong sign: a short season or a part load is
    small and true. In a signed column it means vast, since the expected value may be near zero.
    """
    expected = forecast.expected
    large = np.abs(values) > _GROSS_RATIO * np.abs(expected)
    gross = large | (values <= 0) | slipped & (values < expected / _GROSS_RATIO)
    return np.where(signed, large & (slipped | _is_vast(values, forecast)), gross)


def _is_vast(values: Floats, forecast: Forecast) -> Bools:
    return np.abs(values) > _VAST_RATIO * np.hypot(forecast.expected, forecast.scatter)


def _has_a_plausible_sign(values: Floats, forecast: Forecast) -> Bools:
    """A loss among profits, or a zero, is wrong only where right values keep clear of zero."""
    expected, (low, high) = forecast.expected, forecast.bounds(forecast.densities.quantiles(_RARE))
    near_zero = np.where(expected > 0, low, -high) < _CLEAR_OF_ZERO * np.abs(expected)
    ordinary = np.abs(values) < 3 * np.maximum(np.abs(low), np.abs(high))
    plausible: Bools = (values * expected <= 0) & near_zero & ordinary
    return plausible


def has_long_tail(values: Floats, forecast: Forecast) -> Bools:
    """A small sample does not show its rare values. There the tail is long if the body is wide."""
    expected, densities = forecast.expected, forecast.densities
    rare = forecast.bounds(densities.quantiles(_RARE, in_small_samples=0.02))
    common = np.abs(forecast.bounds(densities.quantiles(_ONE_SD)) - expected)
    far = np.abs(rare - expected) > _LONG_REACH * np.maximum(common, forecast.scatter)
    small = (forecast.scale.knee > 0) & (densities.size[forecast.which] < 0.5 / _RARE)
    long: Bools = np.any(far & (np.abs(rare) > _LONG_RATIO * np.abs(expected)), axis=0)
    long |= small & (forecast.spread > _WIDE) | _leads_up_to(values, forecast)
    return long


def _leads_up_to(values: Floats, forecast: Forecast) -> Bools:
    """Whether the sample has a shoulder of large values, and no gap before these. Slips leave a gap."""
    expected, residual, tail = forecast.expected, forecast.residual(values), forecast.tail(values)
    side, densities = np.sign(residual), forecast.densities
    start = side * np.fmax(side * forecast.residual(_SHOULDER_RATIO * expected), _SHOULDER_DISTANCE)
    stop = forecast.residual(2 * forecast.scale.inverse(forecast.centre + start * forecast.spread))
    stop = side * np.fmax(side * stop, np.abs(start))
    inside, count = (
        densities.count_between(forecast.which, *ends) for ends in ((0.6 * start, start), (start, stop))
    )
    shoulder = np.minimum(inside, count) > 2 + _SHOULDER_SHARE * densities.size[forecast.which]
    last_of_a_tail = (np.abs(residual) < _TAIL_END) & (tail["share_further"] < _SHOULDER_SHARE)
    found: Bools = (
        (np.abs(values) > np.abs(expected)) & (tail["gap"] < _ISOLATED) & (shoulder | last_of_a_tail)
    )
    return found
