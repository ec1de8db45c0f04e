"""Make the flags: each with its level, bounds, cause, suggestion and evidence."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from farout.methods.auto.column.traits import TURN, Traits
from farout.methods.auto.decision.errors import FACTORS, KINDS, ZERO
from farout.methods.auto.decision.features import Evidence
from farout.methods.auto.decision.forecast import Forecast
from farout.methods.auto.decision.level import CLEAR_LEAD, is_extreme
from farout.methods.auto.model import ColumnModel
from farout.methods.auto.rows import Rows
from farout.methods.auto.shared.base import SharedError
from farout.methods.flags import CAUSES, Flags
from farout.stats.arrays import Bools, Floats

DOUBTFUL = 0.5
"""The probability of an error from which a cell is flagged."""
_NAMED, _SUGGESTED = 0.6, 0.8
"""How probable one kind of error must be, to be named and to give a suggestion."""
_CROWD = 30
_KIND_CAUSES = np.array([CAUSES.index(kind.cause) for kind in KINDS])
_SAME_FACTOR = (FACTORS[:, None] == FACTORS).astype(float)


def error_flags(evidence: Evidence, probability: Floats) -> Flags:
    """For the cells that are probably wrong."""
    at = np.flatnonzero(probability > DOUBTFUL)
    column, rows, values = evidence.column, evidence.rows.take(at), evidence.values[at]
    forecast, kinds = evidence.explainer.take(at), evidence.likelihoods(evidence.explainer).take(at).kinds
    suggestion = _suggestion(column.traits, values, forecast, kinds, evidence.lead[at], probability[at])
    extreme = is_extreme(evidence, at, probability[at], kinds, suggestion)
    flags = _flags(column, rows, values, forecast, extreme, suggestion)
    by_cause = np.array([kinds[cause == _KIND_CAUSES].sum(axis=0) for cause in range(len(CAUSES))])
    by_cause[CAUSES.index("unknown")] = _NAMED
    cause, named = by_cause.argmax(axis=0), by_cause.argmax(axis=0) != CAUSES.index("unknown")
    texts, finding = np.full(len(at), None), np.zeros(len(at), np.int64)
    for predictor, mine in forecast.parts():
        theirs = rows.take(np.arange(len(at))[mine])
        cause[mine] = np.where(named[mine], cause[mine], list(map(CAUSES.index, predictor.causes(theirs))))
        texts[mine] = predictor.describe(theirs, theirs.written(predictor.column), flags.expected[mine])
        finding[mine] = predictor.findings(theirs)
    cause[(cause == CAUSES.index("unknown")) & column.group.fits_another(values)] = CAUSES.index(
        "other_group"
    )
    return replace(flags, cause=cause, evidence=texts, finding=finding)


def natural_flags(evidence: Evidence, probability: Floats) -> Flags:
    """For the cells that are far out for their group, but probably right."""
    group, column = evidence.forecasts["group"], evidence.column
    residual, (low, high) = group.residual(evidence.values), column.group.density.fences
    tail = column.group.density.evidence(np.nan_to_num(residual))
    # Many values far out draw the fences after them, but are still more than the tail has room for.
    crowd = evidence.unusual["group"] & (tail["count_further"] + tail["count_near"] > 1)
    crowd &= tail["share_further"] > _CROWD * tail["tail_chance"]
    far = (residual < low) | (residual > high) | crowd
    if (series := evidence.forecasts.get("series")) is not None:
        # A trend or a cycle leaves its group's range as a matter of course.
        far &= evidence.unusual["series"] | ~(2 * series.scatter < group.scatter)
        for predictor, _ in series.parts():
            far &= ~predictor.vouches(evidence.rows)
    at = np.flatnonzero((probability <= DOUBTFUL) & far)
    rows, nothing = evidence.rows.take(at), np.full(len(at), np.nan)
    flags = _flags(
        column, rows, evidence.values[at], group.take(at), np.zeros(len(at), bool), nothing, (low, high)
    )
    texts = column.group.describe(rows, rows.written(column.group.column), flags.expected)
    sharpest = evidence.sharpest.take(at)
    agrees = ~sharpest.is_unusual(evidence.values[at])
    texts = [
        f"{text}, but {sharpest.predictors[which].agreement if fits else 'within reach of its tail'}"
        for text, which, fits in zip(texts, sharpest.which.tolist(), agrees.tolist(), strict=True)
    ]
    cause, finding = np.full(len(at), CAUSES.index("natural")), np.zeros(len(at), np.int64)
    return replace(flags, cause=cause, evidence=np.array(texts, object), finding=finding)


def shared_flags(column: ColumnModel, error: SharedError, rows: Rows) -> Flags:
    """For `rows`, which the error covers."""
    values, forecast = (
        column.traits.transform(rows.written(error.column)),
        Forecast.of(column.predictors, rows),
    )
    flags = _flags(column, rows, values, forecast, error.is_sure(rows), np.full(len(rows), np.nan))
    cause, texts = np.full(len(rows), CAUSES.index(error.cause)), np.array(error.describe(rows), object)
    return replace(flags, cause=cause, evidence=texts, finding=error.findings(rows))


def _flags(
    column: ColumnModel,
    rows: Rows,
    values: Floats,
    forecast: Forecast,
    extreme: Bools,
    suggestion: Floats,
    limits: tuple[float, float] | None = None,
) -> Flags:
    """With the numbers as they would be written. The bounds leave the value out, unless it is expected."""
    expected = forecast.expected
    lower, upper = forecast.bounds(lambda density: limits or density.limits)
    if not column.traits.signed:
        lower = np.where(expected > 0, np.maximum(lower, 0), lower)
    halfway = values / 2 + expected / 2
    lower = np.where((lower <= values) & (values < expected), halfway, lower)
    upper = np.where((expected < values) & (values <= upper), halfway, upper)
    if step := column.traits.step:
        places = round(-np.log10(step))
        expected = np.where((rounded := np.round(expected, places)) == values, expected, rounded)
        lower = np.minimum(np.round(np.ceil(lower / step) * step, places), expected)
        upper = np.maximum(np.round(np.floor(upper / step) * step, places), expected)
    if column.traits.cut is not None:
        turn = TURN * (expected >= TURN)
        lower, upper, expected = lower - turn, upper - turn, expected - turn
    elif (mirrored := rows.written(column.group.column) == -values).any():
        sign = np.where(mirrored & (values != 0), -1, 1)
        (lower, upper), expected = np.sort([sign * lower, sign * upper], axis=0), sign * expected
        suggestion = sign * suggestion
    score = np.abs(forecast.residual(values))
    return Flags.of(
        rows.position, extreme, score, lower=lower, upper=upper, expected=expected, suggestion=suggestion
    )


def _suggestion(
    traits: Traits, values: Floats, forecast: Forecast, kinds: Floats, lead: Floats, probability: Floats
) -> Floats:
    """The right value, where an identity gives it or one factor explains the digits that were written."""
    by_factor = _SAME_FACTOR @ kinds[:ZERO]
    factor = FACTORS[by_factor.argmax(axis=0)]
    digits, original = traits.digits, values / factor
    low, high = forecast.bounds(lambda density: density.fences)
    exact = digits.reachable(values, factor)
    if traits.step:
        # A point that slipped left has cost digits, unless they were kept or the list has room for one value.
        kept = ~np.isclose(np.rint(values / traits.step), values / traits.step, rtol=1e-9, atol=0)
        exact &= (np.abs(factor) >= 1) | kept | (digits.gap > 2 * traits.step / factor)
    likely = (by_factor.max(axis=0) > _SUGGESTED) & exact & (low <= original) & (original <= high)
    pinned = forecast.exact & (
        2 * forecast.scatter < np.maximum(0.6 * traits.step, 1e-5 * np.abs(forecast.expected))
    )
    pinned &= probability > _SUGGESTED
    found = np.where(pinned, forecast.expected, np.where(likely, original, np.nan))
    found[(lead < CLEAR_LEAD) | (traits.cut is not None)] = np.nan
    return np.asarray(np.round(found, round(-np.log10(traits.step))) + 0.0 if traits.step else found, float)
