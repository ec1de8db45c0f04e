"""Find the cells that need a closer look, and which of them to blame where a row's relation is broken."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from farout.methods.auto.column.traits import Traits
from farout.methods.auto.decision.errors import Likelihoods
from farout.methods.auto.decision.forecast import Forecast
from farout.methods.auto.model import ColumnModel, Model
from farout.methods.auto.rows import Rows
from farout.stats.arrays import Bools, Floats, Ints
from farout.stats.placeholders import looks_like_placeholder

UNCONTESTED = 10.0
_CHUNK_ROWS, _CHUNK_CELLS = 1 << 15, 1 << 22
_SUSPECT = -2.0
"""The log odds of an error above which a cell is hidden from the predictors of its row."""
_ROUNDS, _IMPOSSIBLE = 3, 1e-3


@dataclass(frozen=True)
class Doubts:
    """The cells that some predictor finds unusual."""

    rows: Rows
    """The whole batch, with the blamed cells hidden."""
    cells: dict[int, Ints]
    """Per column, their ascending positions."""
    lead: dict[int, Floats]
    """For each: the log odds that it is wrong, and not the best other cell whose error would clear it."""
    far: Ints
    """Per row of the batch, how many cells are far out for their group."""
    broken: Ints
    """The same for cells that break their series."""

    def of(self, j: int) -> Rows:
        return self.rows.take(self.cells[j])


def find_doubts(model: Model, rows: Rows) -> Doubts:
    cells, far, broken = _screened(model, rows)
    hidden = np.zeros((len(model.columns), len(rows)), bool)
    doubts = Doubts(
        replace(rows, hidden=hidden),
        cells,
        {j: np.full(len(at), UNCONTESTED) for j, at in cells.items()},
        far,
        broken,
    )
    related = sorted(
        {k for j in model.used if model.columns[j].inputs for k in (j, *model.columns[j].inputs)} & set(cells)
    )
    for j in related:
        # Never predict from a placeholder: 9999 in every column would fit the regression.
        doubted = doubts.of(j)
        typed = looks_like_placeholder(doubted.written(j)) & model.columns[j].group.screen(doubted)[0]
        hidden[j, cells[j][typed]] = True
    undecided = {j: cells[j][~hidden[j, cells[j]]] for j in related}
    for _ in range(_ROUNDS):
        if undecided := {j: at for j, at in undecided.items() if len(at)}:
            undecided = _blame(model, doubts, undecided)
    return doubts


def likelihoods(column: ColumnModel, rows: Rows, forecast: Forecast | None = None) -> Likelihoods:
    """Of a column's cells in `rows`, by default under the sharpest predictor that does not abstain."""
    forecast = forecast or Forecast.of(column.predictors, rows)
    group = Forecast.of(column.predictors, rows, lambda predictor: predictor is column.group)
    return Likelihoods.of(column.traits, column.rates, rows.value(column.group.column), forecast, group)


