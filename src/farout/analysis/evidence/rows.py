"""Fetch the few rows that a report shows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from farout.engine.dataset import Dataset
from farout.engine.snapshot import Piece, decoded
from farout.methods.batch import Batch
from farout.stats.arrays import Bools, Ints
from farout.stats.sampling import uniform


def marked(data: Dataset, groups: Sequence[int] | Ints) -> Bools:
    """A mask over all groups."""
    mask = np.zeros(len(data.groups), bool)
    mask[np.asarray(groups, np.intp)] = True
    return mask


def by_piece(data: Dataset, rows: Ints) -> list[tuple[Piece, Ints]]:
    """The pieces that hold any of `rows`, each with their distinct positions in it."""
    rows, pieces = np.unique(rows), data.snapshot.pieces
    parts = np.split(rows, np.searchsorted(rows, [piece.first_row for piece in pieces[1:]]))
    return [(piece, own - piece.first_row) for piece, own in zip(pieces, parts, strict=True) if len(own)]


def fetch(data: Dataset, rows: Ints, columns: Sequence[str]) -> Batch:
    """The valid ones of `rows`, ascending. Pieces that hold none of them are not read."""
    wanted = by_piece(data, rows) or [(data.snapshot.pieces[0], rows)]
    return Batch.concat(data.work.map(partial(_take, data, columns), wanted))


def rows_in(data: Dataset, groups: Sequence[int], size: int) -> Ints:
    """About `size` valid rows from each of `groups`; all, where a group has no more than that."""
    wanted, found = marked(data, groups), []
    for piece in data.snapshot.pieces:
        group, valid = data.group_numbers(piece), data.valid(piece)
        at = np.flatnonzero(wanted.take(group) if valid is None else wanted.take(group) & valid)
        rows = at + piece.first_row
        found.append(rows[uniform(rows, data.seed) * data.group_sizes[group[at]] < size])
    return np.concatenate(found)


def _take(data: Dataset, columns: Sequence[str], wanted: tuple[Piece, Ints]) -> Batch:
    batch, at = data.batch(wanted[0], columns), wanted[1]
    part = batch.take(at if batch.valid is None else at[batch.valid[at]])
    return replace(part, table=decoded(part.table, data.schema))
