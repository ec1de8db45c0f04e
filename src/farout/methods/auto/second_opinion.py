"""A second opinion on each doubted cell, from experience with hundreds of real tables.

The model's tails are smooth, and real ones are not: they hold rare list prices, small populations and long
shoulders. Small neural networks, trained by `training.train`, tell those from mistakes by the company
that a cell keeps.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from farout.methods.auto import density, mistakes, networks
from farout.methods.auto.blame import Findings, judge
from farout.methods.auto.cues import cues
from farout.methods.auto.model import Column, Rows
from farout.stats.arrays import Bools, Floats
from farout.stats.placeholders import looks_like_placeholder

DOUBTFUL, DOUBTFUL_IN_RELATION = 0.4, 0.75
"""The odds from which a cell is flagged. A flag raises the expected F1 if its chance is over half that F1,
which is higher where the rest of a row predicts the cell."""
_BROKEN, _BROKEN_ODDS = 4, 2
"""The residual and the odds from which a relation counts as broken."""
_SEARCHED_SHARE, _NEAREST = 0.07, 1.5
_FEWEST_HIDDEN = 3
_LIST_REACH, _LIST_RATIO = 5, 3
_CLEAR_ODDS, _GROSS, _FEW_NEIGHBOURS, _FEW_TWINS = 20, 5, 10, 4


def asked(j: int, column: Column, rows: Rows, findings: Findings) -> Bools:
    """The cells that get one: not codes, impossible signs, broken relations, or clear and plain cases.

    Real tables have mistakes of their own, which would teach that those are right.
    """
    values, forecast, odds = rows.values[j, findings.at], findings.forecast, findings.odds
    if not column.company:
        return np.zeros(len(values), bool)
    z, foreign = forecast.residual(values), mistakes.foreign(column, values)
    coded = mistakes.is_placeholder(column, values) & (np.abs(values) > 1)
    wrong_sign = foreign & (values < 0) & (odds > column.doubtful)
    broken = column.is_related(forecast) & (odds > _BROKEN_ODDS) & (np.abs(z) > _BROKEN)
    alone = column.company.neighbours(forecast.model, z) <= _FEW_NEIGHBOURS
    chosen: Bools = ~(coded | wrong_sign | broken | (odds > _CLEAR_ODDS) & (foreign | alone))
    return chosen


def review(j: int, column: Column, rows: Rows, findings: Findings) -> tuple[Bools, Floats]:
    """Whether to flag each cell, and the chance that it is wrong: the higher of the two opinions."""
    wrong, chance = findings.odds > column.doubtful, findings.chance
    chosen = asked(j, column, rows, findings)
    if column.company and chosen.any():
        own = findings.take(chosen)
        values = rows.values[j, own.at]
        odds = np.exp(networks.log_odds(cues(j, column, column.company, rows, own)))
        repeats = column.company.twins(values) > _FEW_TWINS
        # Few of the tables that it learnt from have tails like Student's t, or a large pack size or flat
        # price. There it may clear a cell, but not accuse one.
        plausible = column.in_heavy_tail(values, own.forecast, density.FAR_SHARE)
        plausible |= repeats & (values > own.forecast.expected)
        doubtful = np.where(column.is_related(own.forecast), DOUBTFUL_IN_RELATION, DOUBTFUL)
        wrong[chosen] = (odds > doubtful) & (wrong[chosen] | ~plausible) | _is_gross(values, own) & ~repeats
        chance[chosen] = np.maximum(own.chance, odds / (1 + odds))
    return wrong & ~_is_list_price(column, rows.values[j, findings.at], findings), chance


def _is_gross(values: Floats, findings: Findings) -> Bools:
    """A clear case that is off by a large factor. Many of them, widely scattered, are still no population."""
    ratio, z = np.abs(values / findings.forecast.expected), findings.forecast.residual(values)
    large = (ratio > mistakes.MILD_FACTOR) | (ratio < 1 / mistakes.MILD_FACTOR)
    gross: Bools = large & (np.abs(z) > _GROSS) & (findings.odds > _CLEAR_ODDS)
    return gross


def _is_list_price(column: Column, values: Floats, findings: Findings) -> Bools:
    """Where values come from a list, so does one that repeats a little above the rest and is no slip."""
    if not column.company or not len(column.habits.digits.listed) or len(column.models) > 1:
        return np.zeros(len(values), bool)
    z = findings.forecast.residual(values)
    slipped = sum(findings.kinds[: mistakes.ZERO], np.zeros(len(values))) > 0.5
    near = (z > 0) & (z < _LIST_REACH) & (values < _LIST_RATIO * findings.forecast.expected)
    repeats = column.company.twins(values) > _FEW_NEIGHBOURS
    listed: Bools = near & repeats & ~slipped & ~looks_like_placeholder(values)
    return listed


def searched(column: Column) -> Column:
    """The column with a second look for all of its outer values, if it is judged alone."""
    if not column.company or len(column.models) > 1:
        return column
    (low, high), usual = column.company.limits(_SEARCHED_SHARE), column.alone.usual
    return _with_usual(column, min(max(low, usual[0]), -_NEAREST), max(min(high, usual[1]), _NEAREST))


def without_hiding_places(column: Column, rows: Rows) -> Column:
    """The column with its usual range cut back where mistakes of one kind have passed for its tail.

    `rows` hold this column only.
    """
    wide = searched(column)
    if wide is column:
        return column
    (findings,) = judge([wide], rows).findings
    z = findings.forecast.residual(rows.values[0, findings.at])[review(0, wide, rows, findings)[0]]
    limits = []
    for side, limit in zip((-1, 1), column.alone.usual, strict=True):
        hidden = side * z[(side * z > 0) & (side * z <= side * limit)]
        limits.append(side * max(0.99 * hidden.min(), _NEAREST) if len(hidden) >= _FEWEST_HIDDEN else limit)
    return _with_usual(column, *limits)


def _with_usual(column: Column, low: float, high: float) -> Column:
    return replace(column, models=[replace(column.alone, usual=(low, high))])
