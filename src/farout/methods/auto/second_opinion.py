"""A second opinion on each doubted cell, from experience with hundreds of real tables.

The model's tails are smooth, and real ones are not: they hold rare list prices, small populations and long
shoulders. A small neural network, trained by `benchmarks.training`, tells those from mistakes by the company
that a cell keeps.
"""

from __future__ import annotations

import json
from dataclasses import replace
from functools import cache
from importlib.resources import files

import numpy as np

from farout.methods.auto import density, mistakes
from farout.methods.auto.blame import Findings, judge
from farout.methods.auto.cues import cues
from farout.methods.auto.model import Column, Rows
from farout.stats.arrays import Bools, Floats

WEIGHTS = files(__package__) / "second_opinion.json"
ONE = 4096
"""The weights are whole multiples of one in this many."""
DOUBTFUL = 0.4
"""The odds from which a cell is flagged. A flag raises the expected F1 if its chance is over half that F1."""
_ACCUSING = 0.7
"""The same, against the first opinion. They are higher, since a crowd's cells are right or wrong together."""
_BROKEN_RELATION = 2
_SEARCHED_SHARE, _NEAREST = 0.07, 1.5
_FEWEST_HIDDEN = 3
_CLEAR_ODDS, _FEW_NEIGHBOURS, _FEW_TWINS = 20, 10, 4


def asked(j: int, column: Column, rows: Rows, findings: Findings) -> Bools:
    """The cells that get one: not codes such as 9999, impossible signs, broken relations or lone clear cases.

    Real tables have mistakes of their own, which would teach that those are right.
    """
    values, forecast = rows.values[j, findings.at], findings.forecast
    if not column.company:
        return np.zeros(len(values), bool)
    coded = mistakes.is_placeholder(column, values) & (np.abs(values) > 1)
    impossible = mistakes.foreign(column, values) & (values < 0) & (findings.odds > column.doubtful)
    alone = column.company.neighbours(forecast.model, forecast.residual(values)) <= _FEW_NEIGHBOURS
    broken = (forecast.model < len(column.models) - 1) & (findings.odds > _BROKEN_RELATION)
    chosen: Bools = ~(coded | impossible | broken | alone & (findings.odds > _CLEAR_ODDS))
    return chosen


def review(j: int, column: Column, rows: Rows, findings: Findings) -> tuple[Bools, Floats]:
    """Whether to flag each cell, and the chance that it is wrong: the higher of the two opinions."""
    wrong, chance = findings.odds > column.doubtful, findings.chance
    chosen = asked(j, column, rows, findings)
    if column.company and chosen.any():
        own = findings.take(chosen)
        odds, values = np.exp(log_odds(cues(j, column, column.company, rows, own))), rows.values[j, own.at]
        # Few of the tables that it learnt from have tails like Student's t, or a large pack size or flat
        # price. There it may clear a cell, but not accuse one.
        plausible = column.in_heavy_tail(values, own.forecast, density.FAR_SHARE)
        plausible |= (column.company.twins(values) > _FEW_TWINS) & (values > own.forecast.expected)
        wrong[chosen] = np.where(wrong[chosen], odds > DOUBTFUL, (odds > _ACCUSING) & ~plausible)
        chance[chosen] = np.maximum(own.chance, odds / (1 + odds))
    return wrong, chance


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


def log_odds(signals: Floats) -> Floats:
    """In fixed point: sums of whole numbers are exact, so the size of a batch cannot change them."""
    for layer in _layers():
        total = (layer[:, :-1] @ np.rint(signals * ONE) / ONE + layer[:, -1:]) / ONE
        signals = np.maximum(total, 0)
    found: Floats = np.minimum(total[0], 200)
    return found


@cache
def _layers() -> list[Floats]:
    return [np.array(layer, float) for layer in json.loads(WEIGHTS.read_bytes())]
