"""Which cells of a row are wrong. One wrong cell makes its neighbours look wrong too, so they compete."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from farout.methods.auto import mistakes
from farout.methods.auto.model import Column, Forecast, Rows
from farout.stats.arrays import Bools, Floats, Ints

_ROUNDS = 4
_RIVAL_ODDS = 0.2
_FAINT_ECHO = 0.1
_TINY = 1e-300


@dataclass(frozen=True)
class Findings:
    """The cells of one column that got a second look."""

    at: Ints
    forecast: Forecast
    kinds: Floats
    """By kind of mistake and cell: its chance, given that the cell is wrong."""
    odds: Floats
    """That the cell is wrong."""
    clarity: Floats
    """The chance that it is this cell, not a neighbour."""

    @property
    def chance(self) -> Floats:
        return self.odds / (1 + self.odds)

    def take(self, chosen: Bools) -> Findings:
        forecast = self.forecast.take(chosen)
        return Findings(
            self.at[chosen], forecast, self.kinds[:, chosen], self.odds[chosen], self.clarity[chosen]
        )


@dataclass(frozen=True)
class Verdict:
    findings: list[Findings]
    far: list[Ints]
    """Per column, the cells that are far out for their group."""
    usable: Bools
    """By column and row: the cells that hold a value, and are not thought wrong."""


def judge(columns: Sequence[Column], rows: Rows) -> Verdict:
    usable = ~np.isnan(rows.values)
    far = [_far(j, column, rows) for j, column in enumerate(columns)]
    for j, at in enumerate(far):
        # A row of placeholders agrees with itself, and must not pass for a large order.
        usable[j, at[mistakes.is_placeholder(columns[j], rows.values[j, at])]] = False
    found: list[list[Findings]] = [[] for _ in columns]
    settled = np.zeros(usable.shape, bool)
    active = np.arange(len(rows))
    informers = {k for column in columns for model in column.models for k in model.predictors}
    for remaining in reversed(range(_ROUNDS)):
        suspects = [
            _weigh(j, column, rows, _screen(j, column, rows, active, usable, settled), usable)
            for j, column in enumerate(columns)
        ]
        margins = _contest(columns, rows, suspects, usable)
        again = np.zeros(len(rows), bool)
        blamed = [
            (s.odds > column.doubtful) & (margin >= 0)
            for column, (s, _), margin in zip(columns, suspects, margins, strict=True)
        ]
        for j, (suspect, _) in enumerate(suspects):
            at = suspect.at[blamed[j]]
            if remaining and j in informers:
                again[at[usable[j, at]]] = True
            usable[j, at], settled[j, at] = False, True
        for j, (s, _) in enumerate(suspects):
            keep = blamed[j] | (~again[s.at] & (margins[j] >= 0))
            found[j].append(replace(s, clarity=1 / (1 + np.exp(-margins[j]))).take(keep))
        active = np.flatnonzero(again)
        if not len(active):
            break
    # A cell that was blamed early was judged by neighbours that may have turned out wrong too.
    several = settled.sum(axis=0, dtype=np.uint16) > 1
    for j, column in enumerate(columns if len(columns) > 1 else []):
        early = [several[part.at] & settled[j, part.at] for part in found[j][:-1]]
        if any(own.any() for own in early):
            at = np.sort(np.concatenate([part.at[own] for part, own in zip(found[j], early, strict=False)]))
            found[j][:-1] = [part.take(~own) for part, own in zip(found[j], early, strict=False)]
            found[j].append(_weigh(j, column, rows, at, usable)[0])
    return Verdict([_merge(parts) for parts in found], far, usable)


def _far(j: int, column: Column, rows: Rows) -> Ints:
    centre, spread = column.alone.predict(rows)
    z = (rows.scaled(j, column.alone.knee) - centre) / spread
    at = np.flatnonzero((z < column.far[0]) | (z > column.far[1]))
    far: Ints = at[_open_to_doubt(j, column, rows, at, column.forecast_alone(rows, at))]
    return far


def _screen(j: int, column: Column, rows: Rows, active: Ints, usable: Bools, settled: Bools) -> Ints:
    """The cells whose residual is unusual. This is all the work that most cells cause."""
    best = column.models[0]
    among = slice(None) if len(active) == len(rows) else active
    centre, spread = best.predict(rows, among)
    z = (rows.scaled(j, best.knee)[among] - centre) / spread
    unusual = ~((z >= best.usual[0]) & (z <= best.usual[1]))
    for k in best.predictors:
        unusual |= ~usable[k, among]
    at: Ints = active[unusual & ~settled[j, among]]
    present: Ints = at[~np.isnan(rows.values[j, at])]
    return present


def _open_to_doubt(j: int, column: Column, rows: Rows, at: Ints, forecast: Forecast) -> Bools:
    values, group = rows.values[j, at], rows.group[at]
    doubt: Bools = column.assessed[group] & (np.abs(values - forecast.expected) > 1.5 * column.habits.step)
    if column.habits.zero_heavy:
        doubt &= values != 0
    if column.habits.down_to_zero and column.alone.knee >= column.habits.typical:
        small = ~column.is_related(forecast) & (values > 0) & (values < column.medians[group])
        doubt &= ~small | (column.echoed(values, group) > _FAINT_ECHO)
    if len(column.habits.staples):
        doubt &= ~(column.is_modest(values, forecast) & np.isin(values, column.habits.staples))
    common = np.flatnonzero(column.common.holds(group, values))
    if len(common):
        usual_zero = (values[common] == 0) & column.habits.zero_usual
        doubt[common] &= mistakes.is_placeholder(column, values[common]) & ~usual_zero
    return doubt


def _weigh(j: int, column: Column, rows: Rows, at: Ints, usable: Bools) -> tuple[Findings, Floats]:
    """The odds against each cell if its neighbours are right, and the density of its value as a mistake."""
    forecast = column.forecast(rows, at, column.choose(rows, usable, at))
    z = forecast.residual(rows.values[j, at])
    low, high = np.array([model.usual for model in column.models])[forecast.model].T
    keep = ((z < low) | (z > high)) & _open_to_doubt(j, column, rows, at, forecast)
    at, forecast = at[keep], forecast.take(keep)
    if not len(at):
        nothing = np.empty(0)
        return Findings(at, forecast, np.empty((len(mistakes.KINDS), 0)), nothing, nothing), nothing
    kinds = mistakes.wrongness(column, rows, at, rows.values[j, at], forecast)
    right = mistakes.rightness(column, rows.values[j, at], forecast)
    # Row by row, since `sum` adds in another order when there is a single cell.
    wrong = sum(kinds, np.full(len(at), _TINY))
    # A forecast that overflows is no evidence either way.
    odds = np.nan_to_num(np.minimum(wrong / (right + _TINY), 1e100))
    return Findings(at, forecast, np.nan_to_num(kinds / wrong), odds, np.ones(len(at))), wrong


def _contest(
    columns: Sequence[Column], rows: Rows, suspects: Sequence[tuple[Findings, Floats]], usable: Bools
) -> list[Floats]:
    """Per suspect, the log odds that it is wrong rather than its strongest rival in the row.

    For cells a and b in a row with the rest r, P(a is wrong) / P(b is wrong) is
    mistake(a | b, r) right(b | r) / (mistake(b | a, r) right(a | r)).
    """
    margins = [np.full(len(s.at), np.inf) for s, _ in suspects]
    rivals = [np.flatnonzero(s.odds > _RIVAL_ODDS) for s, _ in suspects]
    pairs = {
        (min(j, k), max(j, k))
        for j, column in enumerate(columns)
        for model in column.models
        for k in model.predictors
        if len(rivals[j]) and len(rivals[k])
    }

    def guilt(j: int, cells: Ints, rival: int) -> Floats:
        column, at = columns[j], suspects[j][0].at[cells]
        forecast = column.forecast(rows, at, column.choose(rows, usable, at, np.full(len(at), rival)))
        right = mistakes.rightness(column, rows.values[j, at], forecast)
        return np.log(suspects[j][1][cells]) - np.log(right + _TINY)

    for j, k in sorted(pairs):
        at, of_j, of_k = np.intersect1d(
            suspects[j][0].at[rivals[j]], suspects[k][0].at[rivals[k]], True, return_indices=True
        )
        # A cell that is already set aside has misled no neighbour.
        both = usable[j, at] & usable[k, at]
        if both.any():
            of_j, of_k = rivals[j][of_j[both]], rivals[k][of_k[both]]
            lead = guilt(j, of_j, k) - guilt(k, of_k, j) + 1e-9
            margins[j][of_j] = np.minimum(margins[j][of_j], lead)
            margins[k][of_k] = np.minimum(margins[k][of_k], -lead)
    return _with_a_winner(columns, [s for s, _ in suspects], margins, len(rows))


def _with_a_winner(
    columns: Sequence[Column], suspects: Sequence[Findings], margins: list[Floats], count: int
) -> list[Floats]:
    """Margins in which every row with a likely mistake has one: contests can go round in a circle."""
    best = np.full(count, -np.inf)
    doubted = [s.odds > column.doubtful for column, s in zip(columns, suspects, strict=True)]
    for s, margin, own in zip(suspects, margins, doubted, strict=True):
        best[s.at] = np.maximum(best[s.at], np.where(own, margin, -np.inf))
    return [
        np.where(own & (margin == best[s.at]), np.maximum(margin, 0), margin)
        for s, margin, own in zip(suspects, margins, doubted, strict=True)
    ]


def _merge(parts: Sequence[Findings]) -> Findings:
    if len(parts) == 1:
        return parts[0]
    order = np.argsort(np.concatenate([part.at for part in parts]))

    def joined(owners: Sequence[object], names: Iterable[str]) -> dict[str, Any]:
        return {n: np.concatenate([getattr(o, n) for o in owners], axis=-1)[..., order] for n in names}

    forecast = Forecast(**joined([part.forecast for part in parts], (f.name for f in fields(Forecast))))
    return Findings(forecast=forecast, **joined(parts, ("at", "kinds", "odds", "clarity")))
