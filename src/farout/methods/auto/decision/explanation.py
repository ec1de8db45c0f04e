"""Make the flags: each with its level, bounds, cause, suggestion and evidence."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from farout.methods.auto.column.digits import reachable
from farout.methods.auto.column.traits import TURN, TraitArrays
from farout.methods.auto.decision.cells import Cells
from farout.methods.auto.decision.errors import FACTORS, KINDS, ZERO
from farout.methods.auto.decision.evidence import Evidence
from farout.methods.auto.decision.forecast import Forecast
from farout.methods.auto.decision.level import CLEAR_LEAD, is_extreme
from farout.methods.auto.shared.base import SharedError
from farout.methods.flags import CAUSES, Flags
from farout.stats.arrays import Bools, Floats

DOUBTFUL = 0.45
"""The probability of an error from which a cell is flagged."""
_NAMED, _SUGGESTED = 0.6, 0.8
"""How probable one kind of error must be, to be named and to give a suggestion."""
_CROWD = 30
_UNKNOWN = CAUSES.index("unknown")
_KIND_CAUSES = np.array([CAUSES.index(kind.cause) for kind in KINDS])
_SAME_FACTOR = (FACTORS[:, None] == FACTORS).astype(float)


def error_flags(evidence: Evidence, probability: Floats) -> Flags:
    """For cells that are probably wrong."""
    cells, forecast, kinds = evidence.cells, evidence.explainer, evidence.kinds(evidence.explainer)
    suggestion = _suggestion(evidence, kinds, probability)
    extreme = is_extreme(evidence, probability, kinds, suggestion)
    flags = _flags(cells, cells.values, forecast, forecast.densities.limits, extreme, suggestion)
    by_cause = np.array([kinds[cause == _KIND_CAUSES].sum(axis=0) for cause in range(len(CAUSES))])
    by_cause[_UNKNOWN] = _NAMED
    cause, texts, finding = by_cause.argmax(axis=0), np.full(len(cells), None), np.zeros(len(cells), np.int64)
    for predictor, at in forecast.parts():
        rows = cells.rows.take(at)
        cause[at] = np.where(
            cause[at] != _UNKNOWN, cause[at], list(map(CAUSES.index, predictor.causes(rows)))
        )
        texts[at] = predictor.describe(rows, cells.written[at], flags.expected[at])
        finding[at] = predictor.findings(rows)
    unknown = np.flatnonzero(cause == _UNKNOWN)
    fits = cells.take(unknown).by_column(lambda column, rows: column.group.fits_another(rows))
    cause[unknown[fits > 0]] = CAUSES.index("other_group")
    return replace(flags, cause=cause, evidence=texts, finding=finding)


def is_far_out(evidence: Evidence) -> Bools:
    """Which cells are far out for their group."""
    group, tail = evidence.group, evidence.group.tail(evidence.values)
    # Many values far out draw the fences after them, but are still more than the tail has room for.
    crowd = evidence.unusual["group"] & (tail["count_further"] + tail["count_near"] > 1)
    crowd &= tail["share_further"] > _CROWD * tail["tail_chance"]
    far: Bools = group.is_beyond(evidence.values, group.densities.fences) | crowd
    if (series := evidence.forecasts.get("series")) is not None:
        # A trend or a cycle leaves its group's range as a matter of course.
        far &= evidence.unusual["series"] | ~(2 * series.scatter < group.scatter)
        for predictor, at in series.parts():
            far[at] &= ~predictor.vouches(evidence.cells.rows.take(at))
    return far


def natural_flags(evidence: Evidence) -> Flags:
    """For cells that are far out for their group, but probably right."""
    cells, group, sharpest = evidence.cells, evidence.group, evidence.sharpest
    never, nothing = np.zeros(len(cells), bool), np.full(len(cells), np.nan)
    flags = _flags(cells, cells.values, group, group.densities.fences, never, nothing)
    texts, reasons = np.full(len(cells), "", object), np.full(len(cells), "within reach of its tail", object)
    for column, mine, rows in cells.parts:
        texts[mine] = column.group.describe(rows, cells.written[mine], flags.expected[mine])
    agrees = ~sharpest.is_unusual(cells.values)
    for predictor, at in sharpest.parts():
        reasons[at[agrees[at]]] = predictor.agreement
    cause, finding = np.full(len(cells), CAUSES.index("natural")), np.zeros(len(cells), np.int64)
    return replace(flags, cause=cause, evidence=texts + ", but " + reasons, finding=finding)


def shared_flags(cells: Cells, error: SharedError) -> Flags:
    """For cells that the error covers."""
    rows, forecast = cells.rows, Forecast.of(cells)
    values = cells.model.columns[error.column].traits.transform(cells.written)
    suggestion = _divided(cells.traits, values, np.full(len(cells), error.multiplied_by))
    flags = _flags(cells, values, forecast, forecast.densities.limits, error.is_sure(rows), suggestion)
    cause, texts = np.full(len(rows), CAUSES.index(error.cause)), np.array(error.describe(rows), object)
    return replace(flags, cause=cause, evidence=texts, finding=error.findings(rows))


def _flags(
    cells: Cells, values: Floats, forecast: Forecast, limits: Floats, extreme: Bools, suggestion: Floats
) -> Flags:
    """With the numbers as they would be written. The bounds leave the value out, unless it is expected."""
    traits, expected, (lower, upper) = cells.traits, forecast.expected, forecast.bounds(limits)
    lower = np.where(~traits.signed & (expected > 0), np.maximum(lower, 0), lower)
    halfway = values / 2 + expected / 2
    lower = np.where((lower <= values) & (values < expected), halfway, lower)
    upper = np.where((expected < values) & (values <= upper), halfway, upper)
    expected, step = np.where((rounded := traits.rounded(expected)) == values, expected, rounded), traits.step
    lower = np.where(step > 0, np.minimum(traits.rounded(np.ceil(lower / step) * step), expected), lower)
    upper = np.where(step > 0, np.maximum(traits.rounded(np.floor(upper / step) * step), expected), upper)
    turn = TURN * (traits.angle & (expected >= TURN))
    sign = np.where(~traits.angle & (cells.written == -values) & (values != 0), -1, 1)
    lower, upper = np.sort([sign * lower - turn, sign * upper - turn], axis=0)
    numbers = {
        "lower": lower,
        "upper": upper,
        "expected": sign * expected - turn,
        "suggestion": sign * suggestion,
    }
    return Flags.of(cells.rows.position, extreme, np.abs(forecast.residual(values)), None, **numbers)


def _suggestion(evidence: Evidence, kinds: Floats, probability: Floats) -> Floats:
    """The right value, where an identity gives it or one factor explains the digits that were written."""
    values, traits, forecast = evidence.values, evidence.cells.traits, evidence.explainer
    by_factor, step = _SAME_FACTOR @ kinds[:ZERO], traits.step
    factor = FACTORS[by_factor.argmax(axis=0)]
    original, (low, high) = _divided(traits, values, factor), forecast.bounds(forecast.densities.fences)
    likely = (by_factor.max(axis=0) > _SUGGESTED) & (low <= original) & (original <= high)
    pinned = 2 * forecast.scatter < np.maximum(0.6 * step, 1e-5 * np.abs(forecast.expected))
    pinned &= forecast.exact & (probability > _SUGGESTED)
    found = np.where(pinned, forecast.expected, np.where(likely, original, np.nan))
    found[(evidence.lead < CLEAR_LEAD) | traits.angle] = np.nan
    return traits.rounded(found) + 0.0


def _divided(traits: TraitArrays, values: Floats, factor: Floats) -> Floats:
    """The values as they were before a factor; NaN where their digits do not tell."""
    step = traits.step
    # A point that slipped left has cost digits, unless they were kept or the list has room for one value.
    kept = ~np.isclose(np.rint(values / step), values / step, rtol=1e-9, atol=0)
    whole = (np.abs(factor) >= 1) | kept | (traits.gap > 2 * step / factor)
    return np.where(
        (step == 0) | whole & reachable(values, factor, step), traits.rounded(values / factor), np.nan
    )
