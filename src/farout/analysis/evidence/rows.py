"""Fetch the few rows that a report shows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from farout.engine.dataset import Dataset
from farout.engine.snapshot import Piece, decoded
from farout.methods.batch import Batch
from farout.reports.row_text import labels
from farout.reports.words import clipped, visible
from farout.stats.arrays import Ints
from farout.stats.sampling import uniform


def per_group(data: Dataset, groups: Sequence[int], size: int) -> Ints:
    """Return an array over all groups that has `size` for these, and 0 for the others."""
    sizes = np.zeros(len(data.groups), np.int16)
    sizes[np.asarray(groups, np.intp)] = size
    return sizes


def group_labels(data: Dataset, groups: Ints | Sequence[int]) -> list[str]:
    if not data.group_keys.num_columns:
        return [""] * len(groups)
    keys = data.group_keys.take(np.asarray(groups, np.intp))
    return [visible(clipped(text)) for text in labels(keys, keys.column_names).to_pylist()]


def by_piece(data: Dataset, rows: Ints) -> list[tuple[Piece, Ints]]:
    """Return the pieces that hold any of `rows`, each with their distinct positions in it."""
    rows, pieces = np.unique(rows), data.snapshot.pieces
    parts = np.split(rows, np.searchsorted(rows, [piece.first_row for piece in pieces[1:]]))
    return [(piece, part - piece.first_row) for piece, part in zip(pieces, parts, strict=True) if len(part)]


def fetch(data: Dataset, rows: Ints, columns: Sequence[str]) -> Batch:
    """Read the valid ones of `rows`, in ascending order. Pieces that hold none of them are not read."""
    wanted = by_piece(data, rows) or [(data.snapshot.pieces[0], rows)]
    return Batch.concat(data.work.map(partial(_take, data, columns), wanted))


def sample_rows(data: Dataset, sizes: Ints) -> Ints:
    """Return about `sizes[group]` valid rows of each group, or all of a group that has no more than that."""
    found, share = [], sizes / np.maximum(data.group_sizes, 1)
    for piece in data.snapshot.pieces:
        group, valid = data.group_numbers(piece), data.valid(piece)
        at = np.flatnonzero(sizes.take(group) if valid is None else sizes.take(group) * valid)
        rows = at + piece.first_row
        found.append(rows[uniform(rows, data.seed) < share[group[at]]])
    return np.concatenate(found)


def _take(data: Dataset, columns: Sequence[str], wanted: tuple[Piece, Ints]) -> Batch:
    batch, at = data.batch(wanted[0], columns), wanted[1]
    part = batch.take(at if batch.valid is None else at[batch.valid[at]])
    return replace(part, table=decoded(part.table, data.schema))
