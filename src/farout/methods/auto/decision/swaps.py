"""Two cells of a row that have changed places: height 57 and weight 166."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from farout.methods.auto import wording
from farout.methods.auto.column.scale import Scales
from farout.methods.auto.decision.blame import Doubts
from farout.methods.auto.decision.cells import Cells
from farout.methods.auto.rows import Rows
from farout.methods.flags import CAUSES, Flags
from farout.stats.arrays import Floats, Ints

_FITS, _FAR = 3, 4.5
"""In spreads of its group: each value fits the other's column, and is far out in its own."""
_MOST_COLUMNS = 30


def swap_partners(cells: Cells, doubts: Doubts) -> Ints:
    """For each cell, the column that it has changed places with, or -1."""
    partner, groups = np.full(len(cells), -1), [c.group for c in cells.model.columns[: cells.model.assessed]]
    if not 1 < len(groups) <= _MOST_COLUMNS or not len(
        at := np.flatnonzero(doubts.far[cells.rows.position] == 2)
    ):
        return partner
    rows, index = cells.rows.take(at), np.arange(len(at))
    values = np.array([rows.value(group.column) for group in groups])
    centre, spread = np.array([group.predict(rows) for group in groups]).transpose(1, 0, 2)
    scales = Scales(np.array([[group.scale.knee] for group in groups]))

    def distances(each: Floats) -> Floats:
        found: Floats = np.abs(scales.forward(np.broadcast_to(each, values.shape)) - centre) / spread
        return found

    written = np.nan_to_num(distances(values))
    first, second = np.argsort(-written, axis=0)[:2]
    swapped = (written[second, index] > _FAR) & ((cells.column[at] == first) | (cells.column[at] == second))
    swapped &= distances(values[first, index])[second, index] < _FITS
    swapped &= distances(values[second, index])[first, index] < _FITS
    partner[at[swapped]] = (first + second - cells.column[at])[swapped]
    return partner


def named_as_swapped(flags: Flags, rows: Rows, partner: Ints) -> Flags:
    """The flags, of which those with a `partner` have its value as the suggestion."""
    at = np.flatnonzero(partner >= 0)
    theirs = [rows.all_written[k][i] for i, k in zip(flags.position[at], partner[at], strict=True)]
    cause, suggestion, evidence = flags.cause.copy(), flags.suggestion.copy(), np.array(flags.evidence)
    cause[at], suggestion[at] = CAUSES.index("swapped"), theirs
    evidence[at] = [
        f"it fits {rows.names[k]}, whose {wording.number(value)} fits here"
        for k, value in zip(partner[at].tolist(), theirs, strict=True)
    ]
    return replace(flags, cause=cause, suggestion=suggestion, evidence=evidence)
