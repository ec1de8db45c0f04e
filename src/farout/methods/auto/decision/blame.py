"""Find the cells that need a closer look, and which of them to blame where a row's relation is broken."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from farout.methods.auto.decision.cells import Cells
from farout.methods.auto.decision.errors import Likelihoods
from farout.methods.auto.decision.forecast import Forecast
from farout.methods.auto.model import Model
from farout.methods.auto.rows import Rows
from farout.stats.arrays import Bools, Floats, Ints, spans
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
    cells: Cells
    lead: Floats
    """For each: the log odds that it is wrong, and not the best other cell whose error would clear it."""
    far: Ints
    """Per row of the batch, how many cells are far out for their group."""
    broken: Ints
    """The same for cells that break their series."""


def find_doubts(model: Model, rows: Rows) -> Doubts:
    found, far, broken = _screened(model, rows)
    hidden = np.zeros((len(model.columns), len(rows)), bool)
    rows, column = replace(rows, hidden=hidden), np.repeat(list(found), list(map(len, found.values())))
    position = np.concatenate(list(found.values()))
    cells = Cells(model, replace(rows, at=position), column)
    doubts, linked = (
        Doubts(rows, cells, np.full(len(cells), UNCONTESTED), far, broken),
        np.isin(column, model.links),
    )
    # Never predict from a placeholder: 9999 in every column would fit the regression.
    for each, _, typed in cells.take(linked & looks_like_placeholder(cells.written)).parts:
        hidden[each.group.column, typed.position[each.group.screen(typed)[0]]] = True
    undecided: Ints = np.flatnonzero(linked & ~hidden[column, position])
    for _ in range(_ROUNDS):
        if len(undecided):
            undecided = _blame(doubts, undecided)
    return doubts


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


def _blame(doubts: Doubts, undecided: Ints) -> Ints:
    """Hide each suspect that explains its row better than any other, and return those that lost.

    That cell j is wrong and not k has the density error(j | row) * density(k | row without j). Under an
    identity, k's value and the one that it implies for j are the same event, so each gives an estimate.
    """
    found = np.hstack([_as_error(chunk) for _, chunk in doubts.cells.take(undecided).chunks()])
    at, (_, log_error, implied) = undecided[found[0] > _SUSPECT], found[:, found[0] > _SUSPECT]
    suspects = doubts.cells.take(at)
    column, position = suspects.column, suspects.rows.position
    cell, rival, mirror = _rivals(suspects)
    pairs = Cells(
        suspects.model, replace(doubts.rows, at=position[cell], without=column[rival]), column[cell]
    )
    (written, corrected, size), cleared = np.zeros((3, len(cell))), np.zeros(len(cell), bool)
    for pair, cells in pairs.chunks():
        alone = Likelihoods.under(cells, Forecast.of(cells))
        written[pair] = _log_density(cells, alone.right + alone.error)
        cleared[pair], size[pair] = ~(alone.log_odds > 0), np.log(np.abs(cells.values) + cells.traits.grain)
    exact = ~np.isnan(implied[cell] + implied[rival])
    mended = pairs.having(implied[cell]).take(exact)
    corrected[exact] = _log_density(
        mended, Forecast.of(mended).density(mended.values) * np.where(mended.foreign, _IMPOSSIBLE, 1)
    )
    lead = written[mirror] - written
    # Where nothing else decides, the longest number is the likeliest to be mistyped.
    by_identity = (lead + corrected - corrected[mirror]) / 2 + np.clip(size - size[mirror], -0.7, 0.7)
    lead = np.where(exact, by_identity, lead) + log_error[cell] - log_error[rival]
    lead = np.nan_to_num(lead) + 1e-9 * (column[cell] - column[rival])
    least, least_cleared = np.full((2, len(column)), UNCONTESTED)
    np.minimum.at(least, cell, lead)
    np.minimum.at(least_cleared, cell[cleared], lead[cleared])
    best = np.full(len(doubts.rows), -np.inf)
    np.maximum.at(best, position[cell], least[cell])
    blamed: Bools = (least >= 0) | (least == best[position])
    assert doubts.rows.hidden is not None
    doubts.rows.hidden[column[blamed], position[blamed]] = True
    doubts.lead[at[blamed]] = least_cleared[blamed]
    lost: Ints = at[~blamed]
    return lost


def _as_error(cells: Cells) -> Floats:
    """Three rows: each cell's log odds and log density as an error, and the value that an identity implies.

    The odds are the higher of those by the sharpest predictor and by the cell's row.
    """
    sharpest = Forecast.of(cells)
    found = Likelihoods.under(cells, sharpest)
    odds, error = found.log_odds, found.error
    at = np.flatnonzero(~sharpest.reads_row)
    row = Forecast.of(cells.take(at), lambda predictor: bool(predictor.inputs))
    if len(at := at[row.known]):
        by_row = Likelihoods.under(cells.take(at), row.take(row.known))
        error[at] = np.where(by_row.log_odds > odds[at], by_row.error, error[at])
        odds[at] = np.fmax(odds[at], by_row.log_odds)
    return np.array([odds, np.log(error), np.where(sharpest.exact, sharpest.expected, np.nan)])


def _log_density(cells: Cells, density: Floats) -> Floats:
    """The log of a forecast's `density`, filled in for a zero that is a state, and for a tiny group."""
    traits, size = cells.traits, np.abs(cells.values)
    with_zeros = np.where(
        size < traits.grain / 2, traits.zero_share / traits.grain, density * (1.01 - traits.zero_share)
    )
    density, unknown = np.where(traits.zero_share > 0, with_zeros, density), 0.3 / (size + traits.typical)
    return np.log(np.where(np.isnan(density), unknown, density) + _IMPOSSIBLE**2 * unknown)


def _rivals(suspects: Cells) -> tuple[Ints, Ints, Ints]:
    """Each ordered pair of suspects in one row of which one predicts the other, and its mirror's number."""
    (left, right), rows = suspects.model.links, len(suspects.rows.batch)
    column, position = suspects.column, suspects.rows.position
    start, stop = (np.searchsorted(left, column, side) for side in ("left", "right"))
    first = np.repeat(np.arange(len(column)), stop - start)
    key, wanted = column * rows + position, right[spans(start, stop - start)] * rows + position[first]
    second = np.searchsorted(key, wanted)
    found = key.take(second, mode="clip") == wanted
    cell, rival = np.append(first[found], second[found]), np.append(second[found], first[found])
    order = np.argsort(cell, kind="stable")
    return cell[order], rival[order], np.roll(np.argsort(order), found.sum())[order]