def _screened(model: Model, rows: Rows) -> tuple[dict[int, Ints], Ints, Ints]:
    found: dict[int, list[Ints]] = {j: [np.empty(0, np.intp)] for j in model.used}
    counts = {signal: np.zeros(len(rows), np.int16) for signal in ("group", "series")}
    size = max(min(_CHUNK_ROWS, _CHUNK_CELLS // len(model.used)), 1 << 13)
    for start in range(0, len(rows), size):
        chunk = replace(rows, at=slice(start, start + size))
        for j, parts in found.items():
            column, values = model.columns[j], chunk.value(j)
            doubted, left = column.traits.is_foreign(values), dict[str, Ints]()
            for predictor in column.predictors:
                # A reserve looks only at the rows for which the predictors before it abstained.
                if (at := left.get(predictor.signal)) is None:
                    unusual, abstained = predictor.screen(chunk)
                    doubted |= unusual
                    left[predictor.signal] = np.flatnonzero(abstained)
                    if predictor.signal in counts:
                        counts[predictor.signal][chunk.at] += unusual
                elif len(at):
                    unusual, abstained = predictor.screen(chunk.take(at))
                    doubted[at[unusual]], left[predictor.signal] = True, at[abstained]
            at = np.flatnonzero(doubted)
            parts.append(at[~np.isnan(values[at])] + start)
    return {j: np.concatenate(parts) for j, parts in found.items()}, counts["group"], counts["series"]


def _blame(model: Model, doubts: Doubts, undecided: dict[int, Ints]) -> dict[int, Ints]:
    """Hide each suspect that explains its row better than any other, and return those that lost.

    That cell j is wrong and not k has the density error(j | row) * density(k | row without j). Under an
    identity, k's value and the one that it implies for j are the same event, so each gives an estimate.
    """
    suspects = {j: _suspects(model.columns[j], doubts.rows.take(at)) for j, at in undecided.items()}
    column = np.concatenate([np.full(len(found[0]), j) for j, found in suspects.items()])
    position, log_error, implied = (np.concatenate(parts) for parts in zip(*suspects.values(), strict=True))
    cell, rival, mirror = _rivals(model, column, position)
    (written, corrected, size), cleared = np.zeros((3, len(cell))), np.zeros(len(cell), bool)
    for j in np.unique(column[cell]).tolist():
        pair, traits = np.flatnonzero(column[cell] == j), model.columns[j].traits
        rows = replace(doubts.rows, at=position[cell[pair]], without=column[rival[pair]])
        forecast, values = Forecast.of(model.columns[j].predictors, rows), rows.value(j)
        alone = likelihoods(model.columns[j], rows, forecast)
        written[pair] = _log_density(traits, values, alone.right + alone.error)
        cleared[pair], size[pair] = ~(alone.log_odds > 0), np.log(np.abs(values) + traits.grain)
        if not np.isnan(wanted := implied[cell[pair]]).all():
            other = Forecast.of(model.columns[j].predictors, rows.having(j, wanted))
            plain = other.density(wanted) * np.where(traits.is_foreign(wanted), _IMPOSSIBLE, 1)
            corrected[pair] = _log_density(traits, wanted, plain)
    lead = written[mirror] - written
    exact = ~np.isnan(implied[cell] + implied[rival])
    # Where nothing else decides, the longest number is the likeliest to be mistyped.
    by_identity = (lead + corrected - corrected[mirror]) / 2 + np.clip(size - size[mirror], -0.7, 0.7)
    lead = np.where(exact, by_identity, lead) + log_error[cell] - log_error[rival]
    lead = np.nan_to_num(lead) + 1e-9 * (column[cell] - column[rival])
    least, least_cleared = np.full((2, len(column)), UNCONTESTED)
    np.minimum.at(least, cell, lead)
    np.minimum.at(least_cleared, cell[cleared], lead[cleared])
    best = np.full(len(doubts.rows), -np.inf)
    np.maximum.at(best, position[cell], least[cell])
    blamed = (least >= 0) | (least == best[position])
    assert doubts.rows.hidden is not None
    doubts.rows.hidden[column[blamed], position[blamed]] = True
    for j in suspects:
        won = blamed & (column == j)
        doubts.lead[j][np.searchsorted(doubts.cells[j], position[won])] = least_cleared[won]
    return {j: position[~blamed & (column == j)] for j in suspects}


def _suspects(column: ColumnModel, rows: Rows) -> tuple[Ints, Floats, Floats]:
    """The cells that look wrong to the sharpest predictor or to their row.

    Each comes with its log density as an error, and with the value that an identity implies, or NaN.
    """
    sharpest = Forecast.of(column.predictors, rows)
    found = likelihoods(column, rows, sharpest)
    odds, error = found.log_odds, found.error
    if column.inputs and not all(predictor.inputs for predictor, _ in sharpest.parts()):
        by_row = likelihoods(column, rows, Forecast.of(column.predictors, rows, lambda p: bool(p.inputs)))
        odds, error = np.fmax(odds, by_row.log_odds), np.where(by_row.log_odds > odds, by_row.error, error)
    suspect: Bools = odds > _SUSPECT
    implied = np.where(sharpest.exact, sharpest.expected, np.nan)
    return rows.position[suspect], np.log(error[suspect]), implied[suspect]


def _log_density(traits: Traits, values: Floats, density: Floats) -> Floats:
    """The log of a forecast's `density`, filled in for a zero that is a state, and for a tiny group."""
    zero = np.abs(values) < traits.grain / 2
    if traits.zero_state:
        density = np.where(zero, traits.zero_share / traits.grain, density * (1.01 - traits.zero_share))
    unknown = 0.3 / (np.abs(values) + traits.typical)
    return np.log(np.where(np.isnan(density), unknown, density) + _IMPOSSIBLE**2 * unknown)


def _rivals(model: Model, column: Ints, position: Ints) -> tuple[Ints, Ints, Ints]:
    """Each ordered pair of suspects in one row of which one predicts the other, and its mirror's number."""
    count = len(model.columns)
    key = position * count + column
    order = np.argsort(key)
    cells, rivals = [np.empty(0, np.intp)], [np.empty(0, np.intp)]
    for j in np.unique(column).tolist():
        mine = np.flatnonzero(column == j)
        for k in model.columns[j].inputs:
            if k > j or j not in model.columns[k].inputs:
                wanted = position[mine] * count + k
                at = order.take(np.searchsorted(key, wanted, sorter=order), mode="clip")
                cells.append(mine[key[at] == wanted])
                rivals.append(at[key[at] == wanted])
    first, second = np.concatenate(cells), np.concatenate(rivals)
    return np.append(first, second), np.append(second, first), np.roll(np.arange(2 * len(first)), len(first))
