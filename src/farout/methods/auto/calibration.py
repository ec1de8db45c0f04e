"""The shape of each model's residuals, and the rates of mistakes, as a judged sample shows them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from farout.methods.auto import density, mistakes
from farout.methods.auto.blame import Findings, Verdict
from farout.methods.auto.echo import Echo
from farout.methods.auto.model import Column, Forecast, Model, Rows
from farout.methods.auto.tails import Outlook
from farout.stats.arrays import Bools, Floats
from farout.stats.placeholders import looks_like_placeholder

FIRST_RATE = 0.01
_FIRST_RATE_CELLS = 100
_LOWEST_RATE = 0.002
_HIGHEST_RATES = np.where(np.arange(len(mistakes.KINDS)) >= mistakes.SHIFT, 0.005, 0.03)
_PRIOR_MISTAKES = 10
"""The weight, in mistakes, of the general shares against a table's, and of a table's against a column's."""
_CLEAR_SHARE = 1e-3
_FEW_SMALL = 0.15
_DOMINANT = 0.4
_PERSISTENCE = 0.9
"""How fast a column's tail must fall, relative to its shoulder. A relation's residuals need not."""
_OF_RELATION = Outlook(0.15)
_COMPARED_VALUES = 3000
_FITTED_ADVANTAGE, _NEAR_ENOUGH = 4, 0.005
"""In log-likelihood: what a density gains from being fitted, and a negligible loss per value."""
_PLAINNESS = np.where(mistakes.MILD, 0.25, 1)[: mistakes.ZERO, None]
_KNOWN_SHIFTS = np.log(np.unique(mistakes.FACTORS[mistakes.FACTORS > 0]))


@dataclass(frozen=True)
class Sample:
    rows: Rows
    informative: Bools
    """By column and row: the cells whose residual says something about the rest."""
    common: Bools
    small: Floats
    """Per column: near 1 if its groups are tiny, and near 0 if they are large."""
    dithered: Rows
    """Rounded values spread evenly over the interval that they stand for."""

    def residuals(self, j: int, model: Model, chosen: Bools) -> Floats:
        centre, spread = model.predict(self.rows)
        z: Floats = ((self.dithered.scaled(j, model.knee) - centre) / spread)[chosen]
        return z


def with_echoes(j: int, column: Column, sample: Sample) -> Column:
    """A flat fare would pass for a narrow echo, and any repeated value for that of a dominant one."""
    if column.habits.mode > _DOMINANT:
        return column
    chosen = sample.informative[j] & ~sample.common[j]
    values, group = sample.dithered.values[j, chosen], sample.rows.group[chosen]
    return replace(
        column,
        by_factor=Echo.of(column.log_ratios(values, group), _KNOWN_SHIFTS),
        by_offset=Echo.of(values - column.medians[group], np.empty(0)),
    )


def shapes(j: int, column: Column, sample: Sample, verdict: Verdict | None) -> Column:
    """The column with each model's residuals as the values thought right have them."""
    evidence = density.Evidence.none(len(sample.rows))._replace(certain=sample.common[j])
    eligible = sample.informative[j].copy()
    if verdict:
        findings = verdict.findings[j]
        evidence.trust[findings.at] = 1 / (1 + findings.odds)
        evidence.slip[findings.at] = _slipped(j, column, sample.rows, findings)
        # However many there are, placeholders form no population.
        placeholder = findings.kinds[mistakes.ZERO : mistakes.STRAY].sum(axis=0) * findings.chance
        eligible[findings.at[placeholder > 0.9]] = False
    models, far = [], column.far
    # The noisy spreads of small groups make for heavy tails.
    persistence = _PERSISTENCE * (1 - sample.small[j])
    for model in column.models:
        chosen = eligible & verdict.usable[model.predictors].all(axis=0) if verdict else eligible
        chosen = chosen & ~np.isnan(model.offset)[sample.rows.group]
        z = sample.residuals(j, model, chosen)
        own = evidence.take(chosen)
        logged = not model.terms and model.knee < column.habits.linear_knee and sample.small[j] < _FEW_SMALL
        falling = 0 if model.terms else persistence
        if len(column.models) == 1:
            far = density.attached(z)
        # A verdict says nothing of a new relation, nor of a group's own tail once relations do the judging.
        if verdict and (model.mass is not density.PRIOR if model.terms else len(column.models) == 1):
            judged = density.Judged(model.mass, column.rates.sum(), _outlooks(j, model, sample), logged)
            mass = density.refine(z, own, judged, falling)
        else:
            if len(column.models) == 1:
                own.trust[(z < far[0]) | (z > far[1])] = 0
            mass = density.estimate(z, own, falling, logged)
        models.append(_with_shape(model, mass, column))
    if len(models) == 1:
        low, high = density.limits(models[0].mass, density.FAR_SHARE)
        far = max(min(low, -4), far[0]), min(max(high, 4), far[1])
    table = column.table
    if len(column.assessed) > 1 and not verdict:
        table = replace(
            table, mass=density.estimate(sample.residuals(j, table, eligible), evidence.take(eligible))
        )
    return replace(column, models=models, table=table, far=far)


def _slipped(j: int, column: Column, rows: Rows, findings: Findings) -> Floats:
    """The chance that one plain fault explains each cell. A mild factor may as well be a premium tier."""
    values, group = rows.values[j, findings.at], rows.group[findings.at]
    plain = np.abs(column.log_ratios(values, group)) > np.log(mistakes.MILD_FACTOR)
    known = (findings.kinds[: mistakes.ZERO] * _PLAINNESS).sum(axis=0)
    chance: Floats = np.maximum(known, column.echoed(values, group) * plain)
    return chance


