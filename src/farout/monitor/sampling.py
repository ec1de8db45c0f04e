"""Draw each load's sample, a piece at a time.

Which rows are drawn depends only on the load's size and on each row's place in the load. So a load has the
same sample whatever else the table holds, and however it is cut into pieces.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pyarrow as pa

from farout.engine.dataset import Dataset
from farout.engine.snapshot import Piece
from farout.methods.batch import Batch
from farout.monitor.loads import Layout
from farout.stats.arrays import Bools, Floats, Ints

MOST_GROUPS = 5000
"""Up to this many groups in a table, each one's rows are counted exactly even where a load is sampled."""


@dataclass(frozen=True)
class Sample:
    """The rows drawn from one piece, quarantined ones included."""

    table: pa.Table
    load: Ints
    place: Ints
    """Each row's place in its load."""
    hidden: dict[str, Bools]
    """By measure, the placeholders and exempt cells."""
    unread: Bools
    """The rows with text that did not parse."""
    extreme: dict[str, Bools]
    """By measure, the cells that are flagged as extreme."""
    corrected: dict[str, Floats]
    """By reviewed measure, each cell's correction, or NaN. A load is judged as its reviewers have left it."""
    group_rows: dict[int, Ints]
    """For each load that is not taken whole, the valid rows of each group."""

    @property
    def nbytes(self) -> int:
        return int(self.table.nbytes + 24 * len(self.load) + sum(n.nbytes for n in self.group_rows.values()))


def stride(rows: int) -> int:
    """One row in this many is drawn. The square root keeps 500 pairs of a doubled load in the sample."""
    return max(round(math.sqrt(rows / 1000)), 1)


def draw(
    data: Dataset,
    layout: Layout,
    piece: Piece,
    batch: Batch,
    extreme: Mapping[str, Ints],
    corrected: Mapping[str, Floats],
) -> Sample:
    """Sample a piece. `batch` has all its columns, and `extreme` where each measure's extreme cells are."""
    order = layout.order(piece, batch.table, data.snapshot.data_rows(piece))
    stretches = layout.stretches[piece.index]
    countable = bool(data.group_keys.num_columns) and len(data.groups) <= MOST_GROUPS
    group_rows: dict[int, Ints] = {}
    places: list[Ints] = [np.empty(0, np.int64)]
    chosen, first = list(places), 0
    for stretch in stretches:
        size, own = layout.rows[stretch.load], slice(first, first + stretch.rows)
        drawn = _places(size)
        places.append(drawn[slice(*np.searchsorted(drawn, [stretch.offset, stretch.offset + stretch.rows]))])
        chosen.append(places[-1] + (first - stretch.offset))
        if countable and len(drawn) < size < data.snapshot.rows:
            rows = own if order is None else order[own]
            groups = batch.group[rows] if batch.valid is None else batch.group[rows][batch.valid[rows]]
            group_rows[stretch.load] = np.bincount(groups, minlength=len(data.groups)) + group_rows.get(
                stretch.load, 0
            )
        elif countable and len(drawn) < size and piece.index == 0:
            group_rows[stretch.load] = data.group_sizes
        first += stretch.rows
    positions = np.concatenate(chosen) if order is None else order[np.concatenate(chosen)]
    load = np.repeat(np.array([s.load for s in stretches], np.int64), [len(own) for own in places[1:]])
    rejects = data.snapshot.rejects
    unread = np.isin(positions + piece.first_row, [] if rejects is None else rejects["row"].to_numpy())
    hidden = {name: cells[positions] for name, cells in batch.hidden.items()}
    flagged = {name: np.isin(positions, cells, kind="table") for name, cells in extreme.items()}
    corrections = {name: values[positions] for name, values in corrected.items()}
    table, place = batch.table.take(positions), np.concatenate(places)
    return Sample(table, load, place, hidden, unread, flagged, corrections, group_rows)


@lru_cache(64)
def _places(rows: int) -> Ints:
    """Each place is drawn independently, so that neither a cycle of groups nor adjacent copies are missed."""
    if (step := stride(rows)) == 1:
        return np.arange(rows)
    # The legacy generator's stream is frozen, so samples stay comparable across NumPy's releases.
    places = np.cumsum(np.random.RandomState(0).geometric(1 / step, int(1.2 * rows / step))) - 1
    return places[places < rows]
