"""The fit: model the sample, judge it, and model it again with the suspects set aside."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from farout.methods.auto import calibration, density, regression, relations, second_opinion
from farout.methods.auto.blame import Verdict, judge
from farout.methods.auto.calibration import Sample
from farout.methods.auto.company import Company
from farout.methods.auto.model import Column, Rows
from farout.stats.arrays import Floats

_MOST_ROUNDS = 5
_FEW_ROWS = 1000
"""A smaller table holds too few mistakes for a second round to learn from."""
_SMALL_GROUP = 20
_FEWEST_FOR_COMPANY = 60
_SEARCHED_ROWS = 12_000
_GOLDEN_RATIO = (5**0.5 - 1) / 2


def learn(
    columns: list[Column],
    rows: Rows,
    stats: Sequence[Mapping[str, Floats]],
    from_each_group: Callable[[], Rows],
    flagged: int,
) -> list[Column]:
    """`rows` are a sample of the table. `from_each_group` costs a pass over it, so it is called late.

    The first `flagged` columns will get flags. The others only tell what to expect of them.
    """
    sample = _sample(columns, rows, stats)
    columns = [calibration.with_echoes(j, column, sample) for j, column in enumerate(columns)]
    columns = [calibration.shapes(j, column, sample, None) for j, column in enumerate(columns)]
    columns, verdict = _converge(columns, sample, 2)
    plans = relations.plan(columns, rows, verdict.usable, sample.informative)
    if any(plans):
        witnesses = from_each_group() if len(columns[0].assessed) > 1 else None
        columns = [
            _relate(j, columns, sample, plan, verdict, witnesses) if plan else columns[j]
            for j, plan in enumerate(plans)
        ]
        columns, verdict = _converge(columns, sample, 1 if len(rows) < _FEW_ROWS else 2)
    columns = [calibration.with_heavy_tails(j, column, sample, verdict) for j, column in enumerate(columns)]
    columns[:flagged] = [_for_review(j, columns[j], sample, verdict) for j in range(flagged)]
    return columns


def _for_review(j: int, column: Column, sample: Sample, verdict: Verdict) -> Column:
    column = replace(column, company=_company(j, column, sample, verdict))
    thin = slice(None, None, 1 + len(sample.rows) // _SEARCHED_ROWS)
    return second_opinion.without_hiding_places(
        column, Rows(sample.rows.values[[j], thin], sample.rows.group[thin])
    )


def _company(j: int, column: Column, sample: Sample, verdict: Verdict) -> Company | None:
    values, findings = sample.rows.values[j], verdict.findings[j]
    present = sample.informative[j]
    if present.sum() < _FEWEST_FOR_COMPANY:
        return None
    at = np.flatnonzero(present)
    residuals = [
        *(
            sample.residuals(j, model, present & verdict.usable[model.predictors].all(axis=0))
            for model in column.models
        ),
        column.on_logs(column.forecast_alone(sample.rows, at)).residual(sample.dithered.values[j, at]),
    ]
    seen = [np.bincount(density.bin_of(z[~np.isnan(z)]), minlength=density.BINS) for z in residuals]
    doubted, repeats = np.unique(values[findings.at], return_counts=True)
    counts = np.unique(values[present], return_counts=True)[1]
    return Company(
        np.concatenate(seen, dtype=float),
        doubted[repeats > 1],
        repeats[repeats > 1].astype(float),
        tied=float((counts * (counts - 1)).sum() / present.sum() ** 2),
        negative=float(np.mean(values[present] < 0)),
        small=float(sample.small[j]),
    )


def _converge(columns: list[Column], sample: Sample, fewest: int) -> tuple[list[Column], Verdict]:
    """Where mistakes are many, they pass for a tail at first, and each round uncovers more."""
    for done in range(1, _MOST_ROUNDS + 1):
        columns, verdict = _refine(columns, sample)
        if done >= fewest and np.mean([column.rates.sum() for column in columns]) < calibration.FIRST_RATE:
            break
    return columns, verdict


def _sample(columns: Sequence[Column], rows: Rows, stats: Sequence[Mapping[str, Floats]]) -> Sample:
    informative = ~np.isnan(rows.values)
    for own, values, column, known in zip(informative, rows.values, columns, stats, strict=True):
        own &= column.assessed[rows.group] & ~np.isin(values, column.habits.apart)

        # The middle value of a small group is its own median, however widely the group is spread.
        trivial = (known["size"] < _SMALL_GROUP) & (known["low"] < known["high"]) & (len(known["n"]) > 1)
        own &= ~trivial[rows.group] | (values != known["middle"][rows.group])
    dither = (np.arange(len(rows)) * _GOLDEN_RATIO) % 1 - 0.5
    steps = [column.habits.step for column in columns]
    small = np.array([(3 / np.maximum(known["size"], 3))[rows.group].sum() for known in stats]) / max(
        len(rows), 1
    )
    common = np.array(
        [column.common.holds(rows.group, own) for column, own in zip(columns, rows.values, strict=True)]
    )
    return Sample(rows, informative, common, small, Rows(rows.values + np.outer(steps, dither), rows.group))


def _relate(
    j: int,
    columns: Sequence[Column],
    sample: Sample,
    plan: relations.Plan,
    verdict: Verdict,
    witnesses: Rows | None,
) -> Column:
    target, choices = plan
    models = []
    for terms in choices:
        needed = [j, *(k for k, _ in terms)]
        at = np.flatnonzero(sample.informative[j] & verdict.usable[needed].all(axis=0))
        if len(at) >= relations.FEWEST_ROWS:
            models.append(regression.fit(columns, sample.rows, at, terms, target))
    if not models:
        return columns[j]
    if witnesses:
        models = [regression.with_exceptions(model, j, witnesses, columns[j].habits) for model in models]
    column = replace(columns[j], models=[*models, columns[j].alone])
    return calibration.shapes(j, column, sample, verdict)


def _refine(columns: Sequence[Column], sample: Sample) -> tuple[list[Column], Verdict]:
    """One step of expectation-maximisation."""
    verdict = judge(columns, sample.rows)
    columns = calibration.rates(columns, sample, verdict)
    return [calibration.shapes(j, column, sample, verdict) for j, column in enumerate(columns)], verdict