def _outlooks(j: int, model: Model, sample: Sample) -> tuple[Outlook, Outlook]:
    """Tails are expected to be exponential in the column's own units, and heavier in small groups."""
    if model.terms or not len(sample.rows):
        return _OF_RELATION, _OF_RELATION
    group = sample.rows.group[:: 1 + len(sample.rows) // 200]
    logarithmic = model.spread[group] * np.abs(np.tanh(model.offset[group]))
    shape = sample.small[j] / 2
    return Outlook(shape), Outlook(shape, np.sort(logarithmic)[len(group) // 2])


def with_heavy_tails(j: int, column: Column, sample: Sample, verdict: Verdict) -> Column:
    """The column with the chance that it is symmetric and heavy-tailed, whatever scale was chosen for it.

    A sample seldom shows how far such tails reach, and on a logarithmic scale the lower one looks endless.
    """
    at = np.flatnonzero(sample.informative[j])
    at = at[:: 1 + len(at) // _COMPARED_VALUES]
    if len(column.models) > 1 or column.alone.mass is density.PRIOR or not len(at):
        return column
    values, forecast = sample.dithered.values[j, at], column.forecast_alone(sample.rows, at)
    findings, wrong = verdict.findings[j], np.full(len(sample.rows), 1e-300)
    wrong[findings.at] += findings.odds * mistakes.rightness(
        column, sample.rows.values[j, findings.at], findings.forecast
    )
    fitted = forecast.likelihood(values, column.models)
    lead = np.log((forecast.heavy_tailed(values) + wrong[at]) / (fitted + wrong[at])).sum()
    lead += _FITTED_ADVANTAGE + _NEAR_ENOUGH * len(at)
    return replace(column, heavy=float(np.nan_to_num(1 / (1 + np.exp(-lead)))))


def _with_shape(model: Model, mass: Floats, column: Column) -> Model:
    # Mistakes can outnumber right values only in a tail that is not much heavier than their rate.
    low, high = density.limits(mass, float(np.clip(2 * column.rates.sum(), 0.003, 0.05)))
    return replace(
        model, mass=mass, usual=(min(low, -1.5), max(high, 1.5)), rare=density.limits(mass, _CLEAR_SHARE)
    )


def rates(columns: Sequence[Column], sample: Sample, verdict: Verdict) -> list[Column]:
    """The columns with the rate of each kind of mistake, and the placeholders that the table uses.

    Only unmistakable cases count, scaled up for those that hide. Otherwise a long tail would be taken for
    mistakes, which would then be expected all the more.
    """
    rows = sample.rows
    found, exposure = np.empty((2, len(columns), len(mistakes.KINDS)))
    repeated = []
    for j, (column, findings) in enumerate(zip(columns, verdict.findings, strict=True)):
        values = rows.values[j, findings.at]
        clear = mistakes.unmistakable(column, values, findings.forecast, mistakes.MILD)
        found[j] = (findings.kinds * findings.chance * clear).sum(axis=1)
        whole = np.flatnonzero(
            sample.informative[j] & verdict.usable[[j, *column.models[0].predictors]].all(axis=0)
        )
        seen = mistakes.visible(column, rows, j, whole[:: 1 + len(whole) // 100]) if len(whole) else 0
        exposure[j] = seen * np.count_nonzero(~np.isnan(rows.values[j]))
        repeated.append(_placeholders(j, column, rows, findings))
    cells = exposure.sum(axis=0)
    seen_cells = (cells * mistakes.SHARES).sum()
    rate = max(
        (found.sum() + FIRST_RATE * _FIRST_RATE_CELLS) / (seen_cells + _FIRST_RATE_CELLS), _LOWEST_RATE
    )
    weight = _PRIOR_MISTAKES / rate
    table = (found.sum(axis=0) + _PRIOR_MISTAKES * mistakes.SHARES) / (cells + weight)
    own = (found + 2 * weight * table) / (exposure + 2 * weight)
    own = np.clip(own, _LOWEST_RATE * mistakes.SHARES / 2, _HIGHEST_RATES)
    shared = np.concatenate(repeated)
    shared = shared[looks_like_placeholder(shared)]
    return [
        replace(column, rates=own[j], placeholders=np.union1d(shared, repeated[j]))
        for j, column in enumerate(columns)
    ]


def _placeholders(j: int, column: Column, rows: Rows, findings: Findings) -> Floats:
    """Far values that keep coming back, and are not the same ordinary value with the same slip."""
    wrong = findings.odds > 1
    at, slipped = findings.at[wrong], findings.kinds[: mistakes.ZERO, wrong].sum(axis=0) >= 0.5
    values = rows.values[j, at]
    # Slips that keep their digits cannot repeat more often than the values that they came from.
    _, same, repeats = np.unique(values, return_inverse=True, return_counts=True)
    stuck = (np.abs(values) > column.habits.typical) & (
        repeats[same] * column.rarity > 2 * column.habits.mode
    )
    z = Forecast.by(column.alone, rows, at).residual(values)
    z *= np.where(stuck, 1, np.where(looks_like_placeholder(values), 1, 0.5) * ~slipped)
    distinct, count = np.unique(values[(z < column.far[0]) | (z > column.far[1])], return_counts=True)
    return distinct[count >= max(3, 0.07 * count.sum())]
