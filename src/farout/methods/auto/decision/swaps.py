"""Two cells of a row that have changed places: height 57 and weight 166."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from farout.methods.auto import wording
from farout.methods.auto.decision.blame import Doubts
from farout.methods.auto.decision.forecast import Forecast
from farout.methods.auto.model import Model
from farout.methods.auto.rows import Rows
from farout.methods.flags import CAUSES, Flags
from farout.stats.arrays import Floats, Ints

Swaps = dict[int, tuple[Ints, Ints]]
"""Per column: the ascending positions of its swapped cells, and the column that each changed places with."""

_FITS, _FAR = 3, 4.5
"""In spreads of its group: each value fits the other's column, and is far out in its own."""
_MOST_COLUMNS = 30


def find_swaps(model: Model, doubts: Doubts) -> Swaps:
    columns = range(model.assessed)
    if not 1 < len(columns) <= _MOST_COLUMNS or not len(rows := doubts.rows.take(doubts.far == 2)):
        return {}
    values, index = np.array([rows.value(j) for j in columns]), np.arange(len(rows))
    groups = [Forecast.of([model.columns[j].group], rows) for j in columns]

    def distances(each: Floats) -> Floats:
        return np.abs(
            [
                group.residual(row)
                for group, row in zip(groups, np.broadcast_to(each, values.shape), strict=True)
            ]
        )

    written = np.nan_to_num(distances(values))
    first, second = np.argsort(-written, axis=0)[:2]
    swapped = written[second, index] > _FAR
    swapped &= distances(values[first, index])[second, index] < _FITS
    swapped &= distances(values[second, index])[first, index] < _FITS
    cells = {j: swapped & ((first == j) | (second == j)) for j in columns}
    return {j: (rows.position[at], (first + second - j)[at]) for j, at in cells.items() if at.any()}


def named_as_swapped(flags: Flags, rows: Rows, position: Ints, partner: Ints) -> Flags:
    """The flags, of which those at a `position` have the value of their `partner` as the suggestion."""
    _, at, pair = np.intersect1d(flags.position, position, return_indices=True)
    theirs = [
        rows.all_written[k][i] for i, k in zip(position[pair].tolist(), partner[pair].tolist(), strict=True)
    ]
    cause, suggestion, evidence = flags.cause.copy(), flags.suggestion.copy(), np.array(flags.evidence)
    cause[at], suggestion[at] = CAUSES.index("swapped"), theirs
    evidence[at] = [
        f"it fits {rows.names[k]}, whose {wording.number(value)} fits here"
        for k, value in zip(partner[pair].tolist(), theirs, strict=True)
    ]
    return replace(flags, cause=cause, suggestion=suggestion, evidence=evidence)
